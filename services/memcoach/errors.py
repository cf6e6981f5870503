"""The errors that memcoach raises on purpose. An outage of the coach is never one of them."""


class MemcoachError(Exception):
    """A mistake that the user can put right. The message says how."""


class ConfigError(MemcoachError, ValueError):
    """A setting, URL, name or file that cannot be used as given."""


class ConnectError(MemcoachError, ConnectionError):
    """A server rejected the credential, or was required and could not be reached."""


class StoreError(MemcoachError):
    """Redis failed or refused. What was asked of it can safely be asked again."""


def missing_extra(extra: str, need: str) -> ConfigError:
    return ConfigError(
        f"{need} needs the '{extra}' extra. From a checkout of memcoach: pip install '.[{extra}]'"
    )
