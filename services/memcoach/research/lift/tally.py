"""Sorts an experiment's sessions by arm and by how they ended, keeping little of each."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec import Struct

from memcoach.research.lift.report import LARGEST_SCORE
from memcoach.research.lift.result import Result

# Each arm's share of new sessions, in order of name. Empty where a result does not say.
Shares = tuple[tuple[str, float], ...]


class Outcome(Struct, gc=False):
    started_at: float
    score: float | None
    running: bool


@dataclass
class Tally:
    # By the shares that each session's arm was drawn with.
    outcomes: dict[Shares, list[Outcome]] = field(default_factory=lambda: defaultdict(list))
    scores: list[float] = field(default_factory=list)
    unscored: int = 0
    abandoned: int = 0
    running: int = 0
    muted: int = 0
    # Of the sessions that ended.
    steps: int = 0
    reminders: int = 0
    # Of the sessions that counted their degraded steps, as those of release 1 did not.
    checked_steps: int = 0
    degraded: Counter[str] = field(default_factory=Counter)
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
        self.muted += result.muted
        if result.weights or result.degraded:
            self.checked_steps += result.steps
        if result.degraded:
            self.degraded.update(result.degraded)
        outcome = Outcome(result.started_at, None, running=False)
        self.outcomes[_shares(*result.weights.items())].append(outcome)
        if not result.finished and result.updated_at > active_since:
            outcome.running = True
            self.running += 1
            return
        self.steps += result.steps
        self.reminders += result.reminders
        if not result.finished:
            self.abandoned += 1
        elif result.score is not None and abs(result.score) <= LARGEST_SCORE:
            outcome.score = result.score
            self.scores.append(result.score)
        else:
            self.unscored += 1

    @property
    def ended(self) -> int:
        return len(self.scores) + self.unscored + self.abandoned

    @property
    def sessions(self) -> int:
        return self.ended + self.running


class Tallies:
    """Each arm's tally, for live sessions and for those in shadow.

    `weights` and `control` are those of the settings, if they name this experiment.
    """

    def __init__(
        self,
        *,
        active_since: float,
        weights: Mapping[str, float] | None = None,
        control: str | None = None,
    ) -> None:
        self._active_since, self._control_since = active_since, 0.0
        self.planned, self.control = _shares(*(weights or {}).items()), control
        self.by_shadow: dict[bool, dict[str, Tally]] = defaultdict(
            lambda: defaultdict(Tally, {arm: Tally() for arm in weights or ()})
        )

    def add(self, result: Result) -> None:
        arms = self.by_shadow[result.shadow]
        arms[result.arm].add(result, active_since=self._active_since)
        # An arm that no session has reached is listed too.
        for arm in result.weights:
            if arm not in arms:
                arms[arm] = Tally()
        # If the control was changed during the experiment, the latest one counts.
        if result.control and result.started_at >= self._control_since:
            self.control, self._control_since = result.arm, result.started_at


@lru_cache
def _shares(*weights: tuple[str, float]) -> Shares:
    """Weights of 1 and 9 give the same as 0.1 and 0.9."""
    total = sum(weight for _, weight in weights)
    return tuple((arm, round(weight / total, 12)) for arm, weight in sorted(weights))
