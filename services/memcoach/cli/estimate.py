"""Estimates what a replay will cost, by running it against a model that only counts."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from memcoach.client.coach import open_coach
from memcoach.client.feed import feed
from memcoach.core.chat import Reply, Request, ToolCall, Usage
from memcoach.engine.models import split_name
from memcoach.engine.models.prices import Prices
from memcoach.settings import Settings
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Start
from memcoach.wire.numbers import money
from memcoach.wire.subjects import DEFAULT_TENANT

# Code and JSON are denser than prose. The answer's length includes some thinking.
_CHARS_A_TOKEN, _OUTPUT_TOKENS = 3.5, 600


class Estimate(NamedTuple):
    calls: int
    tokens: int
    output_a_call: int
    cost: float | None
    # The most that one call holds of a budget while it runs.
    reservation: float
    vets: int
    warning: str | None

    def __str__(self) -> str:
        cost = "cost unknown" if self.cost is None else money(self.cost)
        vets = f" ({self.vets:,} for vets)" if self.vets else ""
        return (
            f"{self.calls:,} model calls{vets}, {self.tokens:,} input tokens, {cost}. It assumes"
            f" an empty bank and {self.output_a_call} output tokens a call."
            f" {self.warning or ''}"
        ).rstrip()


class _CountingModel:
    name = "estimate"

    def __init__(self, prices: Prices, output: int) -> None:
        self._prices, self._output = prices, output
        self.reservation, self.vets = 0.0, 0
        self.usage: list[Usage] = []
        self._cached: set[int] = set()

    async def complete(self, request: Request) -> Reply:
        self.vets += request.purpose == "vet"
        tools = msgspec.json.encode(request.tools)
        prefix, chars = hash((tools, request.system)), len(tools) + len(request.system)
        read = stored = 0
        for block in request.blocks:
            prefix, chars = hash((prefix, block.text)), chars + len(block.text)
            read = chars if prefix in self._cached else read
            if block.cache:
                self._cached.add(prefix)
                stored = chars
        shares = (chars - max(read, stored), read, max(stored - read, 0))
        fresh, hit, written = (round(share / _CHARS_A_TOKEN) for share in shares)
        self.usage.append(Usage(fresh, self._output, hit, written))
        self.reservation = max(self.reservation, self._prices.worst_case(request))
        silent = any(tool.name == "stay_silent" for tool in request.tools)
        call = ToolCall("stay_silent", {}) if silent else ToolCall("remind", {"text": "Go on."})
        return Reply((call,), (self.usage[-1],))

    async def aclose(self) -> None:
        pass


async def forecast(
    settings: Settings, runs: Sequence[tuple[Start, Run]], *, max_cost: float | None
) -> Estimate:
    """Estimates a replay on `settings.model`. With a `max_cost`, it must have a price."""
    model = settings.model or ""
    split_name(model)
    prices = Prices(model, settings)
    if max_cost is not None:
        prices.require("--max-cost")
    output = min(_OUTPUT_TOKENS, settings.max_tokens)
    counter = _CountingModel(prices, output)
    unlimited = replace(settings, session_budget=None, tenant_budget=None, tenants={})
    async with open_coach(unlimited, DEFAULT_TENANT, remote=False, model=counter) as coach:
        for index, (start, run) in enumerate(runs):
            await feed(coach, str(index), start, run.steps, None, 60, lambda _: None)
    return Estimate(
        len(counter.usage),
        sum(used.input + used.cache_read + used.cache_write for used in counter.usage),
        output,
        sum(map(prices.cost, counter.usage)) if prices.known else None,
        counter.reservation,
        counter.vets,
        prices.too_small(max_cost) if max_cost else None,
    )
