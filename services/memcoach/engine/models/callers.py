"""A `Caller` for each tenant and policy. They share the process's slots."""

import time
from collections.abc import Hashable, Iterator

from memcoach.engine.models import open_model, own_key
from memcoach.engine.models.base import Model
from memcoach.engine.models.caller import Caller
from memcoach.engine.models.ledger import Ledger
from memcoach.engine.models.slots import Slots
from memcoach.errors import ConfigError
from memcoach.settings import Settings, naming_tenant

# By tenant and policy. The tenant None stands for all that the settings do not list.
Table = dict[tuple[str | None, str], Caller]

# A model that the settings no longer name stays open this long, for the reviews that began on it.
_RETIRED_SECONDS = 3600.0


class Callers:
    def __init__(self, settings: Settings, ledger: Ledger, model: Model | None = None) -> None:
        """A given `model` answers every call, whatever the settings name."""
        self.given, self._ledger, self._settings = model, ledger, settings
        self._slots = Slots(settings.model_slots)
        self._table: Table = {}
        self._models: dict[Hashable, Model] = {}
        self._retired_at: dict[Hashable, float] = {}

    def of(self, tenant: str, policy: str) -> Caller:
        """Opens the model if it is not open yet. Raises `ConfigError` if there is none to open."""
        place = (tenant if tenant in self._settings.tenants else None, policy)
        if place not in self._table:
            if not (caller := self._open(self._settings.of(tenant).under(policy), {})):
                raise ConfigError("The policy needs a model, and none is named.")
            self._table[place] = caller
        return self._table[place]

    def open_all(self, settings: Settings) -> Table:
        """Opens every model that a session could get, and changes nothing that is in use."""
        settings.check_policies(has_model=self.given is not None)
        table: Table = {}
        alike: dict[Hashable, Caller] = {}
        for tenant, policy, own in model_uses(settings):
            with naming_tenant(tenant):
                if caller := self._open(own, alike):
                    table[tenant, policy] = caller
        return table

    def use(self, settings: Settings, table: Table) -> None:
        self._settings, self._table = settings, table

    async def close_retired(self) -> None:
        in_use, now = {id(caller.model) for caller in self._table.values()}, time.monotonic()
        for key, model in list(self._models.items()):
            if id(model) in in_use:
                self._retired_at.pop(key, None)
            elif now - self._retired_at.setdefault(key, now) >= _RETIRED_SECONDS:
                del self._models[key], self._retired_at[key]
                await model.aclose()

    async def aclose(self) -> None:
        for model in filter(None, (self.given, *self._models.values())):
            await model.aclose()

    def _open(self, settings: Settings, alike: dict[Hashable, Caller]) -> Caller | None:
        """Those with the same model, key and budgets share a caller, which warns of them once."""
        key = None if self.given else _model_key(settings)
        if not (model := self.given or self._models.get(key) or open_model(settings)):
            return None
        if not self.given:
            self._models[key] = model
        same = (key, settings.max_tokens, settings.session_budget, settings.tenant_budget)
        if same not in alike:
            alike[same] = Caller(model, self._ledger, settings, self._slots)
        return alike[same]


def model_uses(settings: Settings) -> Iterator[tuple[str | None, str, Settings]]:
    """Each tenant with each policy that it may name and that uses a model, and their settings."""
    for tenant, own in settings.of_each().items():
        for name, policy in own.policies.items():
            if policy.uses_model and own.allows(name):
                yield tenant, name, own.under(name)


def _model_key(settings: Settings) -> Hashable:
    """All that an open model has taken from the settings."""
    return (
        settings.model, own_key(settings), settings.effort, settings.max_tokens,
        settings.model_deadline, settings.openai_api, settings.cloud_identity,
    )  # fmt: skip
