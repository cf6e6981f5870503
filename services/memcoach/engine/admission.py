"""Loads a session for review. A new one gets its policy, its arm and its parent here, for life."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from time import time_ns
from typing import Protocol

from msgspec.structs import replace

from memcoach.core import family, muting, standing
from memcoach.core.intake import Context
from memcoach.core.policies import AnyPolicy
from memcoach.core.policies.rules import RULES
from memcoach.core.review import Review
from memcoach.core.state import Arrival, Enrolment, Family, State
from memcoach.core.stored import Packed, unpack
from memcoach.engine.models.ledger import Account
from memcoach.settings import Budget, Experiment, Settings
from memcoach.wire.messages import Start
from memcoach.wire.subjects import Address

# How far up a chain of parents is followed. The limit also ends a cycle of parents.
_MOST_GENERATIONS = 8
_NO_START = Start(), Arrival(Start(), 0)

# Gives a tenant's mute and standing cues, by its token. An embedded coach has no operator.
StandingOf = Callable[[str], Awaitable[standing.Standing]]


class Relatives(Protocol):
    """The other sessions of a family, wherever they are kept."""

    async def adopt(self, parent: Address, child: Address, started: int) -> bool:
        """Lists the child with its parent. If that was erased, erases the child and says False."""

    async def current_state(self, address: Address) -> tuple[Packed, Sequence[Arrival]]:
        """A session's state, and its messages that await review."""

    async def changed_at(self, root: Address) -> int: ...

    async def note_change(self, root: Address, time: int) -> None: ...


def root_of(address: Address, state: State) -> Address:
    """The session that holds a family's budget, and the time of its last change."""
    return address.beside(state.family.root) if state.family else address


def budget_of(settings: Settings, address: Address, state: State) -> Budget:
    """The tenant's budget, with the session's own limit where that is lower."""
    budget = settings.budget(address.tenant_name)
    caps = [cap for cap in (budget.session_budget, state.budget) if cap is not None]
    return replace(budget, session_budget=min(caps, default=None))


def account_of(state: State) -> Account:
    return Account(state.policy, state.labels)


class Admission:
    def __init__(
        self,
        settings: Settings,
        relatives: Relatives,
        *,
        has_model: bool,
        standing_of: StandingOf | None = None,
    ) -> None:
        self._standing_of = standing_of
        self.settings, self._relatives, self._has_model = settings, relatives, has_model
        self._experiments_since = time_ns() // 1000

    def use(self, settings: Settings) -> None:
        if _experiments(settings) != _experiments(self.settings):
            self._experiments_since = time_ns() // 1000
        self.settings = settings

    def policy(self, address: Address, state: State) -> AnyPolicy:
        """The rules stand in for a policy that the settings lack."""
        return self.settings.of(address.tenant_name).policies.get(state.policy, RULES)

    async def adopt(self, address: Address, stored: Packed, batch: Sequence[Arrival]) -> bool:
        """Lists a new child with its parent. False if the parent, and so the child, is erased."""
        start, arrival = _first_start(batch)
        parent = _parent_named(address, start)
        if parent is None or unpack(stored).started:
            return True
        return await self._relatives.adopt(parent, address, arrival.time)

    async def load(
        self, address: Address, stored: Packed, batch: Sequence[Arrival], generation: int = 0
    ) -> tuple[State, State | None]:
        """The session's state, and its parent's if it has yet to inherit."""
        state, parent = unpack(stored), None
        if self._standing_of:
            standing.follow(state, await self._standing_of(address.tenant))
        muting.follow_inbox(state, batch)
        if state.started and not state.family:
            return state, None
        start, arrival = _first_start(batch)
        if not state.started and (named := _parent_named(address, start)):
            state.family = Family(parent=named.session_id, root=named.session_id)
        if state.family and family.awaits_parent(state) and generation < _MOST_GENERATIONS:
            parent = await self._up_to_date(address.beside(state.family.parent), generation + 1)
            if parent and parent.family:
                state.family.root = parent.family.root
        if not state.started:
            # Steps that came before the start were reviewed under a provisional policy and arm.
            state.enrolment = None
            if parent:
                _copy_assignment(state, parent, arrival.time)
            else:
                self._assign(root_of(address, state), state, start, arrival)
        return state, parent

    async def _up_to_date(self, address: Address, generation: int) -> State | None:
        """A parent's state after the rules have read its backlog, so a child waits for no model."""
        stored, pending = await self._relatives.current_state(address)
        state, parent = await self.load(address, stored, pending, generation)
        # If a message crashes the rules, the parent's own review will report it.
        with suppress(Exception):
            Review(state, pending, self.policy(address, state), Context(parent=parent))
        return state if state.started else None

    def _assign(self, address: Address, state: State, start: Start, arrival: Arrival) -> None:
        tenant = self.settings.of(address.tenant_name)
        state.policy = tenant.policy_name(start.policy, has_model=self._has_model)
        if not tenant.allows(state.policy, has_model=self._has_model):
            # No policy has such a name, so the rules stand in, and an operator can see why.
            state.policy += " (not allowed)"
        state.shadow = bool(tenant.shadow) and not start.replayed
        state.muted &= not start.replayed
        # A session that names its tenant's own policy asks for nothing special.
        listed = self.settings.tenants.get(address.tenant_name)
        chose = start.policy and not (listed and listed.policy == start.policy)
        if (experiment := tenant.experiment) and not (chose or start.replayed):
            state.policy = experiment.arm(address)
            # A session that the store lost may have run before the experiment began.
            if not arrival.recovered or arrival.time >= self._experiments_since:
                control = state.policy == experiment.control
                state.enrolment = Enrolment(experiment.name, control, arrival.time, experiment.arms)


def _experiments(settings: Settings) -> dict[str | None, Experiment]:
    return {name: own.experiment for name, own in settings.of_each().items() if own.experiment}


def _first_start(batch: Sequence[Arrival]) -> tuple[Start, Arrival]:
    """The batch's first start, or else an empty one."""
    starts = ((a.message, a) for a in batch if isinstance(a.message, Start) and not a.duplicate)
    return next(starts, _NO_START)


def _parent_named(address: Address, start: Start) -> Address | None:
    parent = address.beside(start.parent) if start.parent else None
    return None if parent == address else parent


def _copy_assignment(state: State, parent: State, started: int) -> None:
    state.policy, state.shadow = parent.policy, parent.shadow
    muting.switch(state, parent.muted, parent.switched_at)
    if enrolled := parent.enrolment:
        state.enrolment = Enrolment(enrolled.experiment, enrolled.control, started)
