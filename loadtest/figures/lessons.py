"""What lessons tell later runs, by the rules alone: `python -m loadtest.figures.lessons`.

Each repository is a scope. The rules were written with only the `DEVELOPED_ON` repositories in
view. What a run met is found by the patterns here, which share no code with the rules.
"""

import random
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

import anyio
from msgspec.structs import replace

from memcoach.client.coach import Coach, open_coach
from memcoach.client.feed import Answered, feed
from memcoach.settings import Settings
from memcoach.trajectories.run import Run
from tests.rig import data
from tests.rig.environment import isolate

DEVELOPED_ON = ("astropy", "django", "matplotlib")

_MISSING = re.compile(
    r"No module named '?([\w.]+)'?\r?$|([\w.+-]+): command not found"
    r"|sh: \d+: ([\w.+-]+): not found",
    re.M,
)


@dataclass
class Heard:
    """One run. `met` has each missing name, and whether it had been told by its first meeting."""

    met: dict[str, bool] = field(default_factory=dict)
    said: str = ""
    worked: int = 0
    held: int = 0

    def note(self, answered: Answered) -> None:
        self.said += "".join(answered.warnings)
        for call in answered.step.calls if answered.step else ():
            self.worked += call.failed is False
            self.held += call.failed is False and bool(answered.warnings)
            for found in _MISSING.finditer(call.result or ""):
                name = next(filter(None, found.groups()))
                self.met.setdefault(name, f"`{name}` was not found" in self.said)
        self.said += answered.reminder.text if answered.reminder else ""


def repository(label: str) -> str:
    return label.partition("__")[0]


def orders(labels: list[str]) -> Iterator[tuple[str, list[str]]]:
    yield "by name", sorted(labels)
    yield "reversed", sorted(labels, reverse=True)
    yield "shuffled", random.Random(1).sample(sorted(labels), len(labels))


async def hear(coach: Coach, label: str, run: Run, scope: str | None) -> Heard:
    heard, start = Heard(), replace(data.start_of(run, "rules"), scope=scope)
    await feed(coach, label, start, run.steps, None, 60, heard.note)
    return heard


async def report(title: str, runs: dict[str, Run]) -> None:
    async with open_coach(Settings(), "default", remote=False) as coach:
        alone = {label: await hear(coach, label, run, None) for label, run in runs.items()}
    worked, held = (sum(getattr(h, part) for h in alone.values()) for part in ("worked", "held"))
    print(f"{title}: {len(runs)} runs. With no scope, {held} of {worked} working calls are held.")
    for order, labels in orders(list(runs)):
        async with open_coach(Settings(), "default", remote=False) as coach:
            heard = {each: await hear(coach, each, runs[each], repository(each)) for each in labels}
        known: set[tuple[str, str]] = set()
        again = []
        for label, run in heard.items():
            scope = repository(label)
            again += [(name, told) for name, told in run.met.items() if (scope, name) in known]
            known |= {(scope, name) for name in run.met}
        added = [len(heard[label].said) - len(alone[label].said) for label in labels]
        held = sum(run.held for run in heard.values())
        print(
            f"  {order}: told {sum(told for _, told in again)} of {len(again)} met again;"
            f" held {held} of {worked} ({held / worked:.2%}); characters added to a run:"
            f" mean {statistics.mean(added):.0f}, most {max(added)}"
        )
        if missed := [name for name, told in again if not told]:
            print(f"    not told: {', '.join(missed)}")


async def main() -> None:
    runs = data.load("mini-swe-agent")
    developed = {label: run for label, run in runs.items() if repository(label) in DEVELOPED_ON}
    await report("Developed on", developed)
    await report("Held out", {label: runs[label] for label in runs if label not in developed})


if __name__ == "__main__":
    isolate()
    anyio.run(main)
