"""Drives the core's review and does its I/O, for workers and the embedded coach alike."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from memcoach.core import delivery, family
from memcoach.core.intake import Context, missing_parts
from memcoach.core.review import Outcome, Review, ReviewInput
from memcoach.core.state import Arrival, Numbered, State
from memcoach.core.stored import Packed, pack, unpack
from memcoach.engine.admission import Admission, Relatives, budget_of, root_of
from memcoach.engine.models.base import Model
from memcoach.engine.models.caller import Caller
from memcoach.engine.models.ledger import Ledger
from memcoach.engine.vetter import Vetter
from memcoach.errors import StoreError
from memcoach.settings import Settings
from memcoach.wire.messages import Start, Step, Verdict
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

# Fetches the start and the tail. Only a model review needs them.
History = Callable[[], Awaitable[tuple[Start | None, Sequence[Numbered]]]]

# Reviews that may wait for a slot. Past this, only a tenant with less than its share may join.
_MOST_WAITING = 500


class Reviewer:
    def __init__(
        self, settings: Settings, model: Model | None, ledger: Ledger, relatives: Relatives
    ) -> None:
        self._settings, self._relatives = settings, relatives
        self._admission = Admission(settings, relatives, has_model=model is not None)
        self._caller = Caller(model, ledger, settings) if model else None
        self._consulting: Counter[str] = Counter()
        self.policy = self._admission.policy
        self.consulting = 0
        self.vetter = Vetter(settings, self._admission, self._caller)

    async def review(
        self,
        address: Address,
        stored: Packed,
        batch: Sequence[Arrival],
        history: History,
        *,
        has_children: bool = False,
        keep_input: bool = False,
    ) -> Outcome:
        orphaned = not await self._admission.adopt(address, stored, batch)
        state, parent = await self._admission.load(address, stored, batch)
        policy, root, history = self.policy(state), root_of(address, state), _once(history)
        context = Context(
            (await history())[0] if any(missing_parts(state, a.message) for a in batch) else None,
            parent,
            await self._relatives.changed_at(root) if has_children or state.family else None,
        )
        before = pack(state) if keep_input and policy.uses_model else None
        try:
            review = Review(state, batch, policy, context)
            if context.changed_at is not None and state.changed_at > context.changed_at:
                await self._relatives.note_change(root, state.changed_at)
            if state.policy not in self._settings.policies:
                review.degrade("unknown_policy", f"There is no policy {state.policy!r}.")
            elif review.triggers and not orphaned:
                await self._consult(address, state, review, history)
            outcome = review.conclude()
            if before and outcome.exchanges:
                start, tail = await history()
                review_input = ReviewInput(
                    policy, unpack(before), start, list(tail), list(batch), context
                )
                return outcome._replace(review_input=review_input)
            return outcome
        except StoreError:
            raise
        except Exception:
            # Trying again would fail again, and the session would never move on.
            log.exception("A review failed, and its steps are passed over.")
            state, _ = await self._admission.load(address, stored, batch)
            review = Review(state, [_emptied(arrival) for arrival in batch], self.policy(state))
            review.degrade("internal_error")
            return review.conclude()

    async def answer(
        self, address: Address, stored: Packed, pending: Sequence[Arrival], asked: str | None = None
    ) -> Verdict:
        state, parent = await self._admission.load(address, stored, pending)
        if parent:
            family.inherit(state, parent)
        verdict = delivery.answer_query(state, pending, self.policy(state), asked)
        root = root_of(address, state)
        if verdict.failures and await self._relatives.changed_at(root) > state.changed_at:
            return replace(verdict, failures=())
        return verdict

    async def _consult(
        self, address: Address, state: State, review: Review, history: History
    ) -> None:
        if self._caller is None:
            return review.degrade("no_model", "The policy needs a model, and none is named.")
        room = self._settings.model_slots + _MOST_WAITING
        share = room // (len(self._consulting) + 1)
        if self.consulting >= room and (
            self._consulting[address.tenant] >= share or self.consulting >= 2 * room
        ):
            return review.degrade("busy", "Too many reviews are waiting for a model slot.")
        budget, payer = budget_of(self._settings, address, state), root_of(address, state)

        self.consulting += 1
        self._consulting[address.tenant] += 1
        try:
            conversation = review.consult(*await history())
            with suppress(StopIteration):
                request = next(conversation)
                while True:
                    reply = await self._caller.call(address, request, budget, payer)
                    # Log when the failures begin, and not at each step while they last.
                    if reply.failure and reply.failure != state.degraded:
                        log.warning(
                            "The rules stand in for session %s (%s): %r",
                            address,
                            reply.failure,
                            reply.detail,
                        )
                    request = conversation.send(reply)
        finally:
            self.consulting -= 1
            self._consulting -= Counter([address.tenant])


def _once(history: History) -> History:
    """Reads the history only once, as a second read could fail and lose a paid review."""
    read: list[tuple[Start | None, Sequence[Numbered]]] = []

    async def remembered() -> tuple[Start | None, Sequence[Numbered]]:
        if not read:
            read.append(await history())
        return read[0]

    return remembered


def _emptied(arrival: Arrival) -> Arrival:
    message = arrival.message
    if isinstance(message, Start | Step):
        message = type(message)(writer=message.writer, seq=message.seq)
    return replace(arrival, message=message)
