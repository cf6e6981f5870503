"""Compares the arms of an experiment.

`docs/judging/experiments.md` gives the method and its limits.
"""

import math
from statistics import fmean

from memcoach.research.lift import intervals, wording
from memcoach.research.lift.report import Arm, Comparison, Estimate, Finding, Report
from memcoach.research.lift.tally import Tallies, Tally

# The smallest difference worth finding, as a share of the scores' range.
_EFFECT = 0.05


def reports(name: str, tallies: Tallies, effect: float | None = None) -> list[Report]:
    """One for the live sessions and one for those in shadow, where there are any."""
    return [
        _Experiment(arms, tallies.control, effect, shadow).report(name)
        for shadow, arms in sorted(tallies.by_shadow.items())
    ]


class _Experiment:
    def __init__(
        self, tallies: dict[str, Tally], control: str | None, effect: float | None, shadow: bool
    ) -> None:
        self.tallies, self.control, self.shadow = tallies, control, shadow
        self.scores = [score for tally in tallies.values() for score in tally.scores]
        self.binary = intervals.is_binary(self.scores)
        self.fewest = intervals.FEWEST if self.binary else intervals.FEWEST_GRADED
        self.worst, self.best = intervals.scale_of(self.scores)
        self.effect = effect or _EFFECT * (self.best - self.worst)
        # Bonferroni: all of the differences' intervals hold together.
        self.alpha = intervals.ALPHA / max(len(tallies) - 1, 1)

    def report(self, name: str) -> Report:
        order = sorted(self.tallies, key=lambda arm: (arm != self.control, arm))
        arms = [self._arm(arm) for arm in order]
        unpriced = any(tally.model_calls and not tally.cost for tally in self.tallies.values())
        notes = wording.notes(arms, self.worst, self.alpha, shadow=self.shadow, unpriced=unpriced)
        scale = (self.binary, self.worst, self.best, self.effect)
        return Report(name, self.shadow, *scale, arms, notes)

    def _arm(self, name: str) -> Arm:
        tally = self.tallies[name]
        measured = bool(self.scores and tally.ended)
        control = self.tallies[self.control] if self.control and self.control != name else None
        return Arm(
            arm=name,
            control=name == self.control,
            sessions=tally.sessions,
            scored=len(tally.scores),
            unscored=tally.unscored,
            abandoned=tally.abandoned,
            running=tally.running,
            success=self._success(tally) if measured else None,
            success_if_scored=fmean(tally.scores) if tally.scores else None,
            steps=tally.steps / tally.ended if tally.ended else None,
            reminders=tally.reminders / tally.ended if tally.ended else None,
            cost=tally.cost,
            priced=tally.priced,
            cost_per_session=tally.cost / tally.sessions if tally.sessions else None,
            comparison=(
                self._compare(tally, control) if measured and control and control.ended else None
            ),
        )

    def _success(self, tally: Tally) -> Estimate:
        scores, scale = tally.counted(self.worst), (self.worst, self.best)
        return intervals.mean(scores, binary=self.binary, scale=scale)

    def _compare(self, arm: Tally, control: Tally) -> Comparison:
        difference = self._difference(arm, control)
        more = self._more_sessions(arm, control)
        finding: Finding
        if shown := _direction(difference):
            # Running sessions can bias the result, as failures may hang and successes take longer.
            # So the finding must hold whether they all end with the worst score or the best.
            ends = (self.worst, self.best) if arm.running or control.running else ()
            holds = all(_direction(self._difference(arm, control, end)) == shown for end in ends)
            finding = shown if holds else "pending"
        else:
            finding = "undecided" if more or difference.low is None else "no_difference"
        if difference.low is None:
            summary = wording.no_interval(self.fewest, min(arm.ended, control.ended))
        else:
            summary = wording.found(finding, early=more > 0, shadow=self.shadow)
        if more or finding == "no_difference":
            summary += " " + wording.advice(
                more, self.effect, share=(self.worst, self.best) == (0, 1)
            )
        return Comparison(difference, finding, more, summary)

    def _difference(self, arm: Tally, control: Tally, running: float | None = None) -> Estimate:
        sides = (tally.counted(self.worst, running) for tally in (arm, control))
        return intervals.difference(*sides, binary=self.binary, alpha=self.alpha)

    def _more_sessions(self, arm: Tally, control: Tally) -> int:
        """How many more sessions it takes to detect the planned effect. The observed effect is not
        used, as it is mostly noise until there is a verdict."""
        ended = sum(tally.ended for tally in self.tallies.values())
        shares = [tally.ended / ended for tally in (arm, control)]
        spread = sum(v / s for v, s in zip(self._variances(arm, control), shares, strict=True))
        needed = intervals.sessions_to_detect(self.effect, spread, self.alpha)
        fewest = math.ceil(self.fewest * ended / min(arm.ended, control.ended))
        return max(needed, fewest, ended) - ended

    def _variances(self, arm: Tally, control: Tally) -> list[float]:
        if self.binary:
            # Laplace's rule keeps a short run of successes or failures from promising too much.
            rate = (sum(control.scores) + 1) / (control.ended + 2)
            # The effect may go either way, and is harder to see toward one half.
            moved = min(max(0.5, rate - self.effect), rate + self.effect)
            return [p * (1 - p) for p in (moved, rate)]
        widest = (self.best - self.worst) ** 2 / 4
        return [intervals.variance(tally.counted(self.worst)) or widest for tally in (arm, control)]


def _direction(difference: Estimate) -> Finding | None:
    if difference.low is None or difference.high is None:
        return None
    return "better" if difference.low > 0 else "worse" if difference.high < 0 else None
