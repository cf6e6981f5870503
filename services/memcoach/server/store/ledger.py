"""Budgets and back-off that hold across all workers."""

import hashlib

from memcoach.engine.models.ledger import Charge, Denial, Outage, Reservation, micros
from memcoach.server.store import spend
from memcoach.server.store.sessions import Store
from memcoach.settings import Budget
from memcoach.wire.subjects import Address, token


def session_spend_key(address: Address) -> str:
    return f"{_prefix(address)}session:{address.session}"


class RedisLedger:
    def __init__(self, store: Store) -> None:
        self._store, self._scripts = store, store.scripts

    async def reserve(self, reservation: Reservation, budget: Budget) -> Denial | None:
        money = (budget.session_budget, budget.tenant_budget)
        denial = await self._scripts.run(
            "reserve",
            _keys(reservation),
            reservation.id,
            reservation.amount,
            round(reservation.seconds * 1000),
            round(self._store.settings.of(reservation.address.tenant_name).idle_expiry * 1000),
            *(-1 if dollars is None else micros(dollars) for dollars in money),
            budget.tenant_calls or -1,
        )
        return denial.decode() or None

    async def settle(self, reservation: Reservation, spent: int) -> None:
        correction = spent - reservation.amount
        await self._scripts.run("settle", _keys(reservation), reservation.id, correction)

    async def book(self, charge: Charge) -> None:
        await spend.book(self._store, charge)

    async def pause(self, model: str, seconds: float) -> None:
        await self._scripts.run("pause", [_pause_key(model)], round(seconds * 1000))

    async def paused_for(self, model: str) -> float:
        return float(await self._scripts.run("pause", [_pause_key(model)], 0)) / 1000

    async def outage(self, name: str) -> Outage | None:
        if not (found := await self._scripts.run("outage", [_outage_key(name)], "read")):
            return None
        failures, reason, pause, wait = found
        return Outage(failures, reason.decode(), pause / 1000, wait / 1000)

    async def note_failure(self, name: str, reason: str, first_pause: float) -> None:
        pause = round(first_pause * 1000)
        await self._scripts.run("outage", [_outage_key(name)], "fail", reason, pause)

    async def take_trial(self, name: str, longest_pause: float) -> bool:
        longest = round(longest_pause * 1000)
        return bool(await self._scripts.run("outage", [_outage_key(name)], "try", longest))

    async def end_outage(self, name: str) -> None:
        await self._scripts.run("outage", [_outage_key(name)], "end")


def _prefix(address: Address) -> str:
    # One hash tag for a tenant, so that one script can check all of its budgets.
    return f"memcoach:{{t:{address.tenant}}}:"


def _keys(reservation: Reservation) -> list[str]:
    return [
        f"{_prefix(reservation.address)}calls",
        spend.budget_key(reservation.address.tenant, reservation.day),
        session_spend_key(reservation.address),
    ]


def _outage_key(name: str) -> str:
    # The name may be a session's, and must not be left behind when that is erased.
    return f"memcoach:outage:{hashlib.blake2s(name.encode(), digest_size=10).hexdigest()}"


def _pause_key(model: str) -> str:
    return f"memcoach:pause:{token(model)}"
