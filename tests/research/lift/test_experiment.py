import math

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.stats import ttest_ind

from memcoach.research.lift.experiment import reports
from memcoach.research.lift.report import Estimate, Report
from memcoach.research.lift.tally import Tallies
from tests.research.lift.results import NOW, results, successes


def reports_of(rows, effect=None, weights=None):
    tallies = Tallies(active_since=NOW - 3600, weights=weights, control=weights and "off")
    for row in rows:
        tallies.add(row)
    return reports("trial", tallies, effect)


def report(*groups, **options):
    (only,) = reports_of([row for rows in groups for row in rows], **options)
    return only


def against_control(control, scores, **options):
    return report(results("off", control), results("fleet", scores), **options).arms[1].comparison


def ends(estimate):
    return estimate.low, estimate.high


def test_binary_intervals_are_those_that_newcombe_published():
    # Statistics in Medicine 17 (1998), the worked examples of his two papers.
    assert ends(report(results("off", successes(81, 263))).arms[0].success) == approx(
        (0.2553, 0.3662), abs=1e-4
    )
    found = against_control(successes(48, 80), successes(56, 70))
    assert (found.difference.value, *ends(found.difference)) == approx(
        (0.2, 0.0524, 0.3339), abs=1e-4
    )


@pytest.mark.parametrize(("narrow", "wide", "pooled"), [(10, 30, True), (30, 10, False)])
def test_grades_with_no_skew_get_the_wider_of_students_and_welchs_interval(narrow, wide, pooled):
    control, scores = [0.2, 0.3, 0.4] * narrow, [0.1, 0.5, 0.9] * wide
    wanted = ttest_ind(scores, control, equal_var=pooled).confidence_interval()
    assert ends(against_control(control, scores).difference) == approx(tuple(wanted))


def test_an_interval_reaches_further_toward_the_rare_grades():
    success = report(results("off", [0.9] * 28 + [0.3, 0.5])).arms[0].success
    assert success.value - success.low > 1.5 * (success.high - success.value)


def test_each_way_of_ending_is_counted_and_children_add_only_cost():
    (arm,) = report(
        results("fleet", [1, 1, 1, 0], cost=1.0, reminders=2),
        results("fleet", [None], steps=3),
        results("fleet", [None] * 3, finished=False, steps=7),
        results("fleet", [None] * 2, finished=False, updated_at=NOW - 3599, cost=0.5, steps=99),
        results("fleet", [1] * 5, child=True, cost=1.0, steps=99),
    ).arms
    assert (arm.sessions, arm.scored, arm.unscored, arm.abandoned, arm.running) == (10, 4, 1, 3, 2)
    assert (arm.success.value, arm.success_if_scored) == (3 / 8, 3 / 4)
    assert (arm.steps, arm.reminders, arm.cost, arm.cost_per_session) == (8, 1, 10, 1)


def test_an_arm_that_abandons_its_failures_gains_nothing():
    def finding(**unfinished):
        lost = results("fleet", [None] * 50, finished=False, **unfinished)
        found = report(results("off", successes(50, 100)), results("fleet", [1] * 50), lost)
        return found.arms[1].comparison.finding

    assert finding() == "undecided"
    assert finding(updated_at=NOW) == "pending"


def test_a_control_whose_successes_are_slow_does_not_flatter_the_coach():
    slow = results("off", [None] * 40, finished=False, updated_at=NOW)
    found = report(results("off", successes(10, 60)), slow, results("fleet", successes(50, 100)))
    assert found.arms[1].comparison.finding == "pending"


@pytest.mark.parametrize(
    ("control", "scores", "finding", "early"),
    [
        (successes(30, 100), successes(60, 100), "better", True),
        (successes(1000, 2000), successes(900, 2000), "worse", False),
        (successes(1000, 2000), successes(1010, 2000), "no_difference", False),
        (successes(50, 100), successes(55, 100), "undecided", True),
        ([0] * 9, [1] * 9, "undecided", True),
        ([1] * 20, [1] * 20, "undecided", True),
        ([0.3] * 40, [0.7] * 40, "undecided", True),
        ([0.3] * 40, [0.1 + 0.2, 0.3] * 20, "undecided", True),
        ([0.1, 0.2] * 14, [0.8, 0.9] * 40, "undecided", True),
    ],
)
def test_findings(control, scores, finding, early):
    found = against_control(control, scores)
    assert (found.finding, found.more_sessions > 0) == (finding, early)
    assert ("more sessions" in found.summary) == early


