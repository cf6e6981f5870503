"""What an agent gets from a coach whose model fails: `python -m loadtest.figures.failing_model`.

Each recorded run's first steps are reported at a steady pace by an agent that never waits, on the
default settings. A reminder counts if its text is one that the same run got under `rules` alone.
"""

import asyncio
import math
import tempfile
from collections import Counter
from pathlib import Path

import anyio

from loadtest.rig import MODEL
from memcoach.client.coach import Coach, connect
from memcoach.testing import ScriptedModel
from memcoach.trajectories.run import Run
from tests.rig import data
from tests.rig.environment import isolate
from tests.rig.model_server import ModelServer, hang
from tests.rig.servers import Deployment, Lab

STEPS, SECONDS_A_STEP = 60, 2.0
SETS = ("paper", "mini-swe-agent")

Reminders = Counter[tuple[str, str]]


async def run_agents(
    coach: Coach, runs: dict[str, Run], policy: str, pace: float = SECONDS_A_STEP
) -> Reminders:
    got: Reminders = Counter()

    async def agent(label: str, delay: float) -> None:
        await anyio.sleep(delay)
        async with coach._open(f"{policy}/{label}", data.start_of(runs[label], policy)) as session:
            for step in runs[label].steps[:STEPS]:
                await anyio.sleep(pace)
                await session._report(step)
                if reminder := await session.reminder():
                    got[label, reminder.text] += 1

    stagger = pace / len(runs)
    await asyncio.gather(*(agent(label, n * stagger) for n, label in enumerate(runs)))
    return got


async def hanging(runs: dict[str, Run], url: str | None) -> None:
    model = None if url else ScriptedModel(latency=math.inf)
    async with connect(url, model=model) as coach:
        alone, stood_in = await asyncio.gather(
            run_agents(coach, runs, "rules"), run_agents(coach, runs, "fleet")
        )
    print(
        f"It hangs, {'on the bus' if url else 'embedded'}: {(alone & stood_in).total()} of the"
        f" {alone.total()} reminders of `rules` arrive, in {len(runs)} runs."
    )


async def erroring(runs: dict[str, Run]) -> None:
    model = ScriptedModel(lambda _: RuntimeError("It is down."))
    async with connect(model=model) as coach:
        await run_agents(coach, runs, "fleet")
    steps = sum(len(run.steps[:STEPS]) for run in runs.values())
    print(f"It always errors: {len(model.requests)} calls in {steps} steps; runs: {len(runs)}.")


async def main(url: str) -> None:
    runs = {label: run for name in SETS for label, run in data.load(name).items()}
    # Only runs in which the rules remind can show a loss, and the rest would just load the machine.
    async with connect() as coach:
        runs = {label: runs[label] for label, _ in await run_agents(coach, runs, "rules", pace=0)}
    longest = max(runs, key=lambda label: len(runs[label].steps))
    await asyncio.gather(
        hanging(runs, None), hanging(runs, url), erroring({longest: runs[longest]}), erroring(runs)
    )


if __name__ == "__main__":
    isolate()
    with (
        tempfile.TemporaryDirectory() as folder,
        Lab(Path(folder)) as lab,
        ModelServer(hang, keep=False) as server,
    ):
        deployment = Deployment(lab, MEMCOACH_MODEL=MODEL, **server.variables)
        deployment.add_workers(2)
        anyio.run(main, deployment.url)
