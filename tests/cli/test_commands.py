import json
import signal
import socket

import psutil
import pytest
from rich.text import Text
from typer.testing import CliRunner

from memcoach.cli import app
from memcoach.server.inspector import saved_page
from tests.rig.commands import lines, run, up
from tests.rig.servers import free_port
from tests.rig.waiting import LONG, MODEL
from tests.trajectories.samples import OPENAI


@pytest.fixture
def recorded(tmp_path):
    """The same failing call three times, under a task with markup and an escape sequence."""
    file = tmp_path / "run.json"
    file.write_text(
        json.dumps([{"role": "user", "content": "[red]Build[/] \x1b[2Jit."}, *OPENAI[2:4] * 3])
    )
    return file


def test_the_demo_fails_without_the_coach_succeeds_with_it_and_spends_nothing(model):
    text = run("demo", MEMCOACH_MODEL=MODEL).stdout
    without, coached = text.split("With the coach")
    assert "scripted" in without
    assert ("Gave up" in without, "Solved" in coached, "reminder" in coached) == (True, True, True)
    assert model.requests == []
    vet = " ".join(coached.partition("A vet")[2].split())
    assert "the model is scripted too" in vet
    assert "rm -r invoices/2024 objection The task covers" in vet
    assert vet.endswith("rm -r invoices/2023 vet passed result Invoices kept: 2024.")


def test_replay_prints_a_line_for_the_task_and_for_each_step(recorded):
    found = lines("replay", recorded)
    assert [(line["file"], line["run"], line["step"]) for line in found] == [
        (str(recorded), 0, n) for n in range(4)
    ]
    assert [line["decision"] for line in found] == ["silent", "silent", "remind", "silent"]
    assert [bool(line["reminder"]) for line in found] == [False, False, True, False]
    assert [len(line["warnings"]) for line in found] == [0, 0, 1, 1]


def test_the_timeline_shows_text_as_text(recorded):
    text = run("replay", recorded).stdout
    assert "[red]Build[/] \\x1b[2Jit." in text
    assert "1 run, 3 steps, 1 reminder, 2 warnings." in text


def test_replay_counts_a_run_with_no_step_and_puts_its_page_only_over_its_own(tmp_path):
    (file := tmp_path / "run.json").write_text(json.dumps(OPENAI[:2]))
    (page := tmp_path / "page.html").write_text(saved_page([]), encoding="utf-8")
    assert "1 run, 0 steps, 0 reminders" in run("replay", file, "--html", page).stdout
    page.write_text(mine := "<!doctype html><title>memcoach</title>My notes")
    assert "would be lost" in run("replay", file, "--html", page, status=2).stderr
    assert page.read_text() == mine
    assert "would be lost" in run("replay", "--html", file, file, status=2).stderr
    assert json.loads(file.read_text()) == OPENAI[:2]


def test_the_timeline_prints_on_a_terminal_that_is_not_utf_8(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps([{"role": "user", "content": "naïve"}]))
    assert "na\\xefve" in run("replay", tmp_path / "run.json", PYTHONIOENCODING="ascii").stdout


def test_replay_with_a_model_estimates_first_and_keeps_to_its_cap(recorded, model):
    done = run(
        "replay",
        recorded,
        recorded,
        "--json",
        "--model",
        MODEL,
        "--policy",
        "paper",
        "--max-cost",
        "0.2",
    )
    assert done.stderr.startswith(f"Estimate for {MODEL}: 16 model calls")
    causes = [json.loads(line)["degraded"] for line in done.stdout.splitlines()]
    assert (causes[0], causes[-1]) == (None, "over_budget")
    assert 2 <= len(model.requests) < 16


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["gone.json"], 2, "gone.json: No such file"),
        (["--policy", "paper"], 2, "needs a model"),
        (["--policy", "flete"], 2, "Choose from: rules, paper, fleet"),
        (["--model", "openai:mine", "--max-cost", "1"], 2, "needs a price"),
        (["--url", "nats://127.0.0.1:9"], 1, "Cannot reach NATS"),
    ],
)
def test_a_users_mistake_gets_one_clear_error_and_no_output(recorded, flags, status, said):
    done = run("replay", recorded, *flags, status=status)
    assert (said in done.stderr, done.stdout) == (True, "")


@pytest.mark.parametrize(
    "words",
    [
        "replay --max-cost",
        "eval --max-cost",
        "export --max-cost",
        "export --min-score",
        "export --test-share",
        "export --keep-silent",
    ],
)
def test_nan_is_no_number(words):
    command, flag = words.split()
    done = CliRunner().invoke(app, [command, flag, "nan", "run.json"])
    assert (done.exit_code, f"Invalid value for '{flag}'" in Text.from_ansi(done.stderr)) == (
        2,
        True,
    )


def test_an_operator_lists_shows_and_forgets(shared, tenant, recorded):
    scope = ("--tenant", tenant)
    name = lines("replay", recorded, "--url", shared.url, *scope)[0]["session"]
    (listed,) = lines("sessions", *scope, **shared.variables)
    assert (listed["session"], listed["steps"], listed["state"]) == (name, 3, "finished")
    (shown,) = lines("show", name, *scope, **shared.variables)
    assert shown["bank"].keys() >= {"status", "knowledge", "procedural"}
    assert [(r["first"], r["through"]) for r in shown["reviews"] if r["first"] <= r["through"]] == [
        (n, n) for n in range(4)
    ]
    assert "\\x1b[2J" in run("show", name, *scope, **shared.variables).stdout
    assert "no session" in run("show", name, status=1, **shared.variables).stderr
    run("forget", name, *scope, **shared.variables)
    assert lines("sessions", *scope, **shared.variables) == []
    assert "no session 'typo'" in run("forget", "typo", *scope, status=1, **shared.variables).stderr


def test_an_unreachable_redis_is_named_without_its_password():
    url = f"redis://:swordfish@127.0.0.1:{free_port()}"
    error = run("sessions", "--redis-url", url, status=1).stderr
    assert ("Cannot use Redis" in error, "swordfish" in error) == (True, False)


def test_up_keeps_its_data_and_leaves_no_process_however_it_ends(tmp_path):
    (config := tmp_path / "settings.toml").write_text("# The defaults.")
    for ending in (signal.SIGINT, signal.SIGKILL):
        with up(tmp_path / "data", "--config", config) as (process, variables):
            assert variables["MEMCOACH_CONFIG"] == str(config)
            children = psutil.Process(process.pid).children(recursive=True)
            assert len(children) == 4
            if ending == signal.SIGINT:
                process.send_signal(signal.SIGHUP)
                assert "reloaded" in process.stdout.readline()
                assert "Solved" in run("demo", "--url", variables["MEMCOACH_NATS_URL"]).stdout
                assert (
                    "Another `memcoach up`"
                    in run("up", "--data", tmp_path / "data", status=1).stderr
                )
            assert [line["steps"] for line in lines("sessions", **variables)] == [10]
            process.send_signal(ending)
            assert process.wait(LONG) == (0 if ending == signal.SIGINT else -signal.SIGKILL)
        _, alive = psutil.wait_procs(children, timeout=5)
        assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_up_says_what_is_in_its_way(tmp_path):
    error = run("up", "--data", tmp_path, status=2, PATH=str(tmp_path)).stderr
    assert "apt-get install nats-server" in error
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = run(
            "up", "--data", tmp_path, "--redis-port", taken.getsockname()[1], status=2
        ).stderr
    assert "Choose another --redis-port" in error
