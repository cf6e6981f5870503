"""Scores an arm by the marks that hosts and operators gave to a live coach's words."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from memcoach.research.evaluation.cases import Case
from memcoach.research.evaluation.replays import Message, Replay
from memcoach.research.evaluation.statistics import Share, share
from memcoach.trajectories.run import MarkedAdvice


class Repeated(Struct):
    """Of the moments with each mark, those at which the arm spoke too, in whatever words."""

    useful: Share
    wrong: Share


def repeated(cases: Sequence[Case], replays: Sequence[Replay], within: int) -> Repeated | None:
    counts = Counter(
        (marked.mark, any(_repeats(said, marked, within) for said in replay.messages))
        for case, replay in zip(cases, replays, strict=True)
        for marked in case.run.marks
    )
    useful, wrong = (
        share(counts[mark, True], counts[mark, True] + counts[mark, False])
        for mark in ("useful", "wrong")
    )
    return Repeated(useful, wrong) if counts else None


def _repeats(said: Message, marked: MarkedAdvice, within: int) -> bool:
    """A live review may have covered several steps, so a reminder may come a little earlier."""
    if said.stand_in or said.kind != marked.kind:
        return False
    return 0 <= marked.after + 1 - said.before < (within if said.kind == "reminder" else 1)
