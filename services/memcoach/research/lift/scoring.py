"""What scale an experiment's scores are on, and which of them stray from it."""

from collections.abc import Iterable, Sequence

import numpy as np

from memcoach.research.lift import intervals
from memcoach.research.lift.tally import Outcome

# How far beyond the usual scores one strays, in widths of their range. Scores from 0 to 1 are
# taken to end there. Others may have a long tail.
_REACH_OF_SHARES, _REACH = 1, 5


class Scoring:
    """A stray score would stretch the scale and drown the rest, so it counts as the nearer end."""

    def __init__(self, scores: Sequence[float]) -> None:
        tenth = len(scores) // 10
        low, high = usual = intervals.scale_of(sorted(scores)[tenth : len(scores) - tenth])
        reach = (high - low) * (_REACH_OF_SHARES if usual == (0, 1) else _REACH)
        kept = [score for score in scores if low - reach < score < high + reach]
        self.worst, self.best = self.scale = intervals.scale_of(kept)
        self.binary = intervals.is_binary(kept)

    def strays(self, scores: Iterable[float]) -> list[float]:
        return sorted(score for score in scores if not self.worst <= score <= self.best)

    def counted(
        self, outcomes: Iterable[Outcome], missing: float, running: float | None = None
    ) -> list[float]:
        """A score for each session. `missing` and `running` are supposed for those with none."""
        unfinished = missing if running is None else running
        scores = [
            (unfinished if each.running else missing) if each.score is None else each.score
            for each in outcomes
        ]
        clipped: list[float] = np.clip(scores, *self.scale).tolist()
        return clipped
