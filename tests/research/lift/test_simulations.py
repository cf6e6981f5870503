"""A short run of the simulations in `loadtest.figures`. A range is three standard errors wide."""

import pytest

from loadtest.figures.false_lifts import NO_EFFECT, claimed
from loadtest.figures.intervals import Live, Runs, binary, coverage, graded, power

pytestmark = pytest.mark.slow

CASES = {
    "binary": Live(binary, 0.5, (60, 60)),
    "graded": Live(graded, 0.5, (30, 60)),
    "paired": Runs(0.5, 20, 3),
}


@pytest.mark.parametrize("effect", [0, 0.2])
@pytest.mark.parametrize("name", CASES)
def test_the_interval_holds_the_true_effect_95_times_in_100(name, effect):
    assert coverage(CASES[name], effect, 400) == pytest.approx(0.95, abs=0.033)


def test_abandoned_sessions_only_widen_the_interval():
    assert coverage(Live(graded, 0.5, (30, 60), abandoned=0.2), 0.2, 200) >= 0.95


@pytest.mark.parametrize(("scores", "effect"), [(binary, 0.2), (graded, 0.1)])
def test_the_advised_sessions_find_the_effect_80_times_in_100(scores, effect):
    found, _ = power(Live(scores, 0.4, (30, 30)), effect, 200)
    assert found == pytest.approx(0.8, abs=0.085)


@pytest.mark.parametrize(
    "name", ["The control loses 20% of its successes", "The same, with no weights stored"]
)
def test_with_no_effect_a_lift_is_claimed_at_most_5_times_in_100(name):
    assert claimed(NO_EFFECT[name], 0, 300) <= 0.05
