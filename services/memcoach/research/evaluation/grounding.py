"""Whether the names and numbers in a reminder had come up in the run. It works on any text."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from memcoach.trajectories.run import Run
from memcoach.wire.messages import Step
from memcoach.wire.text import as_text

# Not counted: references to steps and entries, and abbreviations that look like file names.
_IGNORED = re.compile(r"\bsteps? \d+(?:(?:, | and | to |[-–])\d+)*|\b[kp]\d+\b|\be\.g\b|\bi\.e\b")  # noqa: RUF001
_TOKEN = re.compile(r"/?\w+(?:[./-]\w+)*")
_SPECIFIC = re.compile(r"[\d_.]|^/|/.*/")
_SHORTEST = 3
# A line break in JSON text, or a colour code, would join its letter to the next word.
_ESCAPE = re.compile(r"\\[nrt]|\x1b\[[\d;]*m")
_LETTERS_OR_DIGITS = re.compile(r"[^\W\d_]+|\d+")


def specifics(text: str) -> set[str]:
    """Paths, file names, identifiers and numbers: what can be looked up, and so can be invented."""
    tokens = _TOKEN.findall(_IGNORED.sub(" ", _plain(text)))
    return {token for token in tokens if len(token) >= _SHORTEST and _SPECIFIC.search(token)}


def grounded(run: Run, reminders: Iterable[tuple[int, str]]) -> list[bool]:
    """For each specific of each reminder, whether the run held it by the step that is given."""
    named = [(step, token) for step, text in reminders for token in specifics(text)]
    if not named:
        return []
    opening = (run.task, run.instructions, *(f"{t.name} {t.description}" for t in run.tools))
    texts = [
        _with_word_edges("\n".join(parts)) + "\n" for parts in (opening, *map(_texts, run.steps))
    ]
    whole, ends = "".join(texts), list(accumulate(map(len, texts)))
    first = {token: whole.find(_with_word_edges(token)) for token in {token for _, token in named}}
    return [first[token] >= 0 and bisect_right(ends, first[token]) <= step for step, token in named]


def _plain(text: str) -> str:
    return _ESCAPE.sub(" ", text).casefold()


def _with_word_edges(text: str) -> str:
    """Marks the edges of each run of letters or digits, so that a search finds 404 in `404s` but
    not in `14045`, nor `a.py` in `data.py`."""
    return _LETTERS_OR_DIGITS.sub("\0\\g<0>\0", _plain(text))


def _texts(step: Step) -> list[str]:
    calls = (f"{call.tool} {as_text(call.arguments)} {call.result or ''}" for call in step.calls)
    return [step.agent, *calls, step.observation, step.user]
