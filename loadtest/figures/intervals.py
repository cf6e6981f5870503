"""Whether `lift`'s intervals mean what they say, on simulated scores with a known effect.

`python -m loadtest.figures.intervals` prints the tables of `docs/judging/experiments.md`.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from random import Random
from statistics import NormalDist, fmean
from typing import NamedTuple

from memcoach.research.lift.experiment import reports
from memcoach.research.lift.harnesses import Trial
from memcoach.research.lift.paired import compare
from memcoach.research.lift.report import Comparison, Estimate
from memcoach.research.lift.result import Result
from memcoach.research.lift.tally import Tallies

EFFECT = 0.05
_NORMAL = NormalDist()

# Draws a score whose expectation is the given mean.
Scores = Callable[[Random, float], float]


def binary(random: Random, mean: float) -> float:
    return float(random.random() < mean)


def graded(random: Random, mean: float) -> float:
    return random.betavariate(3 * mean, 3 * (1 - mean))


class Live(NamedTuple):
    """`sizes` starts with the control's. A share of the sessions never finish, and so fail."""

    scores: Scores
    mean: float
    sizes: tuple[int, ...]
    abandoned: float = 0

    def results(self, random: Random, effect: float) -> list[Result]:
        return [
            self.result(random, arm, effect * bool(arm))
            for arm, size in enumerate(self.sizes)
            for _ in range(size)
        ]

    def differences(self, random: Random, effect: float) -> list[Estimate]:
        return [found.difference for found in comparisons(self.results(random, effect))]

    def result(self, random: Random, arm: int, effect: float) -> Result:
        finished = random.random() >= self.abandoned
        mean = (self.mean + effect) / (1 - self.abandoned)
        return Result(
            experiment="simulated",
            arm=f"arm-{arm}",
            control=not arm,
            child=False,
            shadow=False,
            finished=finished,
            score=self.scores(random, mean) if finished else None,
            steps=1,
            reminders=0,
            model_calls=0,
            cost=0,
            started_at=0,
            updated_at=0,
        )


class Runs(NamedTuple):
    """Tasks differ in how hard they are, and in how much the coach helps or harms."""

    mean: float
    tasks: int
    trials: int

    def differences(self, random: Random, effect: float) -> list[Estimate]:
        sides: tuple[list[Trial], list[Trial]] = [], []
        for task in range(self.tasks):
            ease = random.gauss(0, 1.5)
            for coached, trials in enumerate(sides):
                # The noise below has a variance of 3 in all, which halves a probit. Doubling it
                # here gives the chance of success the wanted mean.
                centre = 2 * _NORMAL.inv_cdf(self.mean + effect * coached)
                chance = _NORMAL.cdf(centre + ease + random.gauss(0, 0.75**0.5))
                trials += (
                    Trial("simulated", "", str(task), binary(random, chance), 1, "", False, 0, 0)
                    for _ in range(self.trials)
                )
        return [compare(*sides)[0].rows[0].difference]


CASES: dict[str, Live | Runs] = {
    "0/1 at 50%, 200 and 200": Live(binary, 0.5, (200, 200)),
    "0/1 at 50%, 15 and 15": Live(binary, 0.5, (15, 15)),
    "0/1 at 90%, 50 and 450": Live(binary, 0.9, (50, 450)),
    "0/1 at 50%, 200 and 200, a fifth abandoned": Live(binary, 0.5, (200, 200), 0.2),
    "0/1 at 50%, four arms of 100": Live(binary, 0.5, (100,) * 4),
    "Graded at 0.6, 100 and 100": Live(graded, 0.6, (100, 100)),
    "Graded at 0.6, 100 and 100, a fifth abandoned": Live(graded, 0.6, (100, 100), 0.2),
    "Graded at 0.9 (skewed), 50 and 450": Live(graded, 0.9, (50, 450)),
    "Graded at 0.9 (skewed), 30 and 270": Live(graded, 0.9, (30, 270)),
    "Paired at 40%, 89 tasks, 1 trial": Runs(0.4, 89, 1),
    "Paired at 55%, 50 tasks, 4 trials": Runs(0.55, 50, 4),
    "Paired at 55%, 15 tasks, 1 trial": Runs(0.55, 15, 1),
}
PILOTS = {
    "0/1 at 50%, 100 and 100": Live(binary, 0.5, (100, 100)),
    "0/1 at 80%, 100 and 300": Live(binary, 0.8, (100, 300)),
    "Graded at 0.6, 100 and 100": Live(graded, 0.6, (100, 100)),
    "Graded at 0.6, three arms of 100": Live(graded, 0.6, (100,) * 3),
}


def comparisons(results: Sequence[Result], effect: float = EFFECT) -> list[Comparison]:
    tallies = Tallies(active_since=1)
    for result in results:
        tallies.add(result)
    (report,) = reports("simulated", tallies, effect)
    return [arm.comparison for arm in report.arms if arm.comparison]


def coverage(case: Live | Runs, effect: float, repeats: int, seed: int = 0) -> float:
    """How often every interval held the effect, of the times that there were intervals."""
    random = Random(seed)
    held = [
        [e.low <= effect <= e.high for e in found if e.low is not None and e.high is not None]
        for found in (case.differences(random, effect) for _ in range(repeats))
    ]
    return fmean(all(each) for each in held if each)


def power(pilot: Live, effect: float, repeats: int, seed: int = 0) -> tuple[float, float]:
    """Runs the pilot, then as many more sessions as advised. Gives the power and the mean size."""
    random, found, sizes = Random(seed), [], []
    for _ in range(repeats):
        results = pilot.results(random, effect)
        growth = comparisons(results, effect)[0].more_sessions / len(results)
        rest = pilot._replace(sizes=tuple(round(size * growth) for size in pilot.sizes))
        results += rest.results(random, effect)
        found.append(comparisons(results, effect)[0].finding == "better")
        sizes.append(len(results))
    return fmean(found), fmean(sizes)


def peeking(looks: int, repeats: int, seed: int = 0) -> float:
    """How often identical arms differ at one look or more, on the way to 400 sessions each."""
    random, batch = Random(seed), Live(binary, 0.5, (400 // looks,) * 2)

    def findings() -> Iterator[str]:
        results: list[Result] = []
        for _ in range(looks):
            results += batch.results(random, 0)
            yield comparisons(results)[0].finding

    return fmean(any(found in ("better", "worse") for found in findings()) for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4000)
    repeats = parser.parse_args().repeats
    print("| Scores and sizes | Covers the effect | Identical arms differ |\n|---|---|---|")
    for seed, (name, case) in enumerate(CASES.items()):
        covered = coverage(case, EFFECT, repeats, 2 * seed)
        false = 1 - coverage(case, 0, repeats, 2 * seed + 1)
        print(f"| {name} | {covered:.1%} | {false:.1%} |", flush=True)
    print("\n| Advice taken at | Sessions in all, mean | Effect found |\n|---|---|---|")
    for seed, (name, pilot) in enumerate(PILOTS.items()):
        found, size = power(pilot, EFFECT, repeats // 2, seed)
        print(f"| {name} | {size:,.0f} | {found:.1%} |", flush=True)
    print("\n| Looks | Identical arms differ at some look |\n|---|---|")
    for looks in (1, 5, 20):
        print(f"| {looks} | {peeking(looks, repeats // 2, looks):.1%} |", flush=True)


if __name__ == "__main__":
    main()
