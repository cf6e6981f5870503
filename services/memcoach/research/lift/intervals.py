"""Which interval suits which scores. Importing this takes seconds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit
from statsmodels.stats.power import normal_sample_size_one_tail
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from memcoach.research.lift.report import Estimate, Scale

ALPHA, POWER = 0.05, 0.8
# With fewer, the intervals' approximations fail: two sessions against two could give a verdict.
FEWEST = 10
# A small arm of graded scores often lacks the rare low ones, and so looks better and surer.
FEWEST_GRADED = 30


class Sample(NamedTuple):
    """Some scores in brief. If they are weighted, `size` is how many equal ones they are worth."""

    size: float
    mean: float
    # Both are 0 if the scores differ by no more than rounding.
    variance: float
    third_moment: float


def sample(scores: Sequence[float], weights: Sequence[float] | None = None) -> Sample:
    values = np.asarray(scores, float)
    shares = np.ones(len(values)) if weights is None else np.asarray(weights) / max(weights)
    size = float(shares.sum() ** 2 / (shares**2).sum())
    centre = float(np.average(values, weights=shares))
    if size <= 1 or math.isclose(values.min(), values.max(), abs_tol=1e-12):
        return Sample(size, centre, 0, 0)
    second, third = (float(np.average((values - centre) ** n, weights=shares)) for n in (2, 3))
    correction = size / (size - 1)
    return Sample(size, centre, second * correction, third * correction**3)


def is_binary(scores: Sequence[float]) -> bool:
    return set(scores) <= {0, 1}


def scale_of(scores: Sequence[float]) -> Scale:
    """From 0 to 1, and further where the scores go further."""
    return min([0.0, *scores]), max([1.0, *scores])


def mean(scores: Sample, *, binary: bool, scale: Scale) -> Estimate:
    """Wilson's interval for scores of 0 or 1, else the span of Student's and Hall's."""
    size, value, variance, third = scores
    if binary:
        low, high = proportion_confint(value * size, size, ALPHA, method="wilson")
        return _within(Estimate(value, float(low), float(high)), scale)
    if size < FEWEST or not variance:
        return Estimate(value)
    hall = _hall(value, variance / size, third / size**2, size - 1, ALPHA)
    return _within(span(_student(value, variance / size, size - 1, ALPHA), hall), scale)


def mean_change(changes: Sequence[float], scale: Scale) -> Estimate:
    """Student's interval: with no effect, the changes within pairs have no skew."""
    size, value, variance, _ = sample(changes)
    if size < FEWEST or not variance:
        return Estimate(value)
    width = scale[1] - scale[0]
    return _within(_student(value, variance / size, size - 1, ALPHA), (-width, width))


def difference(arm: Sample, control: Sample, *, binary: bool, alpha: float) -> Estimate:
    """Newcombe's interval for scores of 0 or 1, else the span of Student's and Hall's.

    Student's pools the variances, which protects a small arm that happens to lack the rare low
    grades. Hall's allows for arms that really differ in variance, and for skew.
    """
    value, sides = arm.mean - control.mean, (arm, control)
    if min(arm.size, control.size) < (FEWEST if binary else FEWEST_GRADED):
        return Estimate(value)
    if binary:
        counts = (n for side in sides for n in (side.mean * side.size, side.size))
        low, high = confint_proportions_2indep(*counts, "newcomb", alpha=alpha)
        return Estimate(value, float(low), float(high))
    variance = sum(side.variance / side.size for side in sides)
    if not variance:
        return Estimate(value)
    freedom = arm.size + control.size - 2
    pooled = sum(side.variance * (side.size - 1) for side in sides) / freedom
    student = _student(value, pooled * (1 / arm.size + 1 / control.size), freedom, alpha)
    welch_freedom = 1 / sum((s.variance / s.size / variance) ** 2 / (s.size - 1) for s in sides)
    third = arm.third_moment / arm.size**2 - control.third_moment / control.size**2
    return span(student, _hall(value, variance, third, welch_freedom, alpha))


def span(first: Estimate, *others: Estimate) -> Estimate:
    """The first estimate, with its interval widened to hold the others'."""
    if first.low is None:
        return first
    ends = [end for each in (first, *others) for end in (each.low, each.high) if end is not None]
    return Estimate(first.value, min(ends), max(ends))


def sessions_to_detect(effect: float, variance_of_one: float, alpha: float) -> int:
    """`variance_of_one` is the variance of the difference, times the number of sessions."""
    spread = math.sqrt(variance_of_one)
    return math.ceil(float(normal_sample_size_one_tail(effect, POWER, alpha / 2, spread)))


def _student(value: float, variance: float, freedom: float, alpha: float) -> Estimate:
    reach = math.sqrt(variance) * float(stdtrit(freedom, 1 - alpha / 2))
    return Estimate(value, value - reach, value + reach)


def _hall(value: float, variance: float, third: float, freedom: float, alpha: float) -> Estimate:
    """Student's t, transformed to remove skew (P. Hall, 1992). The moments are the value's own."""
    error, limit = math.sqrt(variance), float(stdtrit(freedom, 1 - alpha / 2))
    skew = third / error**3

    def end(quantile: float) -> float:
        shifted = quantile - skew / 6
        root = math.cbrt(1 + skew * shifted)
        # This is 3 * (root - 1) / skew, in a form that also holds with no skew.
        return value - error * 3 * shifted / (root**2 + root + 1)

    return Estimate(value, end(limit), end(-limit))


def _within(estimate: Estimate, scale: Scale) -> Estimate:
    assert estimate.low is not None
    assert estimate.high is not None
    return Estimate(estimate.value, max(estimate.low, scale[0]), min(estimate.high, scale[1]))
