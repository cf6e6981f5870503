"""Checks a session's scope and labels as a user gives them.

Neither is clipped or masked, as an erasure by label must match exactly. The Claude Code hook
imports this module, so it may use only the standard library.
"""

import re
from collections.abc import Iterable, Mapping
from uuid import UUID

from memcoach.errors import ConfigError
from memcoach.wire import limits

# A key has no "=", so that KEY=VALUE can be read in only one way.
KEY_PATTERN = r"^[A-Za-z0-9_./-]+$(?!\n)"


def checked_scope(scope: object) -> str | None:
    return None if scope is None or scope == "" else _checked_text("A scope", scope)


def checked_labels(labels: Mapping[str, object] | None) -> dict[str, str]:
    """A label whose value is None is left out."""
    if not isinstance(labels, Mapping | None):
        raise ConfigError(
            f"Labels are a dict such as {{'user': 'u7'}}, not a {type(labels).__name__}."
        )
    given = {key: value for key, value in (labels or {}).items() if value is not None}
    if len(given) > limits.LABELS:
        raise ConfigError(f"A session may have {limits.LABELS} labels, not {len(given)}.")
    return {
        _checked_key(key): _checked_text(f"The label {key}", value) for key, value in given.items()
    }


def parse_labels(pairs: Iterable[str]) -> dict[str, str]:
    """Reads labels written as KEY=VALUE."""
    labels: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise ConfigError(f"Write a label as KEY=VALUE, such as user=u7, not {pair[:80]!r}.")
        if labels.setdefault(key, value) != value:
            raise ConfigError(f"The label {key[:80]} is given twice, and can have only one value.")
    return checked_labels(labels)


def _checked_key(key: object) -> str:
    if isinstance(key, str) and len(key) <= limits.LABEL_KEY_CHARS and re.match(KEY_PATTERN, key):
        return key
    raise ConfigError(
        f"A label's key is 1 to {limits.LABEL_KEY_CHARS} of A-Z a-z 0-9 _ . / -,"
        f" and {str(key)[:80]!r} is not."
    )


def _checked_text(subject: str, value: object) -> str:
    if not isinstance(value, str | int | UUID):
        raise ConfigError(f"{subject} must be text or a whole number, not {type(value).__name__}.")
    text = value if isinstance(value, str) else str(value)
    if not 0 < len(text) <= limits.NAME_CHARS:
        raise ConfigError(
            f"{subject} must have 1 to {limits.NAME_CHARS} characters, not {len(text)}."
        )
    if re.search("[\ud800-\udfff]", text):
        raise ConfigError(f"{subject} is not valid Unicode.")
    return text
