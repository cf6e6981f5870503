"""Loads a session for review. A new one gets its policy, its arm and its parent here, for life."""

from collections.abc import Sequence
from contextlib import suppress
from time import time_ns
from typing import Protocol

from memcoach.core import family
from memcoach.core.intake import Context
from memcoach.core.policies import AnyPolicy
from memcoach.core.policies.rules import RULES
from memcoach.core.review import Review
from memcoach.core.state import Arrival, Enrolment, Family, State
from memcoach.core.stored import Packed, unpack
from memcoach.settings import Settings
from memcoach.wire.messages import Start
from memcoach.wire.subjects import Address

# Ancestors that all still await their own first review. It also ends a cycle of parents.
_MOST_GENERATIONS = 8
_NO_START = Start(), Arrival(Start(), 0)


class Relatives(Protocol):
    """The other sessions of a family, wherever they are kept."""

    async def adopt(self, parent: Address, child: Address, started: int) -> bool:
        """Lists the child with its parent. If that was erased, erases the child and says False."""

    async def current_state(self, address: Address) -> tuple[Packed, Sequence[Arrival]]:
        """A session's state, and its messages that await review."""

    async def changed_at(self, root: Address) -> int: ...

    async def note_change(self, root: Address, time: int) -> None: ...


def root_of(address: Address, state: State) -> Address:
    """The session that holds a family's budget, and its news of changes."""
    return address.beside(state.family.root) if state.family else address


class Admission:
    def __init__(self, settings: Settings, relatives: Relatives, *, has_model: bool) -> None:
        self._settings, self._relatives, self._has_model = settings, relatives, has_model
        self._settings_since = time_ns() // 1000

    def policy(self, state: State) -> AnyPolicy:
        return self._settings.policies.get(state.policy, RULES)

    async def adopt(self, address: Address, stored: Packed, batch: Sequence[Arrival]) -> bool:
        """Makes a new child known to its parent. False if the two are erased."""
        start, arrival = _opening(batch)
        parent = _parent_named(address, start)
        if parent is None or unpack(stored).started:
            return True
        return await self._relatives.adopt(parent, address, arrival.time)

    async def load(
        self, address: Address, stored: Packed, batch: Sequence[Arrival], generation: int = 0
    ) -> tuple[State, State | None]:
        """The session's state, and its parent's if it has yet to inherit."""
        state, parent = unpack(stored), None
        if state.started and not state.family:
            return state, None
        start, arrival = _opening(batch)
        if not state.started and (named := _parent_named(address, start)):
            state.family = Family(parent=named.session_id, root=named.session_id)
        if state.family and family.awaits_parent(state) and generation < _MOST_GENERATIONS:
            parent = await self._up_to_date(address.beside(state.family.parent), generation + 1)
            if parent and parent.family:
                state.family.root = parent.family.root
        if not state.started:
            # What steps before the start were given was only for the time being.
            state.enrolment = None
            if parent:
                _follow(state, parent, arrival.time)
            else:
                self._assign(root_of(address, state), state, start, arrival)
        return state, parent

    async def _up_to_date(self, address: Address, generation: int) -> State | None:
        """With what awaits review read by the rules, so that a child need not wait for a model."""
        stored, pending = await self._relatives.current_state(address)
        state, parent = await self.load(address, stored, pending, generation)
        # A message that the rules trip over is for the parent's own review to report.
        with suppress(Exception):
            Review(state, pending, self.policy(state), Context(parent=parent))
        return state if state.started else None

    def _assign(self, address: Address, state: State, start: Start, arrival: Arrival) -> None:
        tenant = self._settings.of(address.tenant_name)
        state.policy = self._settings.policy_name(start.policy, has_model=self._has_model)
        state.shadow = bool(tenant.shadow) and not start.replayed
        if (experiment := tenant.experiment) and not (start.policy or start.replayed):
            state.policy = experiment.arm(address)
            # A session that the store lost may have run before the experiment began.
            if not arrival.recovered or arrival.time >= self._settings_since:
                control = state.policy == experiment.control
                state.enrolment = Enrolment(experiment.name, control, arrival.time)


def _opening(batch: Sequence[Arrival]) -> tuple[Start, Arrival]:
    """The batch's first start, or else an empty one."""
    starts = ((a.message, a) for a in batch if isinstance(a.message, Start) and not a.duplicate)
    return next(starts, _NO_START)


def _parent_named(address: Address, start: Start) -> Address | None:
    parent = address.beside(start.parent) if start.parent else None
    return None if parent == address else parent


def _follow(state: State, parent: State, started: int) -> None:
    state.policy, state.shadow = parent.policy, parent.shadow
    if enrolled := parent.enrolment:
        state.enrolment = Enrolment(enrolled.experiment, enrolled.control, started)
