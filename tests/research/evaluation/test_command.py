import asyncio
import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from memcoach.errors import ConfigError, MemcoachError
from tests.research.evaluation.project import Project, recorded_run
from tests.rig.commands import MEMCOACH
from tests.rig.model_server import Answer, ModelServer, hang

A, B = "openai:a", "openai:b"
PRICED = '[prices."openai:a"]\ninput = 0\noutput = 1000\n'


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def reminds(text):
    return lambda asked: [("remind", {"text": text})] if "remind" in asked.tools else []


def test_policies_stand_side_by_side_with_the_calls_that_were_made(project, model, capsys):
    model.script = reminds("get_order failed, unlike get_user.")
    arms = project.evaluate("rules", "paper", "advisor", "off", model=[A], reference="rules")
    assert {name: arm["calls"] for name, arm in arms.items()} == {
        "rules": 0, f"paper {A}": 16, f"advisor {A}": 8, "off": 0,
    }  # fmt: skip
    assert len(model.requests) == 24
    paper = arms[f"paper {A}"]
    assert (paper["valid"]["share"], paper["cost"]) == (1, None)
    assert paper["reminders"]["grounded"]["share"] == 0.5
    assert (paper["reference"]["recall"]["share"], paper["reference"]["precision"]["of"]) == (1, 8)
    assert arms["rules"]["mistakes"]["repeated_failure"]["repeat_warning"]["before"]["count"] == 4
    printed = capsys.readouterr()
    assert f"Estimate for paper {A}: 16 model calls" in printed.err
    for text in (printed.out, (project.out / "report.html").read_text()):
        assert "Replay cannot measure task success" in text
        assert "shows no foresight" in text
        assert "Unexpected writes" not in text


@pytest.mark.parametrize("policy", ["paper", "fleet"])
def test_what_the_rules_say_for_a_model_that_fails_is_not_the_models(project, model, policy):
    model.script = lambda _: []
    arms = project.evaluate(policy, model=[A], reference="rules")
    failing = arms[f"{policy} {A}"]
    assert failing["stand_in_reminders"] == arms["rules"]["reminders"]["rate"]["count"] > 0
    assert failing["degraded"] == {"model_invalid": failing["valid"]["of"]}
    assert [
        failing["valid"]["count"],
        failing["reminders"]["rate"]["count"],
        failing["reference"]["recall"]["count"],
        failing["mistakes"]["repeated_failure"]["reminder_or_cue"]["before"]["count"],
    ] == [0] * 4


def test_a_models_cue_is_its_own(project, model):
    quotes = [{"step": 0, "quote": "Find order"}]
    cue = ("arm_cue", {"tool": "get_order", "text": "Check the id.", "quotes": quotes})
    model.script = lambda asked: None if "<step " in asked.prompt else [cue]
    assert project.evaluate("fleet", model=[A])[f"fleet {A}"]["cues"] == 2


def test_requirements_that_the_rules_restate_are_not_the_models(project, model):
    steps = [
        {"source": "user", "message": "You must never edit setup.py."},
        {"source": "agent", "message": "Looking."},
        {"source": "system", "message": "Context compacted."},
    ]
    project.file.write_text(json.dumps({"schema_version": "ATIF-v1.7", "steps": steps}))
    arm = project.evaluate("fleet", model=[A])[f"fleet {A}"]
    assert (arm["valid"]["share"], arm["stand_in_reminders"]) == (1, 1)
    assert arm["reminders"]["rate"]["count"] == 0


def test_models_at_their_own_urls_and_times_share_a_report(project, model):
    project.evaluate("advisor", model=[A])
    with ModelServer(reminds("Mind.")) as other:
        url = other.variables["OPENAI_BASE_URL"]
        arms = project.evaluate("advisor", model=[f"{B}@{url}"])
    assert [arm["reminders"]["rate"]["share"] for arm in arms.values()] == [0, 1]
    assert (len(model.requests), len(other.requests)) == (8, 8)
    assert os.environ["OPENAI_BASE_URL"] == model.variables["OPENAI_BASE_URL"]
    assert not any(url in file.read_text() for file in project.out.rglob("*.*"))


def test_only_what_changed_is_replayed(project, model):
    def calls(**flags):
        model.requests.clear()
        project.evaluate("advisor", model=[A], **flags)
        return len(model.requests)

    assert [calls(), calls(), calls(within=1), calls(fresh=True)] == [8, 0, 0, 8]
    project.holds("Find order 1.", "Find order 3.", "Find order 3.")
    assert (calls(), project.report["runs"]) == (4, 3)
    project.config.write_text("[policies.advisor]\nwindow = 2")
    assert calls() == 8
    for file in project.out.glob("replays/*/*.json"):
        file.write_text("")
    assert calls() == 8


def test_an_arm_that_lacks_a_run_is_left_out(project):
    project.evaluate("off")
    project.holds("Find order 1.", "Find order 3.")
    assert list(project.evaluate("rules")) == ["rules"]
    assert "Left out: off, with 1 of 2 runs done." in project.report["notes"]


def test_an_arm_of_other_settings_does_not_pass_for_todays(project, model):
    project.evaluate("advisor", model=[A])
    project.evaluate("rules")
    assert len(project.report["notes"]) == 1
    project.config.write_text(f"max_tokens = 10\n{PRICED}")
    project.evaluate("rules")
    assert f"advisor {A} was replayed under other settings" in project.report["notes"][1]
    assert list(project.evaluate("rules", "advisor", model=[A], max_cost=0)) == ["rules"]


