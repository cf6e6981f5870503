"""What `rules` says on other hosts' logs, with labels: `python -m loadtest.figures.other_hosts`."""

import csv
from collections import Counter, defaultdict
from pathlib import Path

import anyio

from loadtest.figures.formats import files
from memcoach.client.coach import open_coach
from memcoach.client.feed import Answered, feed
from memcoach.core.calls.actions import short_hash
from memcoach.settings import Settings
from memcoach.trajectories import read_runs
from tests.rig import data
from tests.rig.environment import isolate

LABELS = Path(__file__).with_name("other_hosts_labels.tsv")
# The rules were written on runs in these formats.
FAMILIAR = ("atif", "mini-swe-agent")


async def answers(file: Path) -> list[tuple[int, Answered]]:
    found = []
    async with open_coach(Settings(), "default", remote=False) as coach:
        for index, run in enumerate(read_runs(file)):
            each: list[Answered] = []
            start = data.start_of(run, "rules")
            await feed(coach, str(index), start, run.steps, None, 30, each.append)
            found += [(index, answer) for answer in each if answer.number]
    return found


async def main() -> None:
    # A label goes with a hash of the text, so that a reworded reminder is judged again.
    with LABELS.open(encoding="utf-8") as table:
        labels = {tuple(row[:4]): row[4] for row in csv.reader(table, delimiter="\t")}
    counts = defaultdict[str, Counter[str]](Counter)
    for file in (file for file in files() if file.parent.name not in FAMILIAR):
        for index, answer in await answers(file):
            counts[file.parent.name]["steps"] += 1
            messages = [("warning", text) for text in answer.warnings]
            messages += [("reminder", answer.reminder.text)] if answer.reminder else []
            for kind, text in messages:
                key = f"{file.name}/{index}", str(answer.number), kind, short_hash(text)
                label = labels.get(key, "unlabelled")
                counts[file.parent.name][f"{kind}s {label}"] += 1
                print(*key, label, text, sep="\t")
    for name, counted in [*counts.items(), ("all", sum(counts.values(), Counter[str]()))]:
        print(f"{name}:", ", ".join(f"{n} {what}" for what, n in sorted(counted.items())))


if __name__ == "__main__":
    isolate()
    anyio.run(main)