def test_success_never_passes_the_end_of_the_scale():
    assert report(results("off", [1] * 11 + [0.5])).arms[0].success.high == 1


def test_equal_scores_claim_no_certainty():
    assert against_control([1] * 20, [1] * 20).difference.high == approx(0.161, abs=1e-3)
    assert against_control([0.5] * 40, [0.5] * 40).difference == Estimate(0)


def test_the_advice_follows_the_effect_the_weights_and_the_number_of_arms():
    def needed(*sizes, **options):
        names = ("off", "fleet", "rules")
        arms = (results(n, successes(s // 2, s)) for n, s in zip(names, sizes, strict=False))
        return report(*arms, **options).arms[1].comparison.more_sessions + sum(sizes)

    # (1.96 + 0.8416)² * (0.25 + 0.25) / 0.05² in each of two arms.
    assert needed(100, 100) == 3140
    assert needed(100, 100, effect=0.1) == 785
    assert needed(20, 180) == approx(3140 / 0.36, abs=2)
    assert needed(100, 100, 100) > 3140 * 1.5


def test_more_arms_widen_each_difference():
    two = [results("off", successes(50, 100)), results("fleet", successes(65, 100))]
    assert report(*two).arms[1].comparison.finding == "better"
    three = report(*two, results("rules", successes(50, 100)))
    assert three.arms[1].comparison.finding == "undecided"
    assert any("97.5% interval" in note for note in three.notes)


def test_an_empty_arm_is_listed_and_nothing_is_compared_with_it():
    found = report(results("fleet", [1, 0]), weights={"off": 1, "fleet": 1})
    assert [(a.arm, a.control, a.sessions, a.comparison) for a in found.arms] == [
        ("off", True, 0, None),
        ("fleet", False, 2, None),
    ]
    assert "nothing to compare" in found.notes[0]


def test_the_latest_control_holds():
    found = report(results("rules", [1], control=True, started_at=2.0), results("off", [0]))
    assert [(arm.arm, arm.control) for arm in found.arms] == [("rules", True), ("off", False)]


def test_with_no_score_at_all_no_success_is_claimed():
    found = report(results("off", [None] * 20), results("fleet", [None] * 20))
    assert [(arm.success, arm.comparison, arm.steps) for arm in found.arms] == [
        (None, None, 10)
    ] * 2
    assert "finish(score=" in found.notes[0]


def test_scores_on_another_scale_fail_at_its_bottom():
    found = report(results("off", [-10, 30, None]))
    assert (found.worst, found.best, found.effect) == (-10, 30, 2)
    assert found.arms[0].success.value == approx(10 / 3)


def test_shadow_sessions_are_kept_apart_and_never_shown_as_lift():
    rows = [
        row
        for shadow in (True, False)
        for arm, count in (("off", 10), ("fleet", 40))
        for row in results(arm, successes(count, 50), shadow=shadow)
    ]
    live, shadow = reports_of(rows)
    assert [(r.shadow, r.arms[1].sessions) for r in (live, shadow)] == [(False, 50), (True, 50)]
    assert "Better" in live.arms[1].comparison.summary
    assert "no reminder was delivered" in shadow.arms[1].comparison.summary


@given(st.lists(st.lists(st.none() | st.floats(), max_size=4), min_size=2, max_size=3))
def test_any_scores_give_finite_figures(arms):
    names = ("off", "fleet", "rules")
    rows = [r for name, s in zip(names, arms, strict=False) for r in results(name, s * 10)]
    for found in reports_of(rows, weights=dict.fromkeys(names, 1)):
        # JSON has no NaN, so one would come back as something else.
        assert msgspec.json.decode(msgspec.json.encode(found), type=Report) == found
        assert math.isfinite(found.effect)


@pytest.mark.parametrize("cost", [0, 0.1])
def test_a_model_with_no_price_does_not_pass_for_free(cost):
    notes = report(results("off", [1]), results("fleet", [1], model_calls=3, cost=cost)).notes
    assert any("no known price" in note for note in notes) == (not cost)
