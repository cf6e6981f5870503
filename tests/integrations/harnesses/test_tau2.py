"""tau2-bench's airline domain, with its own command line and grader. All models are scripts."""

import json
from types import SimpleNamespace

import pytest

from memcoach.research.lift.harnesses import read_trials
from tests.integrations.harnesses.running import (
    AGENT,
    COACH,
    append_only,
    asked_of,
    documented,
    last_message,
    python_of,
    run_in,
)
from tests.rig.commands import run
from tests.rig.model_server import Answer, ModelServer

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(300), pytest.mark.xdist_group("tau2")]

# Task 19 is passed by cancelling this reservation, and task 0 by changing nothing.
RESERVATION = {"reservation_id": "Z7GOZK"}
REMINDER = "The user asked for a cancellation, and none has been made."
ASKS = {"olivia_gonzalez": "Please cancel my trip.", "emma_kim": "I would like a refund."}
# The loopback Claude takes no temperature, which tau2-bench sends by default.
OPTIONS = ("--agent-llm-args", "{}", "--max-retries", "0", "--max-concurrency", "2")


def user(asked):
    if asked.turn:
        return "Thanks. ###STOP###"
    return next(words for name, words in ASKS.items() if name in json.dumps(asked.body))


def agent(asked):
    """Cancels only when it has just been reminded to. Its first turn is the harness's greeting."""
    if ASKS["emma_kim"] in asked.prompt:
        return "I cannot refund that."
    if asked.turn == 1:
        return [("get_reservation_details", RESERVATION), ("get_user_details", {"user_id": "no"})]
    if asked.turn == 2 and REMINDER in last_message(asked):
        return [("cancel_reservation", RESERVATION)]
    return "That is all."


def models(asked):
    if asked.body["model"] == COACH:
        return [("remind", {"text": REMINDER})] if "remind" in asked.tools else None
    return agent(asked) if asked.body["model"] == AGENT else user(asked)


def simulation(results, task):
    runs = json.loads((results / "results.json").read_text())["simulations"]
    return next(run for run in runs if run["task_id"] == task)


def report_of(simulation):
    replies = [message for message in simulation["messages"] if message["role"] == "assistant"]
    return replies[-1]["raw_data"]["memcoach"]


@pytest.fixture(scope="module")
def python():
    return python_of("TAU2_PYTHON")


@pytest.fixture(scope="module")
def bench(python, tmp_path_factory):
    """The documented command, on two tasks of one domain."""
    folder, words = tmp_path_factory.mktemp("tau2"), documented("memcoach bench tau2")
    words.insert(words.index("--"), "--domain=airline")
    with ModelServer(models) as server:
        printed = run_in(python, folder, server, "-m", *words, *OPTIONS, "--task-ids", 0, 19)
    runs = folder / words[words.index("--out") + 1]
    return SimpleNamespace(server=server, printed=printed, runs=runs)


def test_the_grader_passes_and_fails_and_lift_reads_its_files(bench):
    assert {(t.domain, t.task, t.coached): t.score for t in read_trials(bench.runs)} == {
        ("airline", "0", True): 1, ("airline", "19", True): 1,
        ("airline", "0", False): 1, ("airline", "19", False): 0,
    }  # fmt: skip
    assert " ".join(documented("memcoach lift runs/tau2")) in bench.printed
    table = run("lift", bench.runs / "baseline", bench.runs / "coached").stdout
    assert "airline" in table
    assert "50.0" in table


def test_reminders_follow_the_user_or_all_the_results_and_stay_there(bench):
    asked = asked_of(bench.server, AGENT, ASKS["olivia_gonzalez"])
    coached, baseline = asked[:3], asked[3:]
    assert [request.prompt.count(REMINDER) for request in asked] == [1, 2, 3, 0, 0]
    kinds = [block["type"] for block in coached[1].messages[-1]["content"]]
    assert kinds == ["tool_result", "tool_result", "text"]
    assert append_only(coached)
    assert coached[0].body | {"messages": 0} == baseline[0].body | {"messages": 0}


def test_the_user_and_the_graded_record_see_no_reminder(bench):
    users = [a for a in bench.server.requests if a.body["model"] not in (AGENT, COACH)]
    assert len(users) == 8
    assert not any(REMINDER in json.dumps(asked.body) for asked in users)
    messages = simulation(bench.runs / "coached/airline", "19")["messages"]
    assert not any(REMINDER in (message["content"] or "") for message in messages)


def test_the_coach_sees_the_policy_and_the_conversation_but_not_the_task_file(bench):
    asked = asked_of(bench.server, COACH, ASKS["olivia_gonzalez"])
    assert "Airline Agent Policy" in asked[0].prompt
    assert 'failed="true"' in asked[2].prompt
    # Until the agent names the reservation, only the ground truth does.
    assert "Z7GOZK" not in json.dumps(asked[1].body)
    assert "olivia_gonzalez" not in json.dumps(asked[1].body)
    assert "Z7GOZK" in asked[2].prompt
    assert not any("memory-observation" in request.prompt for request in asked)


def test_the_results_hold_the_coachs_report(bench):
    report = report_of(simulation(bench.runs / "coached/airline", "19"))
    assert report["reminders"] == [{"reply": n, "text": REMINDER} for n in (1, 2, 3)]
    assert (report["policy"], report["reviews"], report["degraded"]) == ("paper", 3, {})
    trial = next(t for t in read_trials(bench.runs / "coached") if t.task == "19")
    assert (trial.steps, trial.reminders, trial.coach_cost) == (3, 3, report["cost"])
    assert trial.coach_cost > 0


def test_a_held_call_never_reaches_the_environment_and_a_crash_is_a_trial(python, tmp_path):
    failing = [("cancel_reservation", {"reservation_id": "NOSUCH"})]

    def stubborn(asked):
        if asked.body["model"] != AGENT:
            return user(asked)
        if ASKS["emma_kim"] in asked.prompt:
            return Answer(status=401)
        return failing if asked.turn < 3 else "It cannot be done."

    with ModelServer(stubborn) as server:
        run_in(
            python, tmp_path, server, "-m", "memcoach", "tau2", "--", "run", "--agent", "memcoach",
            "--domain", "airline", "--agent-llm", f"anthropic/{AGENT}", *OPTIONS,
            "--task-ids", 0, 19, "--save-to", tmp_path / "out",
        )  # fmt: skip
    asked = asked_of(server, AGENT, ASKS["olivia_gonzalez"])
    assert "This call was held back" in last_message(asked[2])
    assert append_only(asked)
    held = simulation(tmp_path / "out", "19")
    assert [message["role"] for message in held["messages"]].count("tool") == 1
    assert (report_of(held)["policy"], len(report_of(held)["warnings"])) == ("rules", 1)
    assert {t.task: t.score for t in read_trials(tmp_path / "out")} == {"0": None, "19": 0}
