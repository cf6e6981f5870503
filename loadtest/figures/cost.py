"""What each policy sends to the model, against the paper's code: `python -m loadtest.figures.cost`.

Under `fleet`, each run goes through the real SDK to the loopback server, which bills by the
documented caching rules. The other policies cache nothing, so their requests are only counted.
Every verdict is waited for, so nothing is saved by batching.
"""

import os
import re

import anyio
import msgspec
from rich.console import Console
from rich.table import Table

from memcoach.client.coach import open_coach
from memcoach.client.feed import Answered, feed
from memcoach.core.chat import Request
from memcoach.core.policies import BUILT_IN
from memcoach.core.policies.fleet import FLEET
from memcoach.engine.models.scripted import Answer, ScriptedModel
from memcoach.settings import Settings
from tests.rig import data
from tests.rig.environment import isolate
from tests.rig.model_server import ModelServer
from tests.rig.stand_in import realistic_edits

# Model calls and prompt characters of the paper's own code on the same runs, with an empty bank.
PAPER_CODE = {
    "paper": (382, 12_522_141),
    "tau-airline": (2_526, 32_422_359),
    "mini-swe-agent": (8_502, 197_931_567),
}


async def measure(name: str, *, shared_cache: bool, vets: bool) -> dict[str, float]:
    """Without `shared_cache`, each run starts cold, as if it were the only one in five minutes."""
    unseen = degraded = steps = 0
    with ModelServer(realistic_edits) as server:
        os.environ.update(server.variables)
        policy = FLEET if vets else msgspec.structs.replace(FLEET, most_vets=0)
        settings = Settings(model="anthropic:claude-opus-5-5", policies={"fleet": policy})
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
                steps += sum(step.acted for step in run.steps)
                degraded += sum(bool(answer.verdict.degraded) for answer in answers)
    return {
        "calls": len(server.requests),
        "uncached": sum(asked.billed.total for asked in server.requests),
        "billed": sum(asked.billed.weighted for asked in server.requests),
        "output": sum(asked.output_chars for asked in server.requests),
        "waits": sum("<proposed>" in asked.prompt for asked in server.requests) / steps,
        "unseen": unseen,
        "degraded": degraded,
    }


def _keep_a_bank(request: Request) -> Answer:
    """Six entries of 1,200 characters: about the mean bank of the recorded Opus coach."""
    if request.purpose == "decide":
        return [("remind", {"text": "The task's requirements still hold."})]
    empty = "<bank>The bank is empty.</bank>" in request.prompt
    return [("memory_save_knowledge", {"content": "fact. " * 200})] * (6 if empty else 0)


async def count(name: str, policy: str) -> tuple[int, int]:
    """Calls, and the characters of their system prompts, tools and messages."""
    model, calls, chars = ScriptedModel(_keep_a_bank), 0, 0
    async with open_coach(Settings(), "default", remote=False, model=model) as coach:
        for label, run in data.load(name).items():
            start = data.start_of(run, policy, airline_tools=name == "tau-airline")
            await feed(coach, label, start, run.steps, None, 60, lambda _: None)
            calls += len(model.requests)
            chars += sum(
                len(sent.system) + len(msgspec.json.encode(sent.tools)) + len(sent.prompt)
                for sent in model.requests
            )
            model.requests.clear()
    return calls, chars


async def uncached_policies() -> Table:
    table = Table(
        "Policy", *(f"{name} {unit}" for name in data.SETS for unit in ("calls", "input"))
    )
    for name in (name for name, policy in BUILT_IN.items() if not policy.retrieves):
        if name != "fleet":
            counts = [await count(runs, name) for runs in data.SETS]
            table.add_row(name, *(f"{number:,}" for pair in counts for number in pair))
    return table


async def fleet(*, vets: bool) -> Table:
    table = Table(
        "Set",
        "Calls",
        "Billed input",
        "Billed, cold",
        "Uncached input",
        "Output",
        "Unseen",
        "Degraded",
        "Steps that wait",
        title=f"fleet, in sessions that {'vet' if vets else 'never vet'}",
    )
    for name, (calls, chars) in PAPER_CODE.items():
        warm, cold = [await measure(name, shared_cache=it, vets=vets) for it in (True, False)]
        pairs = (
            (warm["calls"], calls),
            (warm["billed"], chars),
            (cold["billed"], chars),
            (warm["uncached"], chars),
        )
        ratios = (f"{ours:,.0f} ({theirs / ours:.1f}x less)" for ours, theirs in pairs)
        counts = (f"{warm[key]:,}" for key in ("output", "unseen", "degraded"))
        table.add_row(name, *ratios, *counts, f"{warm['waits']:.1%}")
    return table


async def main() -> None:
    tables = await fleet(vets=True), await fleet(vets=False), await uncached_policies()
    Console(width=190).print(*tables, "Input and output are in characters.")


if __name__ == "__main__":
    isolate()
    anyio.run(main)
