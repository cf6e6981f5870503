from pytest import approx  # noqa: PT013
from scipy.stats import ttest_rel

from memcoach.research.lift.paired import compare
from tests.research.lift.results import trials

BEFORE = [1, 0, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1]
AFTER = [1, 1, 0, 1, 1, 0, 0, 1, 1, 0, 1, 1]


def run(scores, repeats=1, **fields):
    return trials({task: [score] * repeats for task, score in enumerate(scores)}, **fields)


def test_the_interval_is_paired_and_repeating_trials_does_not_narrow_it():
    wanted = ttest_rel(AFTER, BEFORE).confidence_interval()
    for repeats in (1, 8):
        (row,) = compare(run(BEFORE, repeats), run(AFTER, repeats)[::-1])[0].rows
        assert (row.difference.low, row.difference.high) == approx(tuple(wanted))
        assert (row.tasks, row.coached.trials, row.better, row.worse) == (12, 12 * repeats, 4, 1)


def test_crashes_fail_tasks_weigh_alike_and_unpaired_tasks_are_named():
    (found,) = compare(
        trials({"a": [1, 1, 1], "b": [0], "c": [1]}),
        trials({"a": [1, None], "b": [None], "d": [1]}, coached=True, coach_cost=2, reminders=1),
    )
    (row,) = found.rows
    assert (row.baseline.success.value, row.coached.success.value) == (0.5, 0.25)
    assert (row.coached.crashed, row.coached.cost, row.difference.low) == (2, 2, None)
    assert (found.only_baseline, found.only_coached) == (["c"], ["d"])
    assert [(paper.baseline, paper.coached) for paper in found.paper] == [
        (0.376, 0.459),
        (0.435, 0.459),
    ]


def test_domains_keep_their_tasks_apart_and_are_also_pooled():
    def both(airline, retail):
        return [
            *run(airline, benchmark="tau2-bench", domain="airline"),
            *run(retail, benchmark="tau2-bench", domain="retail"),
        ]

    rows = compare(both([0], [1, 1, 1]), both([1], [1, 1, 1]))[0].rows
    assert [(row.domain, row.tasks, row.difference.value) for row in rows] == [
        ("airline", 1, 1),
        ("retail", 3, 0),
        (None, 4, 0.25),
    ]


def test_what_spoils_a_comparison_is_said():
    notes = " ".join(compare(run(BEFORE), run(AFTER, agent_model="other", degraded=2))[0].notes)
    assert "different agent models (agent, other)" in notes
    assert "24 reviews failed" in notes
    assert "gave no reminder" in notes
    assert "trials with no coach" in notes
    paper, fleet = (run(AFTER, reminders=1, coached=True, coach=c) for c in ("paper", "fleet"))
    assert compare(run(BEFORE), paper)[0].notes == []
    assert "different coaches (fleet, paper)" in compare(run(BEFORE), paper + fleet)[0].notes[0]


def test_a_crash_is_no_better_than_the_worst_reward():
    (found,) = compare(run([-2, -1]), run([None, None]))
    assert (found.worst, found.rows[0].difference.value) == (-2, -0.5)


def test_a_difference_cannot_pass_the_whole_scale():
    assert compare(run([0] * 10), run([1] * 9 + [0]))[0].rows[0].difference.high == 1
