"""When `check` warns on recorded runs, and how fast: `python -m loadtest.figures.warnings`."""

import json
import statistics
import time
from typing import NamedTuple

import anyio

from memcoach.client.coach import open_coach
from memcoach.core.calls import shell
from memcoach.settings import Settings
from tests.rig import data
from tests.rig.environment import isolate


class Checked(NamedTuple):
    """`rerun` means that the same call failed the last time that it ran."""

    rerun: bool
    failed: bool
    warned: bool
    nanos: int
    # Encoding the same arguments with the standard library, as a yardstick for the machine.
    yardstick_nanos: int


async def check_all(name: str, *, airline_tools: bool = False) -> list[Checked]:
    found = []
    async with open_coach(Settings(), "default", remote=False) as coach:
        for label, run in data.load(name).items():
            last_failed: dict[str, bool] = {}
            start = data.start_of(run, "rules", airline_tools=airline_tools)
            async with coach._open(label, start) as session:
                for step in run.steps:
                    await session.reminder(wait=30)
                    for call in step.calls:
                        shell.parse.cache_clear()
                        began = time.perf_counter_ns()
                        warning = session.check(call.tool, call.arguments)
                        checked = time.perf_counter_ns()
                        key = json.dumps([call.tool, call.arguments], sort_keys=True)
                        times = checked - began, time.perf_counter_ns() - checked
                        found.append(
                            Checked(
                                last_failed.get(key, False),
                                bool(call.failed),
                                bool(warning),
                                *times,
                            )
                        )
                        # A command that was killed for its time has no return code to go by.
                        last_failed[key] = bool(call.failed) and not str(call.result).endswith(
                            "timed out"
                        )
                    await session._report(step)
    return found


async def main() -> None:
    for name, declared in (
        ("tau-airline", True),
        ("tau-airline", False),
        ("mini-swe-agent", False),
    ):
        calls = await check_all(name, airline_tools=declared)
        print(f"{name}, writes {'declared' if declared else 'inferred'}, {len(calls)} calls:")
        for label, group in (
            ("reruns that failed again", [c for c in calls if c.rerun and c.failed]),
            ("reruns that succeeded", [c for c in calls if c.rerun and not c.failed]),
            ("other calls", [c for c in calls if not c.rerun]),
        ):
            print(f"  warned of {sum(c.warned for c in group)} of {len(group)} {label}")
        median = statistics.median(c.nanos for c in calls)
        ratio = median / statistics.median(c.yardstick_nanos for c in calls)
        print(f"  median {median / 1000:.0f} µs, {ratio:.1f} times json.dumps of the same call")


if __name__ == "__main__":
    isolate()
    anyio.run(main)
