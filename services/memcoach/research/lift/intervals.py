"""Which of statsmodels' methods suits which scores. Importing this takes seconds."""

import math
from collections.abc import Sequence
from statistics import fmean

from statsmodels.stats.power import normal_sample_size_one_tail
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

from memcoach.research.lift.report import Estimate

ALPHA, POWER = 0.05, 0.8
# With fewer, the intervals' approximations fail: two sessions against two could give a verdict.
FEWEST = 10
# A small arm of graded scores often lacks the rare low ones, and so looks better and surer.
FEWEST_GRADED = 30


def is_binary(scores: Sequence[float]) -> bool:
    return set(scores) <= {0, 1}


def scale_of(scores: Sequence[float]) -> tuple[float, float]:
    """From 0 to 1, and further where the scores go further."""
    return min([0.0, *scores]), max([1.0, *scores])


def mean(scores: Sequence[float], *, binary: bool, scale: tuple[float, float]) -> Estimate:
    """Wilson's interval for scores of 0 or 1, else Student's. It stops at the scale's ends."""
    if binary:
        low, high = proportion_confint(sum(scores), len(scores), ALPHA, method="wilson")
    elif len(scores) >= FEWEST and _vary(scores):
        low, high = DescrStatsW(scores).tconfint_mean(ALPHA)
    else:
        return Estimate(fmean(scores))
    return Estimate(fmean(scores), max(float(low), scale[0]), min(float(high), scale[1]))


def difference(
    scores: Sequence[float], control: Sequence[float], *, binary: bool, alpha: float
) -> Estimate:
    """Newcombe's interval for scores of 0 or 1, else Welch's."""
    value = fmean(scores) - fmean(control)
    if min(len(scores), len(control)) < (FEWEST if binary else FEWEST_GRADED):
        return Estimate(value)
    if binary:
        low, high = confint_proportions_2indep(
            sum(scores), len(scores), sum(control), len(control), "newcomb", alpha=alpha
        )
    elif _vary(scores) or _vary(control):
        low, high = CompareMeans.from_data(scores, control).tconfint_diff(alpha, usevar="unequal")
    else:
        return Estimate(value)
    return Estimate(value, float(low), float(high))


def variance(scores: Sequence[float]) -> float | None:
    """None where the scores are too few or too alike to tell."""
    if len(scores) < FEWEST or not _vary(scores):
        return None
    return float(DescrStatsW(scores, ddof=1).var)


def sessions_to_detect(effect: float, variance_of_one: float, alpha: float) -> int:
    """`variance_of_one` is the variance of the difference, times the number of sessions."""
    spread = math.sqrt(variance_of_one)
    return math.ceil(float(normal_sample_size_one_tail(effect, POWER, alpha / 2, spread)))


def _vary(scores: Sequence[float]) -> bool:
    """Whether the scores differ by more than rounding. If not, an interval would have no width, and
    claim a false certainty."""
    return not math.isclose(min(scores), max(scores), abs_tol=1e-12)
