"""Drives the core's review and does its I/O, for workers and the embedded coach alike."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from memcoach.core import delivery, family
from memcoach.core.chat import Conversation, Reply
from memcoach.core.intake import Context, missing_parts
from memcoach.core.review import Outcome, Review, ReviewInput
from memcoach.core.rules_only import review_around_crashes, review_by_rules
from memcoach.core.state import Arrival, Numbered, State
from memcoach.core.stored import Packed, pack, unpack
from memcoach.engine.admission import (
    Admission,
    Relatives,
    StandingOf,
    account_of,
    budget_of,
    root_of,
)
from memcoach.engine.lessons import Lessons, LessonStore, scope_of
from memcoach.engine.lookups import Lookups
from memcoach.engine.mem0 import Mem0Store
from memcoach.engine.models.base import Model
from memcoach.engine.models.caller import Caller
from memcoach.engine.models.callers import Callers, Table
from memcoach.engine.models.ledger import Ledger
from memcoach.engine.recall.coach import with_findings
from memcoach.engine.recall.library import Library
from memcoach.engine.stand_in import Inbox, StandIn
from memcoach.engine.vetter import Vetter
from memcoach.errors import ConfigError, StoreError
from memcoach.settings import Settings
from memcoach.wire.messages import Start, Verdict
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

# Fetches the start and the tail. Only a model review needs them.
History = Callable[[], Awaitable[tuple[Start | None, Sequence[Numbered]]]]

# Reviews that may wait for a slot. Past this, only a tenant with less than its share may join.
_MOST_WAITING = 500


class _Session(NamedTuple):
    address: Address
    history: History
    has_children: bool


class Reviewer:
    def __init__(
        self,
        settings: Settings,
        model: Model | None,
        ledger: Ledger,
        relatives: Relatives,
        standing_of: StandingOf | None = None,
        lessons: LessonStore | None = None,
        library: Library | None = None,
        mem0: Mem0Store | None = None,
    ) -> None:
        """A given `model` takes the place of those that the settings name."""
        self._relatives, self.lessons = relatives, Lessons(lessons)
        self._admission = Admission(
            settings, relatives, has_model=model is not None, standing_of=standing_of
        )
        self.callers = Callers(settings, ledger, model)
        self._consulting: Counter[str] = Counter()
        self.policy = self._admission.policy
        self.consulting = 0
        self._library, self._mem0 = library, mem0
        self.vetter = Vetter(self._admission, self.callers, library)
        self.lookups = Lookups(self._admission, library)

    def use(self, settings: Settings, callers: Table | None = None) -> None:
        """Takes new settings. A review under way ends on the model that it began with."""
        self._admission.use(settings)
        self.callers.use(settings, callers or {})

    async def review(
        self,
        address: Address,
        stored: Packed,
        batch: Sequence[Arrival],
        history: History,
        inbox: Inbox | None = None,
        *,
        has_children: bool = False,
        keep_input: bool = False,
    ) -> Outcome:
        """The outcome answers `batch`, unless the rules have committed that through `inbox`."""
        session = _Session(address, history, has_children)
        stand_in = StandIn(stored, batch, inbox, partial(self._by_rules, session, "model_slow"))
        try:
            return await self._review(
                session._replace(history=_once(history)), stand_in, keep_input
            )
        except StoreError:
            raise
        except Exception:
            log.exception("A review failed, so the rules stand in.")
            return await self._by_rules(session, "internal_error", stand_in.stored, stand_in.batch)

    async def answer(
        self, address: Address, stored: Packed, pending: Sequence[Arrival], asked: str | None = None
    ) -> Verdict:
        state, parent = await self._admission.load(address, stored, pending)
        if parent:
            family.inherit(state, parent)
        policy = self.policy(address, state)
        await self.lessons.drop_outdated(address, state, policy)
        verdict = delivery.answer_query(state, pending, policy, asked)
        root = root_of(address, state)
        if verdict.failures and await self._relatives.changed_at(root) > state.changed_at:
            return replace(verdict, failures=())
        return verdict

    async def _review(self, session: _Session, stand_in: StandIn, keep_input: bool) -> Outcome:
        batch = stand_in.batch
        state, context, orphaned = await self._load(session, stand_in.stored, batch)
        policy = self.policy(session.address, state)
        before = pack(state) if keep_input and policy.uses_model else None
        review = Review(state, batch, policy, context)
        await self._share_change(session.address, state, context)
        if state.policy not in self._admission.settings.policies:
            review.degrade("unknown_policy", f"There is no policy {state.policy!r}.")
        elif review.triggers and not orphaned:
            await self._consult(session, state, review, stand_in)
        elif policy.retrieves and self._mem0:
            review.recite(await self._mem0.retrieve(session.address, batch, policy.matches))
        elif policy.retrieves:
            review.degrade("unknown_policy", "Only an embedded coach can run Mem0.")
        if stand_in.took_over:
            return review.conclude_late(unpack(stand_in.stored))
        outcome = review.conclude()
        if before and outcome.exchanges:
            start, tail = await session.history()
            # A recording must not keep other sessions' words, as their erasure would miss it.
            context = context._replace(lessons=None)
            review_input = ReviewInput(
                policy, unpack(before), start, list(tail), list(batch), context
            )
            return outcome._replace(review_input=review_input)
        return outcome

    async def _by_rules(
        self, session: _Session, cause: str, stored: Packed, batch: Sequence[Arrival]
    ) -> Outcome:
        state, context, _ = await self._load(session, stored, batch)
        policy = self.policy(session.address, state)
        try:
            outcome = review_by_rules(state, batch, policy, context, cause)
        except Exception:
            log.exception("A message crashed the rules, and is passed over.")
            outcome = review_around_crashes(state, batch, policy, context)
        await self._share_change(session.address, outcome.state, context)
        return outcome

    async def _load(
        self, session: _Session, stored: Packed, batch: Sequence[Arrival]
    ) -> tuple[State, Context, bool]:
        """The last value says whether the session is a child whose parent was erased."""
        address, history, has_children = session
        orphaned = not await self._admission.adopt(address, stored, batch)
        state, parent = await self._admission.load(address, stored, batch)
        root = root_of(address, state)
        in_family, scope = has_children or state.family, scope_of(state, parent, batch)
        shares = (scope or in_family) and self.policy(address, state).shares_lessons
        context = Context(
            (await history())[0] if any(missing_parts(state, a.message) for a in batch) else None,
            parent,
            await self._relatives.changed_at(root) if in_family else None,
            await self.lessons.fetch(address, state, scope) if shares else None,
        )
        return state, context, orphaned

    async def _share_change(self, address: Address, state: State, context: Context) -> None:
        if context.changed_at is not None and state.changed_at > context.changed_at:
            await self._relatives.note_change(root_of(address, state), state.changed_at)

    async def _consult(
        self, session: _Session, state: State, review: Review, stand_in: StandIn
    ) -> None:
        address = session.address
        try:
            caller = self.callers.of(address.tenant_name, state.policy)
        except ConfigError as error:
            return review.degrade("no_model", str(error))
        room = self._admission.settings.model_slots + _MOST_WAITING
        share = room // (len(self._consulting) + 1)
        if self.consulting >= room and (
            self._consulting[address.tenant] >= share or self.consulting >= 2 * room
        ):
            return review.degrade("busy", "Too many reviews are waiting for a model slot.")

        self.consulting += 1
        self._consulting[address.tenant] += 1
        try:
            start, tail = await session.history()
            # A replay has no agent to be in time for, and is run to hear the model.
            replayed = review.start_or(start).replayed
            async with nullcontext() if replayed else stand_in.ready(caller.patience):
                await self._converse(caller, address, state, review.consult(start, tail))
        finally:
            self.consulting -= 1
            self._consulting -= Counter([address.tenant])

    async def _converse(
        self, caller: Caller, address: Address, state: State, conversation: Conversation
    ) -> None:
        budget, payer = budget_of(self._admission.settings, address, state), root_of(address, state)
        reply = None
        with suppress(StopIteration):
            request = next(conversation)
            while True:
                try:
                    reply = await caller.call(address, request, budget, payer, account_of(state))
                except StoreError as error:
                    if reply is None:
                        raise
                    # Putting the review off now would lose the replies that it has paid for.
                    reply = Reply(failure="unavailable", detail=str(error))
                # Log when the failures begin, and not at each step while they last.
                if reply.failure and reply.failure != state.degraded:
                    log.warning(
                        "The rules stand in for session %s (%s): %r",
                        address,
                        reply.failure,
                        reply.detail,
                    )
                request = conversation.send(await with_findings(self._library, address, reply))


def _once(history: History) -> History:
    """Reads the history only once, as a second read could fail and lose a paid review."""
    read: list[tuple[Start | None, Sequence[Numbered]]] = []

    async def remembered() -> tuple[Start | None, Sequence[Numbered]]:
        if not read:
            read.append(await history())
        return read[0]

    return remembered
