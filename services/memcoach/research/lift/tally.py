"""Sorts an experiment's sessions by arm and by how they ended, keeping little of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from memcoach.research.lift.report import LARGEST_SCORE
from memcoach.research.lift.result import Result


@dataclass
class Tally:
    scores: list[float] = field(default_factory=list)
    unscored: int = 0
    abandoned: int = 0
    running: int = 0
    # Of the sessions that ended.
    steps: int = 0
    reminders: int = 0
    # Of every session, and of their children.
    cost: float = 0.0
    priced: bool = True
    model_calls: int = 0

    def add(self, result: Result, *, active_since: float) -> None:
        self.cost += result.cost
        self.priced &= result.priced
        self.model_calls += result.model_calls
        if result.child:
            return
        if not result.finished and result.updated_at > active_since:
            self.running += 1
            return
        self.steps += result.steps
        self.reminders += result.reminders
        if not result.finished:
            self.abandoned += 1
        elif result.score is not None and abs(result.score) <= LARGEST_SCORE:
            self.scores.append(result.score)
        else:
            self.unscored += 1

    @property
    def ended(self) -> int:
        return len(self.scores) + self.unscored + self.abandoned

    @property
    def sessions(self) -> int:
        return self.ended + self.running

    def counted(self, failure: float, running: float | None = None) -> list[float]:
        """A score for each session that ended. One with no score gets `failure`, as leaving it out
        would flatter its arm.

        `running` is a score to suppose for each session that has not.
        """
        supposed = [] if running is None else [running] * self.running
        return self.scores + [failure] * (self.unscored + self.abandoned) + supposed


class Tallies:
    """Each arm's tally, for live sessions and for those in shadow.

    `arms` are those of the settings, the control first, so that an empty one is listed too.
    """

    def __init__(self, *, active_since: float, arms: Sequence[str] = ()) -> None:
        self._active_since, self._control_since = active_since, 0.0
        self.control = next(iter(arms), None)
        self.by_shadow: dict[bool, dict[str, Tally]] = defaultdict(
            lambda: defaultdict(Tally, {arm: Tally() for arm in arms})
        )

    def add(self, result: Result) -> None:
        self.by_shadow[result.shadow][result.arm].add(result, active_since=self._active_since)
        # If the control was changed during the experiment, the latest one counts.
        if result.control and result.started_at >= self._control_since:
            self.control, self._control_since = result.arm, result.started_at
