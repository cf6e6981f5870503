import json

import pytest

from memcoach import ConfigError
from memcoach.research.lift import harnesses
from memcoach.research.lift.harnesses import Trial, read_trials
from tests.research.lift.harness_files import harbor_trial, report, tau2_results, write

SONNET = "anthropic/claude-sonnet-4-5"


def test_a_harbor_job_is_read_by_its_folder_or_its_result_file(tmp_path):
    harbor_trial(tmp_path, "fix-git", 1, coached=True)
    harbor_trial(tmp_path, "regex-log", 0.0)
    expected = [
        Trial("terminal-bench", "", "fix-git", 1.0, 7, SONNET, True, 0.25, 2, coach="paper m"),
        Trial("terminal-bench", "", "regex-log", 0.0, 7, SONNET, False, 0.0, 0),
    ]
    assert read_trials(tmp_path) == read_trials(tmp_path / "result.json") == expected


def test_harbor_trials_that_crashed_or_were_cut_off_have_no_score(tmp_path):
    harbor_trial(tmp_path, "crashed", None, coached=True)
    harbor_trial(tmp_path, "killed", 1, coached=True).unlink()
    harbor_trial(tmp_path, "outage", 1, coached=True, reward_valid=False)
    assert [(t.task, t.score, t.coached) for t in read_trials(tmp_path)] == [
        ("crashed", None, True),
        ("killed", None, True),
        ("outage", None, True),
    ]


def test_files_that_an_agent_left_are_not_taken_for_results(tmp_path):
    trial = harbor_trial(tmp_path, "fix-git", 0).parent
    harbor_trial(trial / "artifacts", "forged", 1)
    (trial / "notes.json").write_text("{")
    assert [trial.task for trial in read_trials(tmp_path)] == ["fix-git"]


def test_the_phases_of_a_harbor_task_are_added_up(tmp_path):
    phase = {"agent_result": {"metadata": {"n_episodes": 4, "memcoach": report(late=1, busy=2)}}}
    harbor_trial(tmp_path, "long", 1, coached=True, agent_result=None, step_results=[phase] * 2)
    (trial,) = read_trials(tmp_path)
    assert (trial.steps, trial.coach_cost, trial.reminders, trial.degraded) == (8, 0.5, 4, 6)


def test_both_of_harbors_names_for_terminal_bench_give_the_same_task(tmp_path):
    task = {"name": "terminal-bench/fix-git", "source": "terminal-bench/terminal-bench-2"}
    (trial,) = read_trials(harbor_trial(tmp_path, "fix-git", 1, config={"task": task}))
    assert (trial.benchmark, trial.task) == ("terminal-bench", "fix-git")


def test_a_lone_reward_of_any_name_is_the_score_and_several_are_ambiguous(tmp_path):
    harbor_trial(tmp_path, "a", 0, verifier_result={"rewards": {"accuracy": 0.5}})
    assert read_trials(tmp_path)[0].score == 0.5
    harbor_trial(tmp_path, "a", 0, verifier_result={"rewards": {"accuracy": 0.5, "speed": 1}})
    with pytest.raises(ConfigError, match=r"several rewards \(accuracy, speed\)"):
        read_trials(tmp_path)


def test_tau2_domains_are_read_from_one_folder_with_their_crashes(tmp_path):
    tau2_results(tmp_path / "airline/results.json", [("0", 1), ("1", None)], coached=True)
    tau2_results(tmp_path / "retail.json", [("0", 0)], domain="retail")
    write(tmp_path / "unrelated.json", [1, 2])
    assert read_trials(tmp_path) == [
        Trial("tau2-bench", "airline", "0", 1.0, 3, SONNET, True, 0.75, 2, coach="paper m"),
        Trial("tau2-bench", "airline", "1", None, 0, SONNET, True, 0.0, 0),
        Trial("tau2-bench", "retail", "0", 0.0, 3, SONNET, False, 0.0, 0),
    ]


def test_tau2_simulations_kept_in_files_of_their_own_read_the_same(tmp_path):
    path = tau2_results(tmp_path / "results.json", [("0", 1), ("1", 0)], coached=True)
    whole, document = read_trials(path), json.loads(path.read_text())
    for index, simulation in enumerate(document.pop("simulations")):
        write(tmp_path / f"simulations/{index}.json", simulation)
    assert read_trials(write(path, document)) == read_trials(tmp_path) == whole


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tau2_results(tmp_path / "results.json", [("0", 1)])
    clean = read_trials(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_trials(path) == clean


def test_what_pythons_json_writes_beyond_the_standard_is_no_obstacle(tmp_path):
    path = tau2_results(tmp_path / "results.json", [("0", 1)])
    clean, odd = read_trials(path), r'"content": "\ud83d", "cost": NaN, "role"'
    path.write_text(path.read_text().replace('"role"', odd))
    assert read_trials(path) == clean


def test_recorded_tau2_results(data):
    trials = read_trials(data / "formats/tau2/airline.5-tasks.results.json")
    assert [(t.task, t.score, t.steps) for t in trials] == [
        ("0", 1, 5), ("1", 0, 9), ("2", 0, 9), ("3", 0, 5), ("4", 0, 15),
    ]  # fmt: skip
    assert {t.domain for t in read_trials(data / "formats/tau2")} == {"airline", "telecom"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: "", "the file is empty"),
        (lambda text: text[:200], "line .* ends in mid-value"),
        (lambda text: "{}", "no result file of a harness"),
        (lambda text: "[" * 100_000, "too deep"),
        (lambda text: text * 2, "holds one JSON value"),
        (lambda text: text.replace('"reward": 1', '"reward": NaN'), "Expected `float`"),
        (lambda text: text.replace('"reward": 1', '"reward": 1e999'), "Expected `float`"),
        (lambda text: text.replace('"reward": 1', '"reward": 1e308'), "Expected `float` <="),
        (
            lambda text: text.replace('"reward": 1', '"reward": "1"'),
            r"simulations\[0\].reward_info",
        ),
    ],
)
def test_a_broken_file_is_named_with_the_cause(tmp_path, change, cause):
    path = tau2_results(tmp_path / "results.json", [("0", 1)])
    path.write_text(change(path.read_text()))
    with pytest.raises(ConfigError, match=f"results.json: .*{cause}"):
        read_trials(tmp_path)


def test_a_path_with_no_trials_or_too_large_a_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match="no trials here"):
        read_trials(tmp_path)
    with pytest.raises(ConfigError, match="No such file"):
        read_trials(tmp_path / "absent")
    with pytest.raises(ConfigError, match="name too long"):
        read_trials(tmp_path / ("a" * 300))
    monkeypatch.setattr(harnesses, "FILE_BYTES", 10)
    with pytest.raises(ConfigError, match="the file is over"):
        read_trials(tau2_results(tmp_path / "results.json", [("0", 1)]))
