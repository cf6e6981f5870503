"""Budgets and back-off. Workers share theirs through Redis; an embedded coach keeps its own."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

from memcoach.settings import Budget
from memcoach.wire.subjects import Address

Denial = Literal["session_budget", "tenant_budget", "tenant_calls"]


class Reservation(NamedTuple):
    """The most that one attempt can cost, in millionths of a dollar.

    The whole amount counts as spent until `settle` replaces it with the real cost.
    """

    id: str
    address: Address
    amount: int
    # Tenant budgets run by UTC day.
    day: int
    # After this long the call no longer counts as in flight, even if it was never settled.
    seconds: float


class Account(NamedTuple):
    """What a call's cost is booked under, besides its tenant and its model."""

    policy: str = ""
    labels: Mapping[str, str] = {}


class Charge(NamedTuple):
    """What one attempt cost, in millionths of a dollar. `tenant` is the encoded token."""

    id: str
    tenant: str
    day: int
    model: str
    account: Account
    micros: int
    priced: bool
    # Whether a reservation already counts it against the tenant's budget.
    reserved: bool


class Outage(NamedTuple):
    """Model calls that failed in a row. `wait` is what is left of the `pause`, in seconds."""

    failures: int
    reason: str
    pause: float
    wait: float


class Ledger(Protocol):
    async def reserve(self, reservation: Reservation, budget: Budget) -> Denial | None: ...

    async def settle(self, reservation: Reservation, spent: int) -> None: ...

    async def book(self, charge: Charge) -> None: ...

    async def pause(self, model: str, seconds: float) -> None:
        """Stops all who share this ledger from calling the model for `seconds`."""

    async def paused_for(self, model: str) -> float: ...

    async def outage(self, name: str) -> Outage | None: ...

    async def note_failure(self, name: str, reason: str, first_pause: float) -> None:
        """Counts a failed call, and starts the outage's pause again."""

    async def take_trial(self, name: str, longest_pause: float) -> bool:
        """True for the first to ask after a pause. That starts one twice as long."""

    async def end_outage(self, name: str) -> None: ...


def micros(dollars: float) -> int:
    return round(dollars * 1e6)


def today() -> int:
    return int(time.time() // 86_400)


class LocalLedger:
    def __init__(self) -> None:
        self._sessions: Counter[Address] = Counter()
        self._tenants: Counter[tuple[str, int]] = Counter()
        self._calls: Counter[str] = Counter()
        self._paused_until = 0.0
        # Each outage, with the time at which its pause began.
        self._outages: dict[str, tuple[Outage, float]] = {}

    async def reserve(self, reservation: Reservation, budget: Budget) -> Denial | None:
        address, amount = reservation.address, reservation.amount
        session, tenant = budget.session_budget, budget.tenant_budget
        if session is not None and self._sessions[address] + amount > micros(session):
            return "session_budget"
        if tenant is not None and self._tenants[address.tenant, reservation.day] + amount > micros(
            tenant
        ):
            return "tenant_budget"
        if budget.tenant_calls and self._calls[address.tenant] >= budget.tenant_calls:
            return "tenant_calls"
        self._count(reservation, amount, calls=1)
        return None

    async def settle(self, reservation: Reservation, spent: int) -> None:
        self._count(reservation, spent - reservation.amount, calls=-1)

    async def book(self, charge: Charge) -> None:
        if not charge.reserved:
            self._tenants[charge.tenant, charge.day] += charge.micros

    async def pause(self, model: str, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def paused_for(self, model: str) -> float:
        return max(self._paused_until - time.monotonic(), 0.0)

    async def outage(self, name: str) -> Outage | None:
        if name not in self._outages:
            return None
        outage, since = self._outages[name]
        return outage._replace(wait=max(since + outage.pause - time.monotonic(), 0.0))

    async def note_failure(self, name: str, reason: str, first_pause: float) -> None:
        old = await self.outage(name) or Outage(0, reason, first_pause, 0.0)
        self._outages[name] = (
            old._replace(failures=old.failures + 1, reason=reason),
            time.monotonic(),
        )

    async def take_trial(self, name: str, longest_pause: float) -> bool:
        if (old := await self.outage(name)) and not old.wait:
            longer = min(2 * old.pause, longest_pause)
            self._outages[name] = old._replace(pause=longer), time.monotonic()
        return not (old and old.wait)

    async def end_outage(self, name: str) -> None:
        self._outages.pop(name, None)

    def forget(self, address: Address) -> None:
        self._outages.pop(str(address), None)
        self._sessions.pop(address, None)

    def forget_calls_in_flight(self) -> None:
        self._calls.clear()

    def _count(self, reservation: Reservation, amount: int, calls: int) -> None:
        self._sessions[reservation.address] += amount
        self._tenants[reservation.address.tenant, reservation.day] += amount
        self._calls[reservation.address.tenant] += calls
