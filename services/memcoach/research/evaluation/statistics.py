"""Shares with their intervals, and a test of timing against chance."""

from collections.abc import Sequence, Set
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy
from msgspec import Struct
from scipy.stats import monte_carlo_test
from statsmodels.stats.proportion import proportion_confint

_RESAMPLES, _SEED = 9_999, 0


class Share(Struct, frozen=True):
    """`low` to `high` is Wilson's 95% interval. All three are None when `of` is 0."""

    count: int
    of: int
    share: float | None = None
    low: float | None = None
    high: float | None = None


class Timing(Struct, frozen=True):
    """How many mistakes the coach spoke before, how many chance would, and the one-sided p."""

    before: Share
    chance: float
    p: float | None


class Timeline(NamedTuple):
    """One run: its length, the steps that the coach spoke before, and each mistake's step.

    `objected` holds a step and a call's index for each objection, which covers that call alone.
    `calls` has the index of each mistake's call.
    """

    steps: int
    covered: Set[int]
    mistakes: Sequence[int]
    objected: Set[tuple[int, int]] = frozenset()
    calls: Sequence[int] = ()


def share(count: int, of: int) -> Share:
    if not of:
        return Share(0, 0)
    low, high = proportion_confint(count, of, method="wilson")
    return Share(count, of, count / of, float(low), float(high))


def timing(timelines: Sequence[Timeline]) -> Timing:
    """Tests timing against chance: each run's covered steps shifted by a random amount, wrapping
    round at its end.

    That keeps the rate in each run, and the bursts in which both mistakes and reminders come.
    """
    by_shift = [_hits_by_shift(line) for line in timelines if line.mistakes]
    seen = [hits[0] for hits in by_shift]
    before = share(sum(seen), sum(len(line.mistakes) for line in timelines))
    chance = sum(sum(hits) / len(hits) for hits in by_shift)
    if not chance:
        return Timing(before, 0.0, None)
    generator = numpy.random.default_rng(_SEED)

    def draw(size: tuple[int, int]) -> Any:
        return numpy.stack([generator.choice(hits, size[0]) for hits in by_shift], axis=-1)

    test = monte_carlo_test(
        seen, draw, numpy.sum, n_resamples=_RESAMPLES, batch=1_000, alternative="greater"
    )
    return Timing(before, chance, float(test.pvalue))


def _hits_by_shift(line: Timeline) -> list[int]:
    def is_hit(step: int, call: int) -> bool:
        return step in line.covered or (step, call) in line.objected

    mistakes = list(zip_longest(line.mistakes, line.calls, fillvalue=0))
    return [
        sum(is_hit((step - 1 + shift) % line.steps + 1, call) for step, call in mistakes)
        for shift in range(line.steps)
    ]
