"""What `fleet` sends to the model, against the paper's code: `python -m benchmarks.cost`.

Each run goes through the embedded coach and the real SDK to the loopback server, which bills by
the documented caching rules. Every verdict is waited for, so nothing is saved by batching.
"""

import os
import re

import anyio
from rich.console import Console
from rich.table import Table

from lab import data
from lab.environment import isolate
from lab.model_server import ModelServer
from lab.stand_in import realistic_edits
from memcoach.client.coach import open_coach
from memcoach.client.feed import Answered, feed
from memcoach.settings import Settings

# Model calls and prompt characters of the paper's own code on the same runs, with an empty bank.
PAPER_CODE = {
    "paper": (382, 12_522_141),
    "tau-airline": (2_526, 32_422_359),
    "mini-swe-agent": (8_502, 197_931_567),
}


async def measure(name: str, *, shared_cache: bool) -> dict[str, float]:
    """Without `shared_cache`, each run starts cold, as if it were the only one in five minutes."""
    unseen = degraded = 0
    with ModelServer(realistic_edits) as server:
        os.environ.update(server.variables)
        settings = Settings(model="anthropic:claude-opus-5-5")
        async with open_coach(settings, "default", remote=False) as coach:
            for label, run in data.load(name).items():
                if not shared_cache:
                    server.cache.clear()
                before, answers = len(server.requests), list[Answered]()
                start = data.start_of(run, "fleet", airline_tools=name == "tau-airline")
                await feed(coach, label, start, run.steps, None, 60, answers.append)
                prompts = "".join(asked.prompt for asked in server.requests[before:])
                seen = set(map(int, re.findall(r'<step n="(\d+)">', prompts)))
                unseen += len(set(range(1, len(run.steps) + 1)) - seen)
                degraded += sum(bool(answer.verdict.degraded) for answer in answers)
    return {
        "calls": len(server.requests),
        "uncached": sum(asked.billed.total for asked in server.requests),
        "billed": sum(asked.billed.weighted for asked in server.requests),
        "output": sum(asked.output_chars for asked in server.requests),
        "unseen": unseen,
        "degraded": degraded,
    }


async def main() -> None:
    table = Table(
        "Set",
        "Calls",
        "Billed input",
        "Billed, cold",
        "Uncached input",
        "Output",
        "Unseen",
        "Degraded",
    )
    for name, (calls, chars) in PAPER_CODE.items():
        warm, cold = await measure(name, shared_cache=True), await measure(name, shared_cache=False)
        pairs = (
            (warm["calls"], calls),
            (warm["billed"], chars),
            (cold["billed"], chars),
            (warm["uncached"], chars),
        )
        ratios = (f"{ours:,.0f} ({theirs / ours:.1f}x less)" for ours, theirs in pairs)
        table.add_row(
            name, *ratios, *(f"{warm[key]:,}" for key in ("output", "unseen", "degraded"))
        )
    Console(width=170).print(table, "Input and output are in characters.")


if __name__ == "__main__":
    isolate()
    anyio.run(main)
