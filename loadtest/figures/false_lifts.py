"""How often `lift` says "better" at one look, when scores go missing and weights change.

`python -m loadtest.figures.false_lifts` prints the figures of `docs/judging/experiments.md`.
"""

import argparse
from collections.abc import Iterator
from random import Random
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from loadtest.figures.intervals import Live, Scores, binary, comparisons, graded
from memcoach.research.lift.result import Result

_ARMS = "arm-0", "arm-1"
_NONE = 0.0, 0.0


class Period(NamedTuple):
    """`weights` starts with the control's."""

    sessions: int
    mean: float
    weights: tuple[float, float] = 1, 1


class Design(NamedTuple):
    """The control and the other arm lose a score with a chance for failures, and one for successes.

    Unless `stores_weights`, the results are as release 1 stored them.
    """

    periods: tuple[Period, ...]
    control_loses: tuple[float, float] = _NONE
    arm_loses: tuple[float, float] = _NONE
    scores: Scores = binary
    stores_weights: bool = True

    def results(self, random: Random, effect: float) -> Iterator[Result]:
        for place, (sessions, mean, weights) in enumerate(self.periods):
            stored = dict(zip(_ARMS, weights, strict=True)) if self.stores_weights else {}
            for arm in random.choices((0, 1), weights, k=sessions):
                result = Live(self.scores, mean, ()).result(random, arm, effect * arm)
                loses = (self.control_loses, self.arm_loses)[arm][(result.score or 0) > 0.5]
                score = None if random.random() < loses else result.score
                yield replace(
                    result, score=score, started_at=place + random.random(), weights=stored
                )


_EVEN = (Period(220, 0.5),)
_ROLLOUT = Period(200, 0.5), Period(200, 0.9, (1, 9))
_RAMP = tuple(Period(100, 0.3 + 0.1 * n, (9 - 2 * n, 1 + 2 * n)) for n in range(5))
NO_EFFECT = {
    "Whole scores": Design(_EVEN),
    "The control loses 40% of its scores": Design(_EVEN, (0.4, 0.4)),
    "The control loses 5%": Design(_EVEN, (0.05, 0.05)),
    "The control loses 95%": Design(_EVEN, (0.95, 0.95)),
    "The control loses 20% of its successes": Design(_EVEN, (0, 0.2)),
    "The other arm loses 40% of its failures": Design(_EVEN, arm_loses=(0.4, 0)),
    "They lose 30% and 20%, among 2,000": Design((Period(2000, 0.5),), (0.3, 0.3), (0.2, 0.2)),
    "Graded, and the control loses 20%": Design(_EVEN, (0.2, 0.2), scores=graded),
    "1:1 at 50%, then 1:9 at 90%": Design(_ROLLOUT),
    "The same, graded": Design(_ROLLOUT, scores=graded),
    "The same, and the control loses 20%": Design(_ROLLOUT, (0.2, 0.2)),
    "The same, with no weights stored": Design(_ROLLOUT, stores_weights=False),
    "9:1 to 1:9 in five periods, at 30% to 70%": Design(_RAMP),
    "The same five, with no weights stored": Design(_RAMP, stores_weights=False),
}
# Each with its effect.
TRUE_LIFTS = {
    "0/1 at 50%, 400 at 1:1": (Design((Period(400, 0.5),)), 0.15),
    "0/1 at 80%, 1,000 at 1:9": (Design((Period(1000, 0.8, (1, 9)),)), 0.1),
    "0/1 at 50%, 400 with no weights stored": (
        Design((Period(400, 0.5),), stores_weights=False),
        0.15,
    ),
    "Graded at 0.6, 400 at 1:1": (Design((Period(400, 0.6),), scores=graded), 0.07),
    "Graded at 0.9, 500 at 1:9": (Design((Period(500, 0.9, (1, 9)),), scores=graded), 0.05),
    "Graded at 0.9, 500 at 9:1": (Design((Period(500, 0.9, (9, 1)),), scores=graded), 0.05),
}


def claimed(design: Design, effect: float, repeats: int, seed: int = 0) -> float:
    random = Random(seed)
    looks = (comparisons(list(design.results(random, effect))) for _ in range(repeats))
    return fmean(any(found.finding == "better" for found in look) for look in looks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    repeats = parser.parse_args().repeats
    print("| Design | True lift | A lift is claimed |\n|---|---|---|")
    designs = {name: (design, 0.0) for name, design in NO_EFFECT.items()} | TRUE_LIFTS
    for seed, (name, (design, effect)) in enumerate(designs.items()):
        print(f"| {name} | {effect:g} | {claimed(design, effect, repeats, seed):.1%} |", flush=True)


if __name__ == "__main__":
    main()
