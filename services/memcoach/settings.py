"""Settings: flags, then `MEMCOACH_*` variables, then a TOML file.

See `docs/running/configuration.md`.
"""

import hashlib
import os
import tomllib
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from memcoach.core.policies import BUILT_IN, AnyPolicy
from memcoach.errors import ConfigError
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import Address

T = TypeVar("T")

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=1)]
Weight = Annotated[float, Meta(gt=0, le=1e9)]

_WEEK, _YEAR = 7 * 24 * 3600.0, 365 * 24 * 3600.0
_TABLES = ("tenants", "prices", "policies", "secret_patterns", "experiment")


class Budget(Struct, frozen=True, forbid_unknown_fields=True):
    session_budget: Dollars | None = None
    tenant_budget: Dollars | None = None
    tenant_calls: Count | None = None


class Experiment(Struct, frozen=True, forbid_unknown_fields=True):
    """`arms` are policies with their weights. Their order means nothing, as Helm sorts them."""

    name: Annotated[str, Meta(min_length=1, max_length=100)]
    arms: Annotated[dict[str, Weight], Meta(min_length=2, max_length=16)]
    control: str = "off"

    def __post_init__(self) -> None:
        if self.control not in self.arms:
            raise ValueError(f"Set `control` to one of the arms: {', '.join(self.arms)}")

    def arm(self, address: Address) -> str:
        """The session's arm, by a hash of its address. It must never change between releases, or
        sessions would change arms in mid-experiment."""
        digest = hashlib.sha256(f"{self.name}\n{address}".encode()).digest()
        names = sorted(self.arms)
        bounds = list(accumulate(self.arms[name] for name in names))
        point = int.from_bytes(digest[:6]) / 2**48 * bounds[-1]
        return names[bisect_right(bounds, point)]


class Tenant(Budget, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings that a tenant can have its own value for."""

    shadow: bool | None = None
    experiment: Experiment | None = None
    record_reviews: bool | None = None


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class Settings(Tenant, frozen=True, kw_only=True, forbid_unknown_fields=True):
    nats_url: str = "nats://127.0.0.1:4222"
    nats_credentials: str | None = None
    nats_ca: str | None = None
    nats_cert: str | None = None
    nats_key: str | None = None
    redis_url: str = "redis://127.0.0.1:6379"

    model: str | None = None
    policy: str | None = None
    openai_api: Literal["responses", "chat"] | None = None
    cloud_identity: bool = False
    effort: Literal["none", "low", "medium", "high", "xhigh", "max"] | None = None
    max_tokens: Count = 8_192
    model_deadline: Seconds = 60.0
    model_slots: Count = 200
    slot_wait: Seconds = 10.0

    claims: Count = 256
    lease: Seconds = 10.0
    # It has no effect, and is accepted so that older configurations still load.
    gap_wait: Seconds = 1.0
    drain: Seconds = 90.0
    idle_expiry: Seconds = _WEEK
    results_expiry: Seconds = _YEAR
    audit_expiry: Seconds = _YEAR

    stream_replicas: Annotated[int, Meta(ge=1, le=5)] = 1
    stream_retention: Seconds = _WEEK
    stream_bytes: Count | None = None
    recording_bytes: Count | None = None

    tokens: str | None = None
    gateway_rate: Annotated[float, Meta(gt=0, le=1e9)] = 1_000.0

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    tenants: dict[str, Tenant] = {}
    prices: dict[str, Price] = {}
    policies: dict[str, AnyPolicy] = msgspec.field(default_factory=BUILT_IN.copy)
    secret_patterns: tuple[str, ...] = ()

    def of(self, tenant: str) -> Tenant:
        """The tenant's own values, and the shared ones where it has none."""
        if (own := self.tenants.get(tenant)) is None:
            return self
        unset = (name for name in Tenant.__struct_fields__ if getattr(own, name) is None)
        return msgspec.structs.replace(own, **{name: getattr(self, name) for name in unset})

    def budget(self, tenant: str) -> Budget:
        own = self.of(tenant)
        return Budget(own.session_budget, own.tenant_budget, own.tenant_calls)

    def policy_name(self, asked: str | None, *, has_model: bool) -> str:
        return asked or self.policy or ("fleet" if has_model else "rules")

    def check_policies(self, *, has_model: bool) -> None:
        """Checks the default policy, and each arm of each experiment."""
        self.check_policy(None, has_model=has_model)
        for scope in (self, *self.tenants.values()):
            for arm in scope.experiment.arms if scope.experiment else ():
                self.check_policy(arm, has_model=has_model)

    def check_policy(self, name: str | None, *, has_model: bool) -> None:
        name = self.policy_name(name, has_model=has_model)
        if name not in self.policies:
            raise ConfigError(
                f"There is no policy {name!r}. Choose from: {', '.join(self.policies)}."
            )
        if self.policies[name].uses_model and not has_model:
            raise ConfigError(
                f"The policy {name!r} needs a model. Name one, such as anthropic:claude-opus-5-5,"
                " with --model or MEMCOACH_MODEL."
            )


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """A flag that is None was not given."""
    named = config or os.environ.get("MEMCOACH_CONFIG")
    values = _read_file(Path(named)) if named else {}
    for name in Settings.__struct_fields__:
        variable = f"MEMCOACH_{name.upper()}"
        if flags.get(name) is not None:
            values[name] = flags[name]
        elif name not in _TABLES and (text := os.environ.get(variable, "").strip()):
            values[name] = getattr(_convert({name: text}, Settings, variable), name)
    settings = _convert(values, Settings, "The options")
    Masker(settings.secret_patterns)  # Raises now if a pattern is not valid.
    return settings


def coach_name(policy: str | None, model: str | None) -> str:
    """A coach as reports name it: its policy, then its model if it has one."""
    return " ".join(filter(None, (policy, model)))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}.") from None
    tables = _convert(values.pop("policies", {}), dict[str, dict[str, Any]], f"{path}: [policies]")
    _convert(values, Settings, str(path))
    policies = dict(BUILT_IN)
    for name, table in tables.items():
        policies[name] = _policy(name, table, policies, path)
    return values | {"policies": policies}


def _policy(name: str, table: dict[str, Any], known: dict[str, AnyPolicy], path: Path) -> AnyPolicy:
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
        texts[prompt] = read_text(path.parent / file).strip()
        if not texts[prompt]:
            raise ConfigError(f"{where}: the prompt file {file} is empty.")
    fields = msgspec.structs.asdict(known[base]) | table | {"prompts": texts}
    return _convert(fields, type(known[base]), where)


def _convert(value: object, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{where}: {error}.") from None
