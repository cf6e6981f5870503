"""Estimates what a replay will cost, by running it against a model that only counts."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from memcoach.client.coach import open_coach
from memcoach.client.feed import feed
from memcoach.core.chat import Reply, Request, ToolCall, Usage
from memcoach.models.prices import Prices
from memcoach.settings import Settings
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Start
from memcoach.wire.subjects import DEFAULT_TENANT

# Code and JSON are denser than prose. The answer's length includes some thinking.
_CHARS_A_TOKEN, _OUTPUT_TOKENS = 3.5, 600


class _Counter:
    name = "estimate"

    def __init__(self) -> None:
        self.usage: list[Usage] = []
        self._cached: set[int] = set()

    async def complete(self, request: Request) -> Reply:
        prefix = hash((request.system, request.purpose))
        chars = len(request.system) + len(msgspec.json.encode(request.tools))
        read = stored = 0
        for block in request.blocks:
            prefix, chars = hash((prefix, block.text)), chars + len(block.text)
            read = chars if prefix in self._cached else read
            if block.cache:
                self._cached.add(prefix)
                stored = chars
        shares = (chars - max(read, stored), read, max(stored - read, 0))
        fresh, hit, written = (round(share / _CHARS_A_TOKEN) for share in shares)
        self.usage.append(Usage(fresh, _OUTPUT_TOKENS, hit, written))
        return Reply((ToolCall("stay_silent", {}),), (self.usage[-1],))

    async def aclose(self) -> None:
        pass


async def estimate(settings: Settings, prices: Prices, runs: Sequence[tuple[Start, Run]]) -> str:
    counter = _Counter()
    unlimited = replace(settings, session_budget=None, tenant_budget=None, tenants={})
    async with open_coach(unlimited, DEFAULT_TENANT, remote=False, model=counter) as coach:
        for index, (start, run) in enumerate(runs):
            await feed(coach, str(index), start, run.steps, None, 60, lambda _: None)
    tokens = sum(used.input + used.cache_read + used.cache_write for used in counter.usage)
    cost = sum(map(prices.cost, counter.usage))
    money = f"${cost:,.2f}" if prices.known else "no known price"
    return (
        f"Estimate for {settings.model}: {len(counter.usage):,} model calls, {tokens:,} input"
        f" tokens, {money}. It assumes an empty bank and {_OUTPUT_TOKENS} output tokens a call."
    )
