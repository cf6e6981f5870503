"""Drives the core's vet and does its I/O, for workers and the embedded coach alike.

The agent is waiting, so a vet takes no lease and joins no queue of reviews.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

import anyio

from memcoach.core.intake import Context
from memcoach.core.policies.with_vets import VettingPolicy
from memcoach.core.prompting.transcript import is_clipped
from memcoach.core.state import Arrival, Numbered, State
from memcoach.core.stored import Packed
from memcoach.core.vet import VetReview
from memcoach.core.vet_result import VetResult
from memcoach.engine.admission import Admission, account_of, budget_of, root_of
from memcoach.engine.models.callers import Callers
from memcoach.engine.recall.coach import with_findings
from memcoach.engine.recall.library import Library
from memcoach.errors import ConfigError, StoreError
from memcoach.telemetry import metrics, tracing
from memcoach.wire.messages import Start, Vet, Vetted
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

# How many of the latest clipped steps a vet reads again whole.
WHOLE_STEPS = 16
# Vets that may wait for a model slot in one process.
_MOST_WAITING = 500


class SessionCopy(NamedTuple):
    state: Packed
    pending: Sequence[Arrival]
    start: Start | None
    tail: Sequence[Numbered]


class VetCase(Protocol):
    """One vet's way to its session and to the agent. Any method may raise `StoreError`."""

    async def read(self) -> SessionCopy:
        """The session as of one instant, with all that its agent sent before the vet."""

    async def read_whole(self, clipped: Sequence[Numbered]) -> Sequence[Numbered]:
        """Those of the steps that can still be had as they were sent."""

    async def keep(self, result: VetResult) -> None:
        """Adds the result to the session's inbox."""

    async def answer(self, vetted: Vetted) -> None: ...


class Vetter:
    def __init__(self, admission: Admission, callers: Callers, library: Library | None) -> None:
        self._admission, self._callers, self._library = admission, callers, library
        # The vets that are with the model, by session.
        self._under_way: Counter[Address] = Counter()

    async def vet(
        self, address: Address, vet: Vet, case: VetCase, *, trace: str, keep_exchange: bool
    ) -> None:
        """Always answers, whatever fails."""
        began = anyio.current_time()
        with tracing.vet(address, trace) as span:
            try:
                vetted = await self._vet(address, vet, case, keep_exchange)
            except StoreError:
                vetted = Vetted(vet.id, skipped="unavailable")
                await case.answer(vetted)
            except Exception:
                log.exception("A vet failed, and its calls go ahead.")
                vetted = Vetted(vet.id, skipped="internal_error")
                await case.answer(vetted)
            outcome = vetted.skipped or ("objected" if vetted.objections else "passed")
            tracing.note_vet(span, outcome)
        metrics.note_vet(outcome, anyio.current_time() - began)

    async def _vet(self, address: Address, vet: Vet, case: VetCase, keep_exchange: bool) -> Vetted:
        began, copy = anyio.current_time(), await case.read()
        state, parent = await self._admission.load(address, copy.state, copy.pending)
        policy = self._admission.policy(address, state)
        if not (isinstance(policy, VettingPolicy) and policy.vetting(state)):
            await case.answer(vetted := Vetted(vet.id, skipped="no_vets"))
            return vetted
        if in_shadow := state.in_shadow:
            await case.answer(Vetted(vet.id, skipped="shadow"))

        review = VetReview(state, copy.pending, policy, Context(copy.start, parent), vet)
        if not review.needed:
            await case.answer(vetted := Vetted(vet.id, skipped="not_consequential"))
            return vetted
        if review.overtaken:
            review.skip("overtaken", "A review had already read the steps after this reply.")
        elif not policy.may_vet(state, self._under_way[address]):
            review.skip("vet_cap", "The session has had as many vets as its policy allows.")
        else:
            await self._consult(address, state, review, copy, case)
        result = review.conclude(anyio.current_time() - began, keep_exchange=keep_exchange)
        # Kept first, so that the result comes before the agent's report of what it did with it.
        with suppress(StoreError):
            await case.keep(result)
        vetted = Vetted(vet.id, result.record.objections, result.record.skipped)
        if not in_shadow:
            await case.answer(vetted)
        return vetted

    async def _consult(
        self, address: Address, state: State, review: VetReview, copy: SessionCopy, case: VetCase
    ) -> None:
        try:
            caller = self._callers.of(address.tenant_name, state.policy)
        except ConfigError as error:
            return review.skip("no_model", str(error))
        if self._under_way.total() >= self._admission.settings.model_slots + _MOST_WAITING:
            return review.skip("busy", "Too many vets are waiting for a model slot.")
        budget, payer = budget_of(self._admission.settings, address, state), root_of(address, state)
        self._under_way[address] += 1
        try:
            clipped = [item for item in copy.tail if is_clipped(item.step)][-WHOLE_STEPS:]
            conversation = review.consult(copy.start, copy.tail, await case.read_whole(clipped))
            with suppress(StopIteration):
                request = next(conversation)
                while True:
                    reply = await caller.call(address, request, budget, payer, account_of(state))
                    request = conversation.send(await with_findings(self._library, address, reply))
        finally:
            self._under_way -= Counter([address])
