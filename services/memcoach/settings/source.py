"""Reads the settings from flags, variables and files."""

import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from memcoach.core.policies import BUILT_IN, AnyPolicy
from memcoach.errors import ConfigError
from memcoach.settings.values import Settings, Tenant

T = TypeVar("T")
_Stamp = tuple[int, ...] | None

_TABLES = (
    "tenants", "prices", "policies", "secret_patterns", "experiment", "allowed_policies",
    "provider_keys", "spend_labels",
)  # fmt: skip


class Source:
    """Where settings come from. A service loads it again when one of its files changes."""

    def __init__(self, config: Path | None = None, **flags: object) -> None:
        """A flag that is None was not given."""
        named = config or os.environ.get("MEMCOACH_CONFIG")
        self.path, self._flags = Path(named) if named else None, flags
        # Each file that the settings ever named, as the latest load and the latest look found it.
        self._loaded: dict[Path, _Stamp] = {}
        self._seen: dict[Path, _Stamp] = {}
        self._had_text = False

    def changed(self) -> bool:
        """Whether a file differs from the one that was loaded. It must be the same at two looks in
        a row, as one that is being written may well be valid."""
        before, self._seen = self._seen, self._stamps()
        return self._seen != self._loaded and self._seen == before

    def load(self) -> Settings:
        self._loaded = self._stamps()
        values = self._read_file(self.path) if self.path else {}
        for name in Settings.__struct_fields__:
            variable = f"MEMCOACH_{name.upper()}"
            if self._flags.get(name) is not None:
                values[name] = self._flags[name]
            elif name not in _TABLES and (text := os.environ.get(variable, "").strip()):
                values[name] = getattr(_convert({name: text}, Settings, variable), name)
        settings = _convert(values, Settings, "The options")
        settings.check_tenants()
        if settings.tokens_file:
            self._watch(Path(settings.tokens_file))
        return settings

    def _stamps(self) -> dict[Path, _Stamp]:
        return {path: _stamp(path) for path in self._loaded}

    def _watch(self, path: Path) -> None:
        self._loaded.setdefault(path, _stamp(path))

    def _read(self, path: Path) -> str:
        self._watch(path)
        return read_text(path)

    def _read_file(self, path: Path) -> dict[str, Any]:
        text = self._read(path)
        if self._had_text and not text.strip():
            raise ConfigError(f"{path} has become empty. If that is meant, put a comment in it.")
        self._had_text = bool(text.strip())
        try:
            values = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ConfigError(f"{path}: {error}.") from None
        policy_tables = _tables(values, "policies", path)
        tenant_tables = _tables(values, "tenants", path)
        self._check_table(values, Settings, path, str(path))
        for name, table in tenant_tables.items():
            self._check_table(table, Tenant, path, f"{path}: [tenants.{name}]")
        if values.get("tokens_file"):
            values["tokens_file"] = str(path.parent / values["tokens_file"])
        policies = dict(BUILT_IN)
        for name, table in policy_tables.items():
            policies[name] = self._policy(name, table, policies, path)
        return values | {"policies": policies, "tenants": tenant_tables}

    def _check_table(
        self, table: dict[str, Any], kind: type[Tenant], path: Path, where: str
    ) -> None:
        """Also makes the paths of the table's keys relative to the settings file."""
        for provider, place in _convert(table, kind, where).provider_keys.items():
            if place.startswith("file:"):
                self._watch(file := path.parent / place.removeprefix("file:"))
                table["provider_keys"][provider] = f"file:{file}"

    def _policy(
        self, name: str, table: dict[str, Any], known: dict[str, AnyPolicy], path: Path
    ) -> AnyPolicy:
        where = f"{path}: [policies.{name}]"
        base = table.pop("base", name)
        if not isinstance(base, str) or base not in known:
            raise ConfigError(f"{where} needs `base` to be one of: {', '.join(known)}.")
        if "method" in table:
            raise ConfigError(f"{where}: unknown field `method`. Set `base` instead.")
        texts = dict(known[base].prompts)
        names = dict.fromkeys(name for policy in BUILT_IN.values() for name in policy.prompt_names)
        for prompt, file in _convert(table.get("prompts", {}), dict[str, str], where).items():
            if prompt not in names:
                raise ConfigError(
                    f"{where}: unknown prompt `{prompt}`. Choose from: {', '.join(names)}."
                )
            texts[prompt] = self._read(path.parent / file).strip()
            if not texts[prompt]:
                raise ConfigError(f"{where}: the prompt file {file} is empty.")
        fields = asdict(known[base]) | table | {"prompts": texts}
        return _convert(fields, type(known[base]), where)


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    return Source(config, **flags).load()


def load_for_tenant(
    tenant: str,
    config: Path | None = None,
    *,
    model: str | None = None,
    policy: str | None = None,
    **flags: object,
) -> Settings:
    """For a program that serves one tenant. Its flags go before what the tenant or a policy
    names, where a service's flags only set what is shared."""
    settings = load_settings(config, model=model, **flags)
    if policy:
        own = replace(settings.tenants.get(tenant, Tenant()), policy=policy)
        settings = replace(settings, experiment=None, tenants={tenant: own})
    settings = settings.of(tenant)
    if not model:
        return settings
    policies = {name: replace(one, model=None) for name, one in settings.policies.items()}
    return replace(settings.with_model(model), policies=policies)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None


def _stamp(path: Path) -> _Stamp:
    """Follows links, as Kubernetes updates a mounted file by swapping a link to its folder."""
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _tables(values: dict[str, Any], name: str, path: Path) -> dict[str, dict[str, Any]]:
    """Takes the named tables out, so that a mistake in one can be reported with its name."""
    tables = _convert(values.pop(name, {}), dict[str, Any], f"{path}: [{name}]")
    return {
        key: _convert(table, dict[str, Any], f"{path}: [{name}.{key}]")
        for key, table in tables.items()
    }


def _convert(value: object, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{where}: {error}.") from None
