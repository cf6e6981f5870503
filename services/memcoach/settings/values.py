"""Every setting, and each tenant's view of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from memcoach.core.policies import BUILT_IN, AnyPolicy
from memcoach.core.policy import Effort, Instructions
from memcoach.errors import ConfigError
from memcoach.settings.experiment import Experiment
from memcoach.wire.secrets import Masker
from memcoach.wire.session_labels import KEY_PATTERN
from memcoach.wire.subjects import DEFAULT_TENANT, tenant_token

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Wait = Annotated[float, Meta(ge=0, le=600)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=1)]
LabelKey = Annotated[str, Meta(pattern=KEY_PATTERN)]
Rate = Annotated[float, Meta(gt=0, le=1e9)]

MOST_SPEND_DAYS = 366
_WEEK, _YEAR = 7 * 24 * 3600.0, 365 * 24 * 3600.0
# What a running service cannot change. The chart restarts its pods for these alone.
NEED_RESTART = (
    "nats_url", "nats_credentials", "nats_ca", "nats_cert", "nats_key", "redis_url",
    "stream_replicas", "stream_retention", "stream_bytes", "recording_bytes", "results_expiry",
    "model_slots", "claims", "lease", "gap_wait", "drain", "log_level",
)  # fmt: skip
_TAKE_KEYS = ("anthropic", "bedrock", "openai")


class Budget(Struct, frozen=True, forbid_unknown_fields=True):
    session_budget: Dollars | None = None
    tenant_budget: Dollars | None = None
    tenant_calls: Count | None = None


class Tenant(Budget, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings that a tenant can have its own value for."""

    shadow: bool | None = None
    experiment: Experiment | None = None
    record_reviews: bool | None = None
    policy: str | None = None
    allowed_policies: tuple[str, ...] | None = None
    instructions: Instructions | None = None
    model: str | None = None
    effort: Effort | None = None
    max_tokens: Count | None = None
    idle_expiry: Seconds | None = None
    gateway_rate: Rate | None = None
    # A tenant's are added to the shared ones.
    provider_keys: dict[str, str] = {}
    secret_patterns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for provider, place in self.provider_keys.items():
            kind, _, name = place.partition(":")
            # The message quotes neither, as a key may have been pasted in their place.
            if provider not in _TAKE_KEYS or kind not in ("env", "file") or not name:
                raise ValueError(
                    f"`provider_keys` gives each of {', '.join(_TAKE_KEYS)} as"
                    ' "env:VARIABLE" or "file:PATH", and never the key itself'
                )


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class Settings(Tenant, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    nats_url: str = "nats://127.0.0.1:4222"
    nats_credentials: str | None = None
    nats_ca: str | None = None
    nats_cert: str | None = None
    nats_key: str | None = None
    redis_url: str = "redis://127.0.0.1:6379"

    openai_api: Literal["responses", "chat"] | None = None
    cloud_identity: bool = False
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
    spend_expiry: Annotated[float, Meta(gt=0, le=MOST_SPEND_DAYS * 24 * 3600)] = 93 * 24 * 3600.0
    spend_labels: Annotated[tuple[LabelKey, ...], Meta(max_length=8)] = ()
    lessons_expiry: Seconds = 30 * 24 * 3600.0
    lessons_file: str | None = None

    stream_replicas: Annotated[int, Meta(ge=1, le=5)] = 1
    stream_retention: Seconds = _WEEK
    stream_bytes: Count | None = None
    recording_bytes: Count | None = None

    tokens: str | None = None
    tokens_file: str | None = None
    gateway_rate: Rate = 1_000.0

    proxy_anthropic: str | None = None
    proxy_openai: str | None = None
    proxy_wait: Wait = 0.0
    proxy_vet: Wait = 0.0
    proxy_body_bytes: Count = 32 * 2**20

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    tenants: dict[str, Tenant] = {}
    prices: dict[str, Price] = {}
    policies: dict[str, AnyPolicy] = msgspec.field(default_factory=BUILT_IN.copy)

    @cached_property
    def masker(self) -> Masker:
        return Masker(self.secret_patterns)

    @cached_property
    def longest_idle_expiry(self) -> float:
        return max(own.idle_expiry for own in self.of_each().values())

    def of(self, tenant: str) -> "Settings":
        """The settings as a tenant, given by its name, has them: its own over the shared ones."""
        return self._by_tenant.get(tenant) or self._of_others

    def of_each(self) -> dict[str | None, "Settings"]:
        """Each listed tenant's settings, and under None those of all other tenants."""
        return dict([(None, self._of_others), *self._by_tenant.items()])

    def for_research(self) -> "Settings":
        """The default tenant's, with every policy on offer."""
        own = replace(self.tenants.get(DEFAULT_TENANT, Tenant()), allowed_policies=None)
        return replace(self, allowed_policies=None)._merged(own)

    def budget(self, tenant: str) -> Budget:
        own = self.of(tenant)
        return Budget(own.session_budget, own.tenant_budget, own.tenant_calls)

    def with_model(self, model: str | None, effort: Effort | None = None) -> "Settings":
        """Another model does not inherit `effort`, as not every model takes one."""
        if model and self.model and model != self.model:
            return replace(self, model=model, effort=effort)
        return replace(self, model=model or self.model, effort=effort or self.effort)

    def under(self, policy: str | None) -> "Settings":
        """With the model that the policy names, if it names one."""
        chosen = self.policies.get(self.policy_name(policy))
        return self.with_model(chosen.model, chosen.effort) if chosen else self

    def policy_name(self, asked: str | None, *, has_model: bool = False) -> str:
        """`has_model` says that there is a model even if these settings name none."""
        return asked or self.policy or ("fleet" if has_model or self.model else "rules")

    def allows(self, policy: str, *, has_model: bool = False) -> bool:
        """Whether a new session may name the policy."""
        if self.allowed_policies is None:
            return True
        arms = self.experiment.arms if self.experiment else ()
        return policy in (
            *self.allowed_policies,
            *arms,
            self.policy_name(None, has_model=has_model),
        )

    def check_tenants(self) -> None:
        for tenant, own in self.of_each().items():
            with naming_tenant(tenant):
                Masker(own.secret_patterns)

    def check_policies(self, *, has_model: bool = False) -> None:
        """Checks each tenant's default policy, and each arm of its experiment."""
        for tenant, own in self.of_each().items():
            with naming_tenant(tenant):
                for name in (None, *(own.experiment.arms if own.experiment else ())):
                    own.check_policy(name, has_model=has_model)

    def check_policy(self, name: str | None, *, has_model: bool = False) -> None:
        name = self.policy_name(name, has_model=has_model)
        self._check_known(name)
        if not self.allows(name, has_model=has_model):
            raise ConfigError(f"The policy {name!r} is not among the tenant's `allowed_policies`.")
        policy = self.policies[name]
        if policy.uses_model and not (has_model or self.model or policy.model):
            raise ConfigError(
                f"The policy {name!r} needs a model. Name one, such as anthropic:claude-opus-5-5,"
                " with --model or MEMCOACH_MODEL."
            )

    def _check_known(self, policy: str) -> None:
        if policy not in self.policies:
            raise ConfigError(
                f"There is no policy {policy!r}. Choose from: {', '.join(self.policies)}."
            )

    @cached_property
    def _of_others(self) -> "Settings":
        return self._merged(Tenant())

    @cached_property
    def _by_tenant(self) -> dict[str, "Settings"]:
        merged = {}
        for tenant, own in self.tenants.items():
            with naming_tenant(tenant):
                tenant_token(tenant)
                merged[tenant] = self._merged(own)
        return merged

    def _merged(self, own: Tenant) -> "Settings":
        given = {name: value for name, value in asdict(own).items() if value is not None}
        given["provider_keys"] = self.provider_keys | own.provider_keys
        given["secret_patterns"] = (*self.secret_patterns, *own.secret_patterns)
        if own.policy and self.experiment and not own.experiment:
            rolled_out = self.experiment.with_policy
            shared = self.policy_name(None)
            given["experiment"] = None if own.policy == "off" else rolled_out(own.policy, shared)
        merged = replace(self.with_model(own.model), tenants={}, **given)
        for name in merged.allowed_policies or ():
            self._check_known(name)
        if not (text := merged.instructions):
            return merged
        # The instructions move into the policies, so that a second merge adds nothing.
        policies = {name: policy.instructed(text) for name, policy in self.policies.items()}
        return replace(merged, policies=policies, instructions=None)


@contextmanager
def naming_tenant(tenant: str | None) -> Iterator[None]:
    """Goes around code that uses a tenant's settings, so that a mistake in them says whose."""
    try:
        yield
    except ConfigError as error:
        if tenant is None:
            raise
        raise ConfigError(f"[tenants.{tenant}]: {error}") from None


def coach_name(policy: str | None, model: str | None) -> str:
    """A coach as reports name it: its policy, then its model if it has one."""
    return " ".join(filter(None, (policy, model)))
