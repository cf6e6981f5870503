"""Compares the arms of an experiment.

`docs/judging/experiments.md` gives the method and its limits.
"""

import math
from statistics import fmean

from memcoach.research.lift import intervals, wording
from memcoach.research.lift.intervals import Sample
from memcoach.research.lift.periods import Period, balanced, periods_of
from memcoach.research.lift.report import (
    Arm,
    ArmInPeriod,
    Comparison,
    Estimate,
    Finding,
    PeriodReport,
    Report,
)
from memcoach.research.lift.scoring import Scoring
from memcoach.research.lift.tally import Outcome, Tallies
from memcoach.research.lift.warnings import warnings

# The smallest difference worth finding, as a share of the scores' range.
_EFFECT = 0.05

_Pair = tuple[str, str]


def reports(name: str, tallies: Tallies, effect: float | None = None) -> list[Report]:
    """One for the live sessions and one for those in shadow, where there are any."""
    return [
        _Experiment(tallies, effect, shadow).report(name) for shadow in sorted(tallies.by_shadow)
    ]


class _Experiment:
    def __init__(self, tallies: Tallies, effect: float | None, shadow: bool) -> None:
        self.tallies, self.control, self.shadow = tallies.by_shadow[shadow], tallies.control, shadow
        self.order = sorted(self.tallies, key=lambda arm: (arm != self.control, arm))
        self.periods, self.planned = periods_of(self.tallies), tallies.planned
        self.scoring = Scoring([score for each in self.tallies.values() for score in each.scores])
        self.fewest = intervals.FEWEST if self.scoring.binary else intervals.FEWEST_GRADED
        self.effect = effect or _EFFECT * (self.scoring.best - self.scoring.worst)
        # Bonferroni: all of the differences' intervals hold together.
        self.alpha = intervals.ALPHA / max(len(self.tallies) - 1, 1)

    def report(self, name: str) -> Report:
        arms, scoring = [self._arm(arm) for arm in self.order], self.scoring
        periods = [self._period(period) for period in self.periods]
        unpriced = any(tally.model_calls and not tally.cost for tally in self.tallies.values())
        notes = wording.notes(
            arms, len(periods), scoring.scale, self.alpha, shadow=self.shadow, unpriced=unpriced
        )
        strays = {arm: scoring.strays(self.tallies[arm].scores) for arm in self.order}
        doubts = warnings(arms, periods, strays, scoring.scale)
        scale = (scoring.binary, scoring.worst, scoring.best, self.effect)
        return Report(name, self.shadow, *scale, arms, notes, doubts, periods)

    def _arm(self, name: str) -> Arm:
        tally = self.tallies[name]
        scored = [o for p in self.periods for o in p.sessions[name] if o.score is not None]
        degraded = dict((+tally.degraded).most_common())
        return Arm(
            arm=name,
            control=name == self.control,
            sessions=tally.sessions,
            scored=len(tally.scores),
            unscored=tally.unscored,
            abandoned=tally.abandoned,
            running=tally.running,
            success=self._success(name) if scored else None,
            success_if_scored=self._mean(scored),
            steps=tally.steps / tally.ended if tally.ended else None,
            reminders=tally.reminders / tally.ended if tally.ended else None,
            cost=tally.cost,
            priced=tally.priced,
            cost_per_session=tally.cost / tally.sessions if tally.sessions else None,
            comparison=self._comparison(name),
            degraded=degraded,
            degraded_share=(
                tally.degraded.total() / tally.checked_steps if tally.checked_steps else None
            ),
            muted=tally.muted,
        )

    def _period(self, period: Period) -> PeriodReport:
        # Release 1 stored no weights. While it ran alone, the latest are those of the settings.
        assumed = period is self.periods[-1] and not any(each.shares for each in self.periods)
        shares = self.planned if assumed else period.shares
        arms = [
            ArmInPeriod(
                arm,
                dict(shares).get(arm, 0.0) if shares else None,
                len(period.sessions[arm]),
                self._mean(period.ended(arm)),
            )
            for arm in self.order
        ]
        return PeriodReport(period.started_at, arms, period.fits(shares))

    def _mean(self, outcomes: list[Outcome]) -> float | None:
        if all(each.score is None for each in outcomes):
            return None
        return fmean(self.scoring.counted(outcomes, self.scoring.worst))

    def _success(self, arm: str) -> Estimate:
        """Weighted as in its comparison, so that two arms' successes give their difference."""
        rest = [other for other in self.order if other != arm]
        others = [self.control] if self.control and self.control != arm else rest
        found = self._sample(arm, others, self.scoring.worst) or self._pooled(arm)
        return intervals.mean(found, binary=self.scoring.binary, scale=self.scoring.scale)

    def _comparison(self, arm: str) -> Comparison | None:
        if self.control is None or self.control == arm:
            return None
        pair = arm, self.control
        if not all(self.tallies[side].ended for side in pair):
            return None
        if not any(tally.scores for tally in self.tallies.values()):
            return None
        samples = self._samples(pair, self.scoring.worst)
        if not samples:
            ours, theirs = map(self._pooled, pair)
            more = self._more_sessions(ours, theirs)
            return Comparison(Estimate(ours.mean - theirs.mean), "undecided", more, wording.APART)
        return self._compare(pair, *samples)

    def _compare(self, pair: _Pair, arm: Sample, control: Sample) -> Comparison:
        both_ways = self._differences(pair)
        difference, more = intervals.span(*both_ways), self._more_sessions(arm, control)
        finding: Finding = "undecided"
        tallies = {side: self.tallies[side] for side in pair}
        if not all(tally.scores for tally in tallies.values()):
            return Comparison(difference, finding, more, wording.no_scores(tallies))
        if difference.low is None:
            summary = wording.no_interval(self.fewest, min(arm.size, control.size))
        elif not _direction(difference) and any(map(_direction, both_ways)):
            changes = [each.value for each in both_ways]
            summary = wording.missing_scores(tallies, changes, self.scoring.scale)
            # If the two ways point apart, more sessions like these would settle nothing.
            if math.prod(changes) <= 0:
                return Comparison(difference, finding, more, summary)
        else:
            finding = self._finding(pair, difference, early=more > 0)
            summary = wording.found(finding, early=more > 0, shadow=self.shadow)
        if more or finding == "no_difference":
            summary += " " + wording.advice(more, self.effect, self.scoring.scale)
        return Comparison(difference, finding, more, summary)

    def _finding(self, pair: _Pair, difference: Estimate, *, early: bool) -> Finding:
        if not (shown := _direction(difference)):
            return "undecided" if early else "no_difference"
        # Running sessions can bias the result, as failures may hang and successes take longer.
        # So the finding must hold whether they all end with the worst score or the best.
        ends = self.scoring.scale if any(self.tallies[side].running for side in pair) else ()
        supposed = (intervals.span(*self._differences(pair, running=end)) for end in ends)
        return shown if all(_direction(each) == shown for each in supposed) else "pending"

    def _differences(self, pair: _Pair, running: float | None = None) -> list[Estimate]:
        """With the sessions that have no score as failures, and then as successes.

        The first alone would flatter an arm whose control loses more scores, and the second an arm
        that crashes.
        """
        whole = not any(self.tallies[side].unscored + self.tallies[side].abandoned for side in pair)
        return [
            intervals.difference(
                *self._samples(pair, missing, running), binary=self.scoring.binary, alpha=self.alpha
            )
            for missing in ([self.scoring.worst] if whole else self.scoring.scale)
        ]

    def _samples(self, pair: _Pair, missing: float, running: float | None = None) -> list[Sample]:
        """Empty if the two arms never ran in the same period."""
        found = (self._sample(a, [b], missing, running) for a, b in (pair, pair[::-1]))
        return [each for each in found if each]

    def _sample(
        self, arm: str, others: list[str], missing: float, running: float | None = None
    ) -> Sample | None:
        outcomes, weights = balanced(self.periods, arm, others, running=running is not None)
        scores = self.scoring.counted(outcomes, missing, running)
        return intervals.sample(scores, weights) if scores else None

    def _pooled(self, arm: str) -> Sample:
        outcomes = (each for period in self.periods for each in period.ended(arm))
        return intervals.sample(self.scoring.counted(outcomes, self.scoring.worst))

    def _more_sessions(self, arm: Sample, control: Sample) -> int:
        """How many more sessions it takes to detect the planned effect. The observed effect is not
        used, as it is mostly noise until there is a verdict."""
        ended = sum(tally.ended for tally in self.tallies.values())
        shares = [side.size / ended for side in (arm, control)]
        spread = sum(v / s for v, s in zip(self._variances(arm, control), shares, strict=True))
        needed = intervals.sessions_to_detect(self.effect, spread, self.alpha)
        fewest = math.ceil(self.fewest * ended / min(arm.size, control.size))
        return max(needed, fewest, ended) - ended

    def _variances(self, arm: Sample, control: Sample) -> list[float]:
        if self.scoring.binary:
            # Laplace's rule keeps a short run of successes or failures from promising too much.
            rate = (control.mean * control.size + 1) / (control.size + 2)
            # The effect may go either way, and is harder to see toward one half.
            moved = min(max(0.5, rate - self.effect), rate + self.effect)
            return [p * (1 - p) for p in (moved, rate)]
        widest = (self.scoring.best - self.scoring.worst) ** 2 / 4
        return [
            side.variance if side.variance and side.size >= intervals.FEWEST else widest
            for side in (arm, control)
        ]


def _direction(difference: Estimate) -> Finding | None:
    if difference.low is None or difference.high is None:
        return None
    return "better" if difference.low > 0 else "worse" if difference.high < 0 else None
