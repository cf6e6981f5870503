"""Budgets and back-off that hold across all workers."""

from memcoach.engine.models.ledger import Denial, Reservation, micros
from memcoach.server.store.scripts import Scripts
from memcoach.settings import Budget, Settings
from memcoach.wire.subjects import Address, token


def session_spend_key(address: Address) -> str:
    return f"{_prefix(address)}session:{address.session}"


class RedisLedger:
    def __init__(self, scripts: Scripts, settings: Settings) -> None:
        self._scripts = scripts
        self._idle = round(settings.idle_expiry * 1000)

    async def reserve(self, reservation: Reservation, budget: Budget) -> Denial | None:
        money = (budget.session_budget, budget.tenant_budget)
        denial = await self._scripts.run(
            "reserve",
            _keys(reservation),
            reservation.id,
            reservation.amount,
            round(reservation.seconds * 1000),
            self._idle,
            *(-1 if dollars is None else micros(dollars) for dollars in money),
            budget.tenant_calls or -1,
        )
        return denial.decode() or None

    async def settle(self, reservation: Reservation, spent: int) -> None:
        correction = spent - reservation.amount
        await self._scripts.run("settle", _keys(reservation), reservation.id, correction)

    async def pause(self, model: str, seconds: float) -> None:
        await self._scripts.run("pause", [_pause_key(model)], round(seconds * 1000))

    async def paused_for(self, model: str) -> float:
        return float(await self._scripts.run("pause", [_pause_key(model)], 0)) / 1000


def _prefix(address: Address) -> str:
    # One hash tag for a tenant, so that one script can check all of its budgets.
    return f"memcoach:{{t:{address.tenant}}}:"


def _keys(reservation: Reservation) -> list[str]:
    prefix = _prefix(reservation.address)
    return [
        f"{prefix}calls",
        f"{prefix}day:{reservation.day}",
        session_spend_key(reservation.address),
    ]


def _pause_key(model: str) -> str:
    return f"memcoach:pause:{token(model)}"
