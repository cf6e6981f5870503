"""`memcoach lift` on result files, and given what it cannot use."""

import json
import sys

import pytest

from memcoach.cli import app
from memcoach.cli.lift import lift
from memcoach.errors import MemcoachError
from tests.research.lift.harness_files import harbor_trial, tau2_results
from tests.rig.commands import documented


@pytest.fixture
def jobs(tmp_path):
    tmp_path /= "runs"
    for task in range(12):
        harbor_trial(tmp_path / "baseline", f"task-{task}", float(task < 4))
        harbor_trial(tmp_path / "coached", f"task-{task}", float(task < 9), coached=True)
    harbor_trial(tmp_path / "coached", "task-0", None, coached=True, attempt=1)
    harbor_trial(tmp_path / "baseline", "[red]alone", 1.0)
    return tmp_path / "baseline", tmp_path / "coached"


def test_the_paired_table_stands_beside_the_papers(jobs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (words,) = documented("judging/experiments.md", "memcoach lift runs")
    app(words[1:], standalone_mode=False)
    printed = " ".join(capsys.readouterr().out.split())
    assert "all 12 33.3 [13.8, 60.9] 70.8 [" in printed
    assert "Sonnet 4.5 acting, Opus 4.6 coaching 37.6 45.9 +8.3" in printed
    assert "The paper's figures are from Wu et al." in printed
    assert "coached 13 1 " in printed
    assert "Left out 1 task that only the baseline has: [red]alone" in printed


def test_the_trials_say_which_side_they_are_on(jobs, capsys):
    for paths in (jobs, jobs[::-1], [jobs[0].parent]):
        lift(list(paths), json=True)
        (row,) = json.loads(capsys.readouterr().out)["rows"]
        assert row["difference"]["value"] == pytest.approx(4.5 / 12)


def test_two_runs_of_one_kind_go_by_their_order(tmp_path, capsys):
    paths = [tau2_results(tmp_path / f"{n}.json", [("0", n)], coached=True) for n in (1, 0)]
    lift(paths, json=True)
    found = json.loads(capsys.readouterr().out)
    assert found["rows"][0]["difference"]["value"] == -1
    assert "The baseline has coached trials." in found["notes"]


def test_mistakes_are_named(jobs, tmp_path):
    other = tau2_results(tmp_path / "tau2.json", [("7", 1.0)], coached=True)
    for arguments, complaint in (
        ({"results": [jobs[0]]}, "None of these trials are coached"),
        ({"results": [jobs[0], other]}, "No task is in both runs.*tau2-bench task '7'"),
        ({"results": list(jobs), "experiment": "a"}, "not for files"),
        ({"effect": float("nan")}, "--effect must be"),
        ({"results": [jobs[0], jobs[0].parent]}, "would count twice"),
        ({"results": [jobs[0], jobs[0]]}, "would count twice"),
    ):
        with pytest.raises(MemcoachError, match=complaint):
            lift(**arguments)


def test_an_unknown_experiment_is_named(shared, tenant):
    with pytest.raises(MemcoachError, match="no results of an experiment 'a'"):
        lift(experiment="a", redis_url=shared.redis.url, tenant=tenant)


def test_rewards_past_one_are_no_percentages(tmp_path, capsys):
    lift([tau2_results(tmp_path / f"{n}.json", [("0", n)]) for n in (30, 45)])
    printed = " ".join(capsys.readouterr().out.split())
    assert "Tasks Baseline Coached Difference airline 1 30 45 +15 " in printed


def test_a_missing_extra_is_named(jobs, monkeypatch):
    for name in ("memcoach.research.lift.intervals", "memcoach.research.lift.paired"):
        monkeypatch.setitem(sys.modules, name, None)
    for results, extra in ((list(jobs), "eval"), (None, "server")):
        with pytest.raises(MemcoachError, match=f"needs the '{extra}' extra"):
            lift(results)
