"""Shares a worker between tenants. The rules never yield, so a flood's reviews, started at once,
would hold up each of a quiet tenant's round trips for as long as they all take."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field

from anyio.abc import TaskGroup

from memcoach.server.store.sessions import Claim
from memcoach.wire.subjects import Address

# A tenant's reviews start so many messages at a time, with a pause for I/O in between.
_TURN_MESSAGES, _PAUSE = 16, 0.001
# Reading a task costs about as much as this many steps.
_START_COST = 7
_MOST_CATCHING_UP = 4


@dataclass
class Turns:
    review: Callable[[Claim], Coroutine[None, None, None]]
    catch_up: Callable[[Address], Coroutine[None, None, None]]
    # Called when a tenant may no longer be busy.
    on_free: Callable[[], None]
    _waiting: set[str] = field(default_factory=set)
    _catching_up: Counter[str] = field(default_factory=Counter)

    @property
    def busy(self) -> set[str]:
        """The tenants that have enough work here for now."""
        return self._waiting | {t for t, n in self._catching_up.items() if n >= _MOST_CATCHING_UP}

    def start(self, tasks: TaskGroup, claims: Iterable[Claim], behind: Iterable[Address]) -> None:
        later: defaultdict[str, list[Claim]] = defaultdict(list)
        messages: defaultdict[str, int] = defaultdict(int)
        for claim in claims:
            tenant = claim.address.tenant
            if messages[tenant] < _TURN_MESSAGES:
                messages[tenant] += len(claim.entries) + _START_COST * (claim.mark == 0)
                tasks.start_soon(self.review, claim)
            else:
                later[tenant].append(claim)
        for tenant, rest in later.items():
            self._waiting.add(tenant)
            tasks.start_soon(self._start_later, tasks, tenant, rest)
        for address in behind:
            self._catching_up[address.tenant] += 1
            tasks.start_soon(self._catch_up, address)

    async def _start_later(self, tasks: TaskGroup, tenant: str, claims: list[Claim]) -> None:
        await asyncio.sleep(_PAUSE)
        self._waiting.discard(tenant)
        self.start(tasks, claims, ())
        if tenant not in self._waiting:
            self.on_free()

    async def _catch_up(self, address: Address) -> None:
        try:
            await self.catch_up(address)
        finally:
            self._catching_up -= Counter([address.tenant])
            self.on_free()
