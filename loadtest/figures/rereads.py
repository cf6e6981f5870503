"""Takes questions for a search from recorded runs, with no labels and no model.

Where a step's results repeat those of just one earlier step, the agent has read something for the
second time. Its words at that step are the query, and the earlier step is the answer.
"""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcoach.wire.messages import Step
from tests.rig.data import load

_SEED, REPORTED_RUNS = 17, 20
# A reading has this many lines of this length, and repeats one that had this share of them.
_LINES, _LINE_CHARS, _SHARE = 3, 20, 0.8
_LINE_NUMBER = re.compile(r"^\s*\d+[\s:-]")
_CODE = re.compile(r"```.*?```", re.S)


class Question(NamedTuple):
    step: int
    # What the agent wrote, without its command, which would often give the answer away.
    words: str
    answer: int


def sample(*, reported: bool) -> dict[str, Sequence[Step]]:
    """The runs that figures are given for, or the others, on which a search may be tuned."""
    runs = load("mini-swe-agent")
    names = random.Random(_SEED).sample(sorted(runs), len(runs))
    chosen = names[:REPORTED_RUNS] if reported else names[REPORTED_RUNS:]
    return {name: runs[name].steps for name in chosen}


def questions(steps: Sequence[Step]) -> Iterator[Question]:
    readings: dict[int, set[str]] = {}
    for number, step in enumerate(steps, 1):
        lines = _lines(step)
        earlier = [n for n, had in readings.items() if len(lines & had) >= _SHARE * len(lines)]
        words = _CODE.sub("", step.agent).strip()
        if len(lines) >= _LINES and len(earlier) == 1 and words:
            yield Question(number, words, earlier[0])
        readings[number] = lines


def _lines(step: Step) -> set[str]:
    results = "\n".join(call.result or "" for call in step.calls)
    lines = (_LINE_NUMBER.sub("", line).strip() for line in results.splitlines())
    return {line for line in lines if len(line) >= _LINE_CHARS}
