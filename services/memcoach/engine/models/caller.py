"""One model call as the core sees it: a slot, a reservation and retries, inside one deadline."""

import logging
import random
import secrets
from collections import deque
from collections.abc import Awaitable
from contextlib import nullcontext
from dataclasses import dataclass, field

import anyio
from msgspec.structs import replace

from memcoach.core.chat import Reply, Request, Usage
from memcoach.engine.models import key_place
from memcoach.engine.models.base import Model, ModelError
from memcoach.engine.models.breaker import Breaker
from memcoach.engine.models.ledger import Account, Charge, Ledger, Reservation, micros, today
from memcoach.engine.models.prices import Prices
from memcoach.engine.models.slots import Slots
from memcoach.errors import StoreError
from memcoach.settings import Budget, Settings
from memcoach.telemetry import metrics, tracing
from memcoach.wire.subjects import Address
from memcoach.wire.text import as_text

log = logging.getLogger(__name__)

ATTEMPTS = 3
_FIRST_BACKOFF = 0.5
_LONGEST_PAUSE = 300.0
_TENANT_POLL = 0.2
# A review is overdue after this many seconds, or this many times the slowest recent answer.
_LEAST_PATIENCE, _TIMES_SLOWEST = 8.0, 3


@dataclass
class _Call:
    address: Address
    request: Request
    budget: Budget
    payer: Address
    account: Account
    # The outages that this call tries the model for, if the breaker is open.
    trials: dict[str, ModelError]
    # What each attempt used, how the last one failed, and whether a vet took the slot of any.
    usage: list[Usage] = field(default_factory=list)
    error: ModelError | None = None
    interrupted: bool = False


