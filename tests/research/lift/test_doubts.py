"""What could pass for a lift and is none: missing scores, changed weights, and stray scores."""

import pytest
from pytest import approx  # noqa: PT013

from tests.research.lift.results import in_turn, results, successes
from tests.research.lift.test_experiment import against_control, report

EVEN, ROLLED_OUT = {"off": 1, "fleet": 1}, {"off": 1, "fleet": 9}


def period(since, control, scores, weights):
    arms = results("off", control, weights=weights), results("fleet", scores, weights=weights)
    return in_turn(since, *arms)


@pytest.mark.parametrize(
    ("control", "scores"),
    [
        (successes(33, 66) + [None] * 44, successes(55, 110)),
        # Only the control's successes are lost, so the scored sessions alone show a lift too.
        (successes(11, 66) + [None] * 44, successes(55, 110)),
        (successes(55, 110), [1] * 55 + [None] * 55),
    ],
)
def test_no_verdict_rests_on_what_sessions_with_no_score_would_have_got(control, scores):
    found = against_control(control, scores)
    assert found.finding == "undecided"
    assert found.difference.low < 0 < found.difference.high
    assert "depends on the sessions with no score" in found.summary


def test_lost_scores_do_not_pass_for_no_difference():
    found = against_control(successes(2000, 4000), successes(2000, 3000) + [None] * 1000)
    assert (found.finding, found.more_sessions) == ("undecided", 0)


def test_a_lift_is_found_where_both_arms_grade_the_same_sample():
    control, scores = (successes(n, 400) + [None] * 1600 for n in (160, 260))
    assert against_control(control, scores).finding == "better"


def test_a_lift_within_each_period_is_found_though_the_pooled_rates_hide_it():
    found = report(
        period(0, successes(160, 200), successes(190, 200), EVEN),
        period(5000, successes(8, 40), successes(126, 360), ROLLED_OUT),
    )
    control, arm = found.arms
    assert arm.success_if_scored < control.success_if_scored
    assert (arm.comparison.finding, arm.comparison.difference.value) == ("better", approx(0.15))
    assert arm.success.value - control.success.value == approx(0.15)


def test_weights_in_the_same_ratio_are_one_period():
    tenths = {"fleet": 0.9, "off": 0.1}
    found = report(period(0, [1], [0] * 9, ROLLED_OUT), period(5000, [1], [0] * 9, tenths))
    assert [[(a.share, a.sessions) for a in each.arms] for each in found.periods] == [
        [(0.1, 2), (0.9, 18)]
    ]


def test_an_arm_added_later_meets_only_the_control_of_its_own_time():
    before, after = {"off": 1, "rules": 1}, {"off": 1, "fleet": 1}
    earlier = (results(arm, successes(20, 100), weights=before) for arm in before)
    found = report(
        in_turn(0, *earlier), period(5000, successes(80, 100), successes(80, 100), after)
    )
    assert [arm.comparison.difference.value for arm in found.arms[1:]] == approx([0, 0])
    assert found.warnings == []


def test_arms_that_never_ran_together_get_no_verdict():
    found = report(
        results("off", [0] * 50, weights={"off": 1e9, "rules": 1}),
        results("fleet", [1] * 50, weights={"fleet": 1e9, "rules": 1}),
    )
    assert found.arms[1].comparison.finding == "undecided"
    assert "same period" in found.arms[1].comparison.summary


def test_results_of_release_1_count_beside_newer_ones():
    halves = (
        period(t, successes(20, 50), successes(29, 50), w) for t, w in ((0, {}), (5000, EVEN))
    )
    assert report(*halves).arms[1].comparison.finding == "better"


@pytest.mark.parametrize(("size", "warned"), [(130, False), (160, True), (0, True)])
@pytest.mark.parametrize("stored", [EVEN, {}])
def test_sizes_are_held_against_the_stored_weights_or_else_the_settings(size, warned, stored):
    found = report(period(0, [1] * 100, [1] * size, stored), weights=None if stored else EVEN)
    assert ["do not fit their weights" in warning for warning in found.warnings] == [True] * warned


@pytest.mark.parametrize(
    ("usual", "odd", "scale"),
    [
        ([0, 1], 85, (0, 1)),
        ([0, 1], -1, (0, 1)),
        ([0.2, 0.9], 90, (0, 1)),
        ([40, 90], 8500, (0, 90)),
        ([0.2, 0.9], 1.2, None),
        ([2, 30], 100, None),
    ],
)
def test_only_a_score_far_from_the_others_is_a_stray(usual, odd, scale):
    found = report(results("off", usual * 20), results("fleet", [*usual * 20, odd]))
    assert (found.worst, found.best) == (scale or (0, odd))
    named = [f"fleet has 1 stray score: {odd}." in warning for warning in found.warnings]
    assert named == [True] * bool(scale)


def test_rare_large_rewards_still_show_a_lift():
    assert against_control([100] * 2 + [0] * 498, [100] * 30 + [0] * 470).finding == "better"


@pytest.mark.parametrize(("steps", "warned"), [(4, False), (5, True)])
def test_degraded_steps_are_a_share_of_those_that_were_counted(steps, warned):
    found = report(
        results("fleet", [1] * 50),
        results("fleet", [1], steps=100, weights=EVEN, degraded={"busy": steps}),
    )
    assert found.arms[0].degraded_share == steps / 100
    assert len(found.warnings) == warned
