"""Shares a worker between tenants. The rules never yield, so a flood's reviews, started at once,
would hold up each of a quiet tenant's round trips for as long as they all take."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable

import anyio.abc

from memcoach.server.store.sessions import Claim
from memcoach.wire.subjects import Address

# A tenant's reviews start so many messages at a time, with a pause for I/O in between.
_TURN_MESSAGES, _PAUSE = 16, 0.001
# Reading a task costs about as much as this many steps.
_START_COST = 7
_MOST_CATCHING_UP = 4


class Turns:
    def __init__(self, on_free: Callable[[], None]) -> None:
        self._on_free = on_free
        self._waiting: set[str] = set()
        self._catching_up: Counter[str] = Counter()

    @property
    def busy(self) -> set[str]:
        """The tenants that have enough work here for now."""
        return self._waiting | {t for t, n in self._catching_up.items() if n >= _MOST_CATCHING_UP}

    def start_reviews(
        self, tasks: anyio.abc.TaskGroup, claims: Iterable[Claim], start: Callable[[Claim], None]
    ) -> None:
        later: defaultdict[str, list[Claim]] = defaultdict(list)
        messages: defaultdict[str, int] = defaultdict(int)
        for claim in claims:
            tenant = claim.address.tenant
            if messages[tenant] < _TURN_MESSAGES:
                messages[tenant] += len(claim.entries) + _START_COST * (claim.mark == 0)
                start(claim)
            else:
                later[tenant].append(claim)
        for tenant, rest in later.items():
            self._waiting.add(tenant)
            tasks.start_soon(self._start_later, tasks, tenant, rest, start)

    async def _start_later(
        self,
        tasks: anyio.abc.TaskGroup,
        tenant: str,
        claims: list[Claim],
        start: Callable[[Claim], None],
    ) -> None:
        await asyncio.sleep(_PAUSE)
        self._waiting.discard(tenant)
        self.start_reviews(tasks, claims, start)
        if tenant not in self._waiting:
            self._on_free()

    def start_catching_up(
        self,
        tasks: anyio.abc.TaskGroup,
        address: Address,
        catch_up: Callable[[Address], Awaitable[None]],
    ) -> None:
        async def run() -> None:
            try:
                await catch_up(address)
            finally:
                self._catching_up -= Counter([address.tenant])
                self._on_free()

        self._catching_up[address.tenant] += 1
        tasks.start_soon(run)