class Caller:
    def __init__(
        self, model: Model, ledger: Ledger, settings: Settings, slots: Slots | None = None
    ) -> None:
        self.model, self._ledger, self._settings = model, ledger, settings
        self._prices = Prices(model.name, settings)
        self._slots = slots or Slots(settings.model_slots)
        # A provider limits and refuses each key apart, so one key's trouble pauses no other.
        self._quota = " ".join(filter(None, (model.name, key_place(settings))))
        self._breaker = Breaker(self._quota, ledger)
        self._answer_seconds: deque[float] = deque(maxlen=20)
        self._prices.check(settings)

    def patience(self) -> float:
        """The seconds after which a review is taking much longer than this model usually does."""
        return max(_LEAST_PATIENCE, _TIMES_SLOWEST * max(self._answer_seconds, default=0))

    async def call(
        self,
        address: Address,
        request: Request,
        budget: Budget,
        payer: Address | None = None,
        account: Account | None = None,
    ) -> Reply:
        """A model's failure is a reply with a cause. Only the ledger's own failure raises.

        `payer` is the session whose budget this one shares.
        """
        if budget.session_budget is not None and not self._prices.known:
            return Reply((), (), "over_budget", "The session has a budget, and the model no price.")
        try:
            trials = await self._breaker.check(address)
        except ModelError as error:
            return Reply((), (), error.cause, error.detail)
        call = _Call(address, request, budget, payer or address, account or Account(), trials)
        reply = await self._with_retries(call)
        # A call that a vet interrupted had less than the whole deadline to answer in.
        if call.usage and not (call.interrupted and reply.failure):
            await _record(self._breaker.note(address, call.error))
        return replace(reply, usage=tuple(call.usage))

    async def _with_retries(self, call: _Call) -> Reply:
        deadline, attempts = None, 1 if call.trials else ATTEMPTS
        urgent = call.request.purpose == "vet"
        limited = call.budget != Budget()
        reserved = micros(self._prices.worst_case(call.request)) + 1 if limited else 0
        for attempt in range(1, attempts + 1):
            try:
                reservation = await self._acquire(
                    call.payer, call.budget, reserved, deadline, urgent
                )
                await self._take_trial(call, reservation)
                deadline = deadline or anyio.current_time() + self._settings.model_deadline
                reply = await self._attempt(call, reservation, deadline)
                if reply.failure != "model_paused" or attempt == attempts:
                    return reply
            except ModelError as error:
                wait = error.retry_after or _FIRST_BACKOFF * 2 ** (attempt - 1) * _jitter()
                if error.retry and error.cause == "model_overloaded":
                    await _record(self._ledger.pause(self._quota, min(wait, _LONGEST_PAUSE)))
                in_time = deadline is not None and anyio.current_time() + wait < deadline
                if not (error.retry and in_time and attempt < attempts):
                    return Reply((), (), error.cause, as_text(error.detail))
                await anyio.sleep(wait)
        raise AssertionError("the last attempt always returns")

    async def _take_trial(self, call: _Call, reservation: Reservation | None) -> None:
        """Comes after the reservation, or a tenant with no money left could use up every trial."""
        try:
            await self._breaker.take_trial(call.trials)
        except BaseException:
            await self._release(reservation, 0.0)
            raise

    async def _acquire(
        self, address: Address, budget: Budget, amount: int, deadline: float | None, urgent: bool
    ) -> Reservation | None:
        """Waits for a slot and reserves the call's cost. On return, the caller holds the slot.

        While the provider asks for a pause or the tenant is at its limit, the slot is given back.
        """
        give_up = min(anyio.current_time() + self._settings.slot_wait, deadline or float("inf"))
        while True:
            left = give_up - anyio.current_time()
            if not await self._slots.acquire(address.tenant, left, urgent=urgent):
                raise ModelError("busy", "No model slot came free in time.")
            try:
                if wait := await self._ledger.paused_for(self._quota):
                    # A random extra wait keeps the workers from all returning at the same instant.
                    wait += random.random() * _FIRST_BACKOFF
                    refusal = ModelError("model_overloaded", "The provider asked for a pause.")
                elif not amount:
                    return None
                else:
                    seconds = self._settings.model_deadline + 5
                    reservation = Reservation(
                        secrets.token_hex(8), address, amount, today(), seconds
                    )
                    if not (denial := await self._ledger.reserve(reservation, budget)):
                        return reservation
                    wait = _TENANT_POLL * _jitter() if denial == "tenant_calls" else float("inf")
                    refusal = ModelError("over_budget", f"The call does not fit `{denial}`.")
            except BaseException:
                self._slots.release()
                raise
            self._slots.release()
            if anyio.current_time() + wait > give_up:
                raise refusal
            await anyio.sleep(wait)

    async def _attempt(
        self, call: _Call, reservation: Reservation | None, deadline: float
    ) -> Reply:
        # Unless the provider says what it used, the reservation stays spent.
        used = self._prices.unreported(reservation.amount / 1e6 if reservation else 0.0)
        began, reply = anyio.current_time(), None
        failure: str | None = "cancelled"
        with tracing.chat(self.model.name, call.address, call.request) as span:
            try:
                reply = await self._complete(call, deadline)
                failure, call.error = reply.failure, None
                self._answer_seconds.append(anyio.current_time() - began)
                if reply.usage:
                    used = self._prices.bill(reply.usage[0])
                return reply
            except ModelError as error:
                failure, used = error.cause, used if error.maybe_billed else Usage()
                call.error = error
                call.interrupted |= error.cause == "busy"
                raise
            finally:
                call.usage.append(used)
                tracing.note_chat(span, used, reply, failure)
                metrics.note_attempt(self.model.name, anyio.current_time() - began, used, failure)
                await self._release(reservation, used.cost)
                if used != Usage():
                    await _record(self._ledger.book(self._charge(call, reservation, used)))

    def _charge(self, call: _Call, reservation: Reservation | None, used: Usage) -> Charge:
        day = reservation.day if reservation else today()
        cost = micros(used.cost), used.priced, reservation is not None
        return Charge(
            secrets.token_hex(8), call.address.tenant, day, self.model.name, call.account, *cost
        )

    async def _release(self, reservation: Reservation | None, dollars: float) -> None:
        self._slots.release()
        if reservation:
            await _record(self._ledger.settle(reservation, micros(dollars)))

    async def _complete(self, call: _Call, deadline: float) -> Reply:
        # An interrupted attempt may be billed, so a review gives way only once.
        gives_way = call.request.purpose != "vet" and not call.interrupted
        try:
            with anyio.CancelScope(deadline=deadline):
                with self._slots.interruptible() if gives_way else nullcontext():
                    return await self.model.complete(call.request)
                # Only an interruption leaves that block without an answer.
                raise ModelError("busy", "A vet took its slot.", retry=True, maybe_billed=True)
        except ModelError:
            raise
        except Exception as error:
            # A provider's SDK can raise nearly anything at a body that it does not expect.
            raise ModelError("model_invalid", repr(error), maybe_billed=True) from error
        detail = f"No answer in {self._settings.model_deadline:g} s."
        raise ModelError("model_timeout", detail, maybe_billed=True)


async def _record(write: Awaitable[None]) -> None:
    """Writes to the ledger after an attempt. A failure here must not lose a paid reply."""
    with anyio.move_on_after(5, shield=True):
        try:
            await write
        except StoreError as error:
            log.warning(
                "The ledger missed a model call, and any reservation stays spent: %r", error
            )


def _jitter() -> float:
    return 0.75 + random.random() / 2
