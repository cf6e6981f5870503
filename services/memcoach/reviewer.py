"""Drives the core's review and does its I/O, for workers and the embedded coach alike."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from memcoach.core import delivery
from memcoach.core.policy import RULES, Policy
from memcoach.core.review import Outcome, Review
from memcoach.core.state import Arrival, Numbered, State
from memcoach.core.stored import Packed, unpack
from memcoach.errors import StoreError
from memcoach.models.base import Model
from memcoach.models.caller import Caller
from memcoach.models.ledger import Ledger
from memcoach.settings import Settings
from memcoach.wire.messages import Start, Step, Verdict
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

# Fetches the start and the tail. Only a model review needs them.
History = Callable[[], Awaitable[tuple[Start | None, Sequence[Numbered]]]]

# Reviews that may wait for a slot. Past this, only a tenant with less than its share may join.
_MOST_WAITING = 500


class Reviewer:
    def __init__(self, settings: Settings, model: Model | None, ledger: Ledger) -> None:
        settings.check_policy(None, has_model=model is not None)
        self._settings = settings
        self._caller = Caller(model, ledger, settings) if model else None
        self._consulting: Counter[str] = Counter()
        self.consulting = 0

    def policy(self, state: State) -> Policy:
        return self._settings.policies.get(state.policy, RULES)

    async def review(
        self, address: Address, stored: Packed, batch: Sequence[Arrival], history: History
    ) -> Outcome:
        state = self._load(stored, batch)
        try:
            review = Review(state, batch, self.policy(state))
            if state.policy not in self._settings.policies:
                review.degrade("unknown_policy", f"There is no policy {state.policy!r}.")
            elif review.triggers:
                await self._consult(address, state, review, history)
            return review.conclude()
        except StoreError:
            raise
        except Exception:
            # Trying again would fail again, and the session would never move on.
            log.exception("A review failed, and its steps are passed over.")
            state = self._load(stored, batch)
            review = Review(state, [_emptied(arrival) for arrival in batch], self.policy(state))
            review.degrade("internal_error")
            return review.conclude()

    def answer(self, stored: Packed, pending: Sequence[Arrival]) -> Verdict:
        state = self._load(stored, pending)
        return delivery.answer_query(state, pending, warns=self.policy(state).warns)

    def _load(self, stored: Packed, batch: Sequence[Arrival]) -> State:
        """A session keeps the policy that it started with, whatever the default becomes."""
        state = unpack(stored)
        if not state.started:
            asked = next((a.message.policy for a in batch if isinstance(a.message, Start)), None)
            state.policy = self._settings.policy_name(asked, has_model=self._caller is not None)
        return state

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
        budget = self._settings.budget(address.tenant_name)
        caps = [cap for cap in (budget.session_budget, state.budget) if cap is not None]
        budget = replace(budget, session_budget=min(caps, default=None))

        self.consulting += 1
        self._consulting[address.tenant] += 1
        try:
            conversation = review.consult(*await history())
            with suppress(StopIteration):
                request = next(conversation)
                while True:
                    reply = await self._caller.call(address, request, budget)
                    # Once for each spell of failures, not for each step that it lasts.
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


def _emptied(arrival: Arrival) -> Arrival:
    message = arrival.message
    if isinstance(message, Start | Step):
        message = type(message)(writer=message.writer, seq=message.seq)
    return replace(arrival, message=message)
