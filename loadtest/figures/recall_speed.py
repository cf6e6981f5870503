"""A recall from another process on a long session: `python -m loadtest.figures.recall_speed`.

The steps are the public coding runs', end to end. Each round of them has its lines marked, so that
no passage repeats an earlier round's. Each first recall is served by a newly started worker.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import anyio
import psutil
from msgspec.structs import replace

import memcoach
from memcoach.wire.messages import Step
from tests.rig.data import load
from tests.rig.environment import isolate
from tests.rig.servers import Deployment, Lab, Worker

_SIZES, _ROUNDS, _WAIT = (2_000, 20_000), 3, 600
_FACT, _QUERY = (
    "The staging ledger listens on port 48213.",
    "which port does the staging ledger use?",
)


def _steps() -> Iterator[Step]:
    steps = [step for run in load("mini-swe-agent").values() for step in run.steps]
    for round in count():
        for step in steps:
            mark = f" r{round}\n"
            calls = (replace(c, result=(c.result or "").replace("\n", mark)) for c in step.calls)
            yield replace(step, agent=step.agent.replace("\n", mark), calls=tuple(calls))


async def _fill(url: str, size: int) -> None:
    async with memcoach.connect(url) as coach, coach.session(str(size), "Fix it.") as session:
        for number, step in enumerate(islice(_steps(), size), 1):
            await session._report(Step(observation=_FACT) if number == 30 else step)
            if number % 500 == 0 or number == size:
                await session.reminder(wait=_WAIT)


async def _measure(url: str, size: int, worker: Worker) -> tuple[float, ...]:
    process = psutil.Process(worker.pid)
    async with memcoach.connect(url) as coach, coach.session(str(size)) as session:

        async def seconds() -> float:
            began = time.perf_counter()
            found = await session.recall(_QUERY, wait=_WAIT)
            if [passage.step for passage in found[:1]] != [30]:
                raise SystemExit(f"The fact was not found: {found.skipped or found}")
            return time.perf_counter() - began

        memory, cpu = process.memory_info().rss, sum(process.cpu_times()[:2])
        first = await seconds()
        cpu, memory = sum(process.cpu_times()[:2]) - cpu, process.memory_info().rss - memory
        return first, cpu, statistics.median([await seconds() for _ in range(9)]), memory / 2**20


def main(sizes: list[int]) -> None:
    isolate()
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        deployment = Deployment(lab)
        (worker,) = deployment.add_workers()
        for size in sizes:
            anyio.run(_fill, deployment.url, size)
        print(
            "steps, first recall (s), its worker's CPU (s), later recalls (s), memory added (MiB)"
        )
        for size in sizes:
            rounds = []
            for _ in range(_ROUNDS):
                worker.restart()
                rounds.append(anyio.run(_measure, deployment.url, size, worker))
            medians = (f"{statistics.median(column):.3f}" for column in zip(*rounds, strict=True))
            print(size, *medians, f"load {os.getloadavg()[0]:.1f}", sep="\t", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:] or _SIZES])
