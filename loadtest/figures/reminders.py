"""How often `rules` reminds, and a sample to label: `python -m loadtest.figures.reminders`."""

import random
from collections import Counter

import anyio

from memcoach.client.coach import open_coach
from memcoach.client.feed import Answered, feed
from memcoach.settings import Settings
from tests.rig import data
from tests.rig.environment import isolate

SEED, SAMPLE = 1, 40


async def reminders(name: str) -> tuple[int, list[tuple[str, Answered]]]:
    """The number of steps in the set, and each reminder with its run."""
    runs, found = data.load(name), []
    async with open_coach(Settings(), "default", remote=False) as coach:
        for label, run in runs.items():
            answers: list[Answered] = []
            await feed(
                coach, label, data.start_of(run, "rules"), run.steps, None, 30, answers.append
            )
            found += [(label, answer) for answer in answers if answer.reminder]
    return sum(len(run.steps) for run in runs.values()), found


def most_of_one_thing(found: list[tuple[str, Answered]]) -> int:
    """The most reminders in one run that quote the same evidence."""
    quotes = Counter((run, a.reminder.evidence[0].quote) for run, a in found if a.reminder)
    return max(quotes.values(), default=0)


async def main() -> None:
    everything = []
    for name in data.SETS:
        steps, found = await reminders(name)
        everything += found
        print(
            f"{name}: {len(found)} reminders on {steps} steps ({len(found) / steps:.1%}),"
            f" of one thing at most {most_of_one_thing(found)} times a run"
        )
    for run, answer in random.Random(SEED).sample(everything, min(SAMPLE, len(everything))):
        print(f"{run}\t{answer.number}\t{answer.reminder and answer.reminder.text}")


if __name__ == "__main__":
    isolate()
    anyio.run(main)
