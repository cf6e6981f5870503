"""Splits an experiment where its weights changed, and weighs the periods alike in both arms.

Pooled as they are, the sessions of an arm that grew in an easy week would look better for it.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, chdtri, xlogy

from memcoach.research.lift.tally import Outcome, Shares, Tally

# How often chance alone may pass for a change of weights, or for arms that do not fit theirs.
_FALSE_ALARMS = 0.001

# The sessions of each arm.
Sessions = Mapping[str, Sequence[Outcome]]


class Period(NamedTuple):
    """The sessions whose arms were drawn with the same shares."""

    shares: Shares
    sessions: Sessions

    @property
    def started_at(self) -> float:
        return min(each.started_at for arm in self.sessions.values() for each in arm)

    def ended(self, arm: str) -> list[Outcome]:
        return [each for each in self.sessions[arm] if not each.running]

    def fits(self, shares: Shares) -> bool:
        """Whether the arms' sizes could have been drawn with these shares, by an exact test."""
        total = sum(map(len, self.sessions.values()))
        chances = [
            min(bdtr(size, total, share), bdtr(total - size, total, 1 - share))
            for arm, share in shares
            for size in [len(self.sessions[arm])]
        ]
        return all(2 * len(chances) * chance >= _FALSE_ALARMS for chance in chances)


def periods_of(tallies: Mapping[str, Tally]) -> list[Period]:
    """The earliest first."""
    periods = []
    for shares in {shares for tally in tallies.values() for shares in tally.outcomes}:
        sessions = {arm: tally.outcomes.get(shares, []) for arm, tally in tallies.items()}
        parts = [sessions] if shares else _split_by_arrivals(sessions)
        periods += [Period(shares, part) for part in parts]
    return sorted(periods, key=lambda period: (period.started_at, period.shares))


def balanced(
    periods: Sequence[Period], arm: str, others: Collection[str], *, running: bool = False
) -> tuple[list[Outcome], list[float]]:
    """An arm's sessions, each with a weight, for comparing it with the other arms.

    A period weighs as much as it tells of their difference (Mantel and Haenszel's weights), so
    nothing if one side has no session in it.
    """
    outcomes: list[Outcome] = []
    weights: list[float] = []
    for period in periods:
        own, *rest = (period.sessions[a] if running else period.ended(a) for a in (arm, *others))
        if opposite := sum(map(len, rest)):
            outcomes += own
            weights += [opposite / (opposite + len(own))] * len(own)
    return outcomes, weights


def _split_by_arrivals(sessions: Sessions) -> list[Sessions]:
    """For results with no weights, as release 1 stored them: cuts where the arms' shares change.

    It reads no score, so a cut cannot favour an arm.
    """
    starts = np.array([each.started_at for arm in sessions.values() for each in arm])
    arms = np.repeat(np.arange(len(sessions)), [len(arm) for arm in sessions.values()])
    order = np.argsort(starts)
    cuts = _changes(starts[order], arms[order])
    parts: dict[int, dict[str, list[Outcome]]] = defaultdict(lambda: {arm: [] for arm in sessions})
    for arm, outcomes in sessions.items():
        places = np.searchsorted(cuts, [each.started_at for each in outcomes], side="right")
        for place, outcome in zip(places.tolist(), outcomes, strict=True):
            parts[place][arm].append(outcome)
    return list(parts.values())


def _changes(starts: NDArray[np.float64], arms: NDArray[np.intp]) -> list[float]:
    """The times at which the shares changed: the likeliest by a G-test, then those on each side."""
    total, present = len(arms), np.unique(arms)
    cuts = np.flatnonzero(np.diff(starts)) + 1
    if len(present) < 2 or not len(cuts):
        return []
    gain = np.zeros(len(cuts))
    for arm in present:
        counts = np.cumsum(arms == arm)
        before, after = counts[cuts - 1], counts[-1] - counts[cuts - 1]
        gain += xlogy(before, before / cuts) + xlogy(after, after / (total - cuts))
        gain -= xlogy(counts[-1], counts[-1] / total)
    if 2 * gain.max() < chdtri(len(present) - 1, _FALSE_ALARMS):
        return []
    cut = cuts[gain.argmax()]
    earlier, later = _changes(starts[:cut], arms[:cut]), _changes(starts[cut:], arms[cut:])
    return [*earlier, float(starts[cut]), *later]