def test_no_replay_of_the_old_model_outlives_fresh(project, model):
    project.config.write_text(f"max_tokens = 10\n{PRICED}")
    model.script = reminds("Old.")
    project.evaluate("advisor", "always", model=[A])
    model.script = reminds("Newer.")
    project.holds("Find order 1.")
    with pytest.raises(MemcoachError, match="without --fresh, resumes"):
        project.evaluate("advisor", "always", model=[A], fresh=True, max_cost=0.012)
    project.holds("Find order 1.", "Find order 2.")
    arms = project.evaluate("advisor", "always", model=[A])
    assert [arm["reminders"]["median_chars"] for arm in arms.values()] == [6, 6]


@pytest.mark.parametrize("name", ["report.json", "report.html"])
def test_a_report_of_the_users_own_is_not_overwritten(project, name):
    project.out.mkdir()
    (project.out / name).write_text("Mine.")
    with pytest.raises(ConfigError, match=f"{name} is not an evaluation's"):
        project.evaluate("rules")
    assert [file.read_text() for file in project.out.iterdir()] == ["Mine."]


def test_runs_go_at_once(project, model):
    both = asyncio.Barrier(2)

    async def together(_):
        await both.wait()

    model.script = together
    project.evaluate("advisor", model=[A])
    assert model.most_in_flight == 2


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_it_resumes_after_being_stopped(project, model, sent, status):
    stuck = threading.Event()
    model.script = lambda asked: stuck.set() or hang(asked) if "order 2" in asked.prompt else None
    flags = ["--policy", "advisor", "--model", A, "--jobs", "1", "--out", project.out]
    command = [*MEMCOACH, "eval", project.file, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        stuck.wait(60)
        process.send_signal(sent)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    model.script = lambda _: None
    model.requests.clear()
    assert project.evaluate("advisor", model=[A])[f"advisor {A}"]["calls"] == 8
    assert ["order 2" in asked.prompt for asked in model.requests] == [True] * 4


def test_max_cost_stops_the_spending_and_more_of_it_resumes(project, model):
    # A call may cost a cent, and does cost 0.6 of one.
    project.config.write_text(f"max_tokens = 10\n{PRICED}")
    assert list(project.evaluate("rules", "advisor", model=[A], max_cost=0)) == ["rules"]
    assert not model.requests
    with pytest.raises(MemcoachError, match="may not fit --max-cost"):
        project.evaluate("advisor", model=[A], max_cost=0.036)
    assert len(model.requests) == 5
    arm = project.evaluate("advisor", model=[A], max_cost=1)[f"advisor {A}"]
    assert (len(model.requests), arm["degraded"], arm["cost"]) == (9, {}, pytest.approx(0.048))


def test_a_model_that_never_answers_stops_its_arm_and_an_outage_is_redone(project, model):
    model.script = lambda _: Answer(status=404)
    with pytest.raises(MemcoachError, match="does not answer: HTTP 404"):
        project.evaluate("advisor", "rules", model=[A], jobs=1)
    assert ([arm["name"] for arm in project.report["arms"]], len(model.requests)) == (["rules"], 3)
    answers = iter([Answer(status=404)])
    model.script = lambda _: next(answers, None)
    valid = [project.evaluate("advisor", model=[A])[f"advisor {A}"]["valid"] for _ in range(2)]
    assert ([share["count"] for share in valid], len(model.requests)) == ([7, 8], 3 + 8 + 4)


def test_text_stays_text_and_secrets_stay_masked(project, model):
    project.holds("Log in with password=hunter2hunter2.")
    model.script = lambda asked: [("remind", {"text": f"<img src=x> {asked.prompt[-300:]}"})]
    project.file = project.file.rename(project.file.with_name("<b>.json"))
    project.evaluate("advisor", model=[A])
    page = (project.out / "report.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "Log in with" in page
    assert not any(text in page for text in ("<img", "<b>", "hunter2"))


@pytest.mark.parametrize(
    ("policy", "flags", "message"),
    [
        ("flete", {}, "There is no policy 'flete'"),
        ("paper", {}, "needs a model"),
        ("rules", {"model": [A]}, "no policy uses one"),
        ("paper", {"model": ["a"]}, "not a model name"),
        ("paper", {"model": [f"{A}@http://"]}, "write the URL"),
        ("paper", {"model": [f"{A}@127.0.0.1:9/v1"]}, "URL of openai:a as"),
        ("paper", {"model": [A, f"{A}@http://127.0.0.1:9"]}, "at two URLs"),
        ("paper", {"model": [A, B], "reference": "paper"}, "exactly one of"),
        ("paper", {"model": [A], "max_cost": 1}, "needs a price"),
    ],
)
def test_a_mistaken_flag_is_named_before_anything_is_written(project, policy, flags, message):
    with pytest.raises(ConfigError, match=message):
        project.evaluate(policy, **flags)
    assert not project.out.exists()


def test_a_missing_extra_is_named_before_any_call(project, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "statsmodels", None)
    with pytest.raises(ConfigError, match="needs the 'eval' extra"):
        project.evaluate("advisor", model=[A])
    assert not model.requests


def test_a_broken_character_and_a_run_with_no_step_are_no_obstacle(project):
    odd = recorded_run("Find \ud83d.") | {"info": {"task": {"actions": []}}}
    odd["traj"][1]["tool_calls"][0]["function"]["name"] = "o`d`d\ud83d"
    odd["traj"][3]["tool_calls"][0]["function"]["arguments"] = "[" * 600 + '"\\ud83d"' + "]" * 600
    project.file.write_text(json.dumps([odd, {"traj": odd["traj"][:1]}]))
    assert project.evaluate("rules")["rules"]["reminders"]["rate"]["of"] == 5
    assert "o`d`d" in (project.out / "report.html").read_text()
