"""One model call as the core sees it: a slot, a reservation and retries, inside one deadline."""

import random
import secrets
from contextlib import nullcontext

import anyio
from msgspec.structs import replace

from memcoach.core.chat import Reply, Request, Usage
from memcoach.engine.models.base import Model, ModelError
from memcoach.engine.models.ledger import Ledger, Reservation, micros, today
from memcoach.engine.models.prices import Prices
from memcoach.engine.models.slots import Slots
from memcoach.settings import Budget, Settings
from memcoach.telemetry import metrics, tracing
from memcoach.wire.subjects import Address
from memcoach.wire.text import as_text

ATTEMPTS = 3
_FIRST_BACKOFF = 0.5
_LONGEST_PAUSE = 300.0
_TENANT_POLL = 0.2


class Caller:
    def __init__(self, model: Model, ledger: Ledger, settings: Settings) -> None:
        self._model, self._ledger, self._settings = model, ledger, settings
        self._prices = Prices(model.name, settings)
        self._slots = Slots(settings.model_slots)
        for budget in (settings, *settings.tenants.values()):
            if budget.session_budget is not None or budget.tenant_budget is not None:
                self._prices.require("A budget")

    async def call(
        self, address: Address, request: Request, budget: Budget, payer: Address | None = None
    ) -> Reply:
        """A model's failure is a reply with a cause. Only the ledger's own failure raises.

        `payer` is the session whose budget this one shares.
        """
        if budget.session_budget is not None and not self._prices.known:
            return Reply((), (), "over_budget", "The session has a budget, and the model no price.")
        usage: list[Usage] = []
        deadline = None
        urgent = request.purpose == "vet"
        limited = budget != Budget()
        reserved = micros(self._prices.worst_case(request)) + 1 if limited else 0
        for attempt in range(1, ATTEMPTS + 1):
            try:
                reservation = await self._acquire(
                    payer or address, budget, reserved, deadline, urgent
                )
                deadline = deadline or anyio.current_time() + self._settings.model_deadline
                reply = await self._attempt(address, request, reservation, deadline, usage)
                if reply.failure != "model_paused" or attempt == ATTEMPTS:
                    return replace(reply, usage=tuple(usage))
            except ModelError as error:
                wait = error.retry_after or _FIRST_BACKOFF * 2 ** (attempt - 1) * _jitter()
                if error.retry and error.cause == "model_overloaded":
                    await self._ledger.pause(self._model.name, min(wait, _LONGEST_PAUSE))
                in_time = deadline is not None and anyio.current_time() + wait < deadline
                if not (error.retry and in_time and attempt < ATTEMPTS):
                    return Reply((), tuple(usage), error.cause, as_text(error.detail))
                await anyio.sleep(wait)
        raise AssertionError("the last attempt always returns")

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
                if wait := await self._ledger.paused_for(self._model.name):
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
        self,
        address: Address,
        request: Request,
        reservation: Reservation | None,
        deadline: float,
        usage: list[Usage],
    ) -> Reply:
        # Unless the provider says what it used, the reservation stays spent.
        used = Usage(cost=reservation.amount / 1e6 if reservation else 0.0)
        began, reply = anyio.current_time(), None
        failure: str | None = "cancelled"
        with tracing.chat(self._model.name, address, request) as span:
            try:
                reply = await self._complete(request, deadline)
                failure = reply.failure
                if reply.usage:
                    used = replace(reply.usage[0], cost=self._prices.cost(reply.usage[0]))
                return reply
            except ModelError as error:
                failure, used = error.cause, used if error.maybe_billed else Usage()
                raise
            finally:
                self._slots.release()
                usage.append(used)
                tracing.note_chat(span, used, reply, failure)
                metrics.note_attempt(self._model.name, anyio.current_time() - began, used, failure)
                if reservation:
                    with anyio.move_on_after(5, shield=True):
                        await self._ledger.settle(reservation, micros(used.cost))

    async def _complete(self, request: Request, deadline: float) -> Reply:
        try:
            with anyio.CancelScope(deadline=deadline):
                with nullcontext() if request.purpose == "vet" else self._slots.interruptible():
                    return await self._model.complete(request)
                raise ModelError(
                    "busy", "A vet took its model slot.", retry=True, maybe_billed=True
                )
        except ModelError:
            raise
        except Exception as error:
            # A provider's SDK can raise nearly anything at a body that it does not expect.
            raise ModelError("model_invalid", repr(error), maybe_billed=True) from error
        detail = f"No answer in {self._settings.model_deadline:g} s."
        raise ModelError("model_timeout", detail, maybe_billed=True)


def _jitter() -> float:
    return 0.75 + random.random() / 2
