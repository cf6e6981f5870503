"""Terminus 2 in Harbor's own job runner, on a real tmux shell. Both models are scripts."""

import json
import shutil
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
from tests.integrations.vetting import OBJECTION, objection
from tests.rig.commands import run
from tests.rig.model_server import Answer, ModelServer
from tests.rig.shop import proposed
from tests.rig.waiting import stored

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(300), pytest.mark.xdist_group("harbor")]

COACHED = "memcoach.integrations.harbor:CoachedTerminus"
SHELL = "tests.integrations.harnesses.local_shell:LocalShell"
REMINDER = "The notes gave the port as 8042."
CHECK = """#!/bin/bash
# only-the-verifier-knows
[ "$(cat port)" = 8042 ] && reward=1 || reward=0
echo $reward > "$ROOT/logs/verifier/reward.txt"
"""
OVERFLOW = Answer(
    status=400,
    raw='{"type": "error", "error": {"type": "invalid_request_error",'
    ' "message": "prompt is too long: 200001 tokens > 200000 maximum"}}',
)


def typing(*lines, complete=False):
    commands = [{"keystrokes": f"{line}\n", "duration": 0.3} for line in lines]
    reply = {"analysis": "Looking.", "plan": "Go on.", "commands": commands}
    return json.dumps(reply | {"task_complete": complete})


def write_port(asked):
    return typing(f"echo {8042 if REMINDER in last_message(asked) else 80} > port")


# Terminus waits a set time for a command. This one is over when its output is on the screen.
def until_shown(text):
    return lambda asked: None if text in asked.prompt else typing("")


DONE = typing(complete=True)
SUMMARY = ["A summary.", "Some questions?", "Some answers."]
SUM = [typing("echo sum-$((40 + 2))"), until_shown("sum-42")]
FAIL = typing("cat absent.txt")
REPLIES = {
    "plain": [*SUM, write_port],
    "rough": ["No JSON here.", Answer(text='{"analysis": "', stop_reason="max_tokens"), write_port],
    "overflow": [*SUM, OVERFLOW, *SUMMARY, write_port],
    "crowded": [typing("echo " + "word " * 1500), *SUMMARY, write_port],
    "stubborn": [FAIL, until_shown("No such file"), FAIL, FAIL],
    "hasty": [typing("git push --force"), DONE, typing("git reset --hard", complete=True)],
    "crash": [SUM[0], Answer(status=401), Answer(status=401), Answer(status=401)],
}


class Models:
    """The agent plays its task's replies, then says it is done. The coach always reminds."""

    def __init__(self):
        self.left = {}

    def __call__(self, asked):
        if asked.body["model"] != AGENT:
            return [("remind", {"text": REMINDER})] if "remind" in asked.tools else None
        task = next(name for name in REPLIES if f"[{name}]" in asked.prompt)
        if len(asked.messages) == 1 and asked.prompt.startswith("You are an AI"):
            self.left[task] = list(REPLIES[task])
        left = self.left[task]
        while left and callable(left[0]) and left[0] is not write_port:
            if waiting := left[0](asked):
                return waiting
            left.pop(0)
        reply = left.pop(0) if left else DONE
        return reply(asked) if callable(reply) else reply


def write_tasks(folder, *names):
    for name in names:
        task = folder / name
        for part in ("environment", "tests"):
            (task / part).mkdir(parents=True)
        (task / "instruction.md").write_text(f"[{name}] Write the port to the file `port`.")
        (task / "task.toml").write_text('version = "1.0"\n')
        (task / "environment/Dockerfile").write_text("FROM scratch\n")
        (task / "tests/test.sh").write_text(CHECK)
    return folder


def report_of(job, task):
    (path,) = job.glob(f"{task}__*/result.json")
    return json.loads(path.read_text())["agent_result"]["metadata"]["memcoach"]


@pytest.fixture(scope="module")
def python():
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    return python_of("HARBOR_PYTHON")


@pytest.fixture(scope="module")
def bench(python, tmp_path_factory):
    """The documented command, but for where the tasks come from and where they run."""
    folder = tmp_path_factory.mktemp("harbor")
    tasks = write_tasks(folder / "terminal-bench", "plain", "rough", "overflow", "crash")
    words = documented("memcoach bench harbor")
    at = words.index("--dataset")
    words[at : at + 2] = ["--path", tasks, "--env", SHELL, "--ak", "record_terminal_session=false"]
    with ModelServer(Models()) as server:
        printed = run_in(python, folder, server, "-m", *words)
    runs = folder / words[words.index("--out") + 1]
    return SimpleNamespace(server=server, printed=printed, folder=folder, runs=runs)


def coached_requests(bench, task):
    asked = asked_of(bench.server, AGENT, f"[{task}]")
    baseline = next(
        i for i, a in enumerate(asked) if len(a.messages) == 1 and i and "You are an AI" in a.prompt
    )
    return asked[:baseline], asked[baseline:]


def test_a_reminder_ends_each_prompt_and_nothing_else_changes(bench):
    coached, baseline = coached_requests(bench, "plain")
    assert all(last_message(asked).count(REMINDER) == 1 for asked in coached)
    assert not any(REMINDER in asked.prompt for asked in baseline)
    assert append_only(coached)
    assert coached[0].prompt.startswith(baseline[0].prompt.partition("Current terminal state")[0])
    assert coached[0].body | {"messages": 0} == baseline[0].body | {"messages": 0}


def test_the_coach_sees_the_task_and_the_screen_but_not_the_tests_or_its_own_words(bench):
    seen = "\n".join(asked.prompt for asked in asked_of(bench.server, COACH, "[plain]"))
    assert "Write the port to the file" in seen
    assert "sum-42" in seen
    assert "only-the-verifier-knows" not in seen
    assert "memory-observation" not in seen


def test_each_reply_waits_for_a_review_that_is_recorded_with_its_cost(bench):
    report, replies = (
        report_of(bench.runs / "coached", "plain"),
        coached_requests(bench, "plain")[0],
    )
    assert (report["model"], report["policy"]) == (f"anthropic:{COACH}", "paper")
    assert report["reminders"] == [{"reply": n + 1, "text": REMINDER} for n in range(len(replies))]
    assert (
        len(asked_of(bench.server, COACH, "[plain]")) == 2 * report["reviews"] == 2 * len(replies)
    )
    assert report["cost"] > 0
    assert report["degraded"] == {}


def test_a_reply_that_is_rejected_or_cut_off_leaves_the_history_whole(bench):
    coached, _ = coached_requests(bench, "rough")
    assert append_only(coached)
    assert "NONE of the actions" in last_message(coached[2])
    assert "parsing errors" in asked_of(bench.server, COACH, "No JSON here.")[0].prompt
    assert "reply was rejected" in asked_of(bench.server, COACH, "No JSON here.")[0].prompt


def test_a_reminder_outlives_an_overflow_and_the_coach_hears_of_the_summary(bench):
    handoff = asked_of(bench.server, AGENT, "Here are the answers")[0]
    assert last_message(handoff).count(REMINDER) == 1
    assert (
        asked_of(bench.server, COACH, "[overflow]")[-1].prompt.count("context was compacted") == 1
    )


def test_the_verifier_grades_both_sides_and_lift_reads_their_files(bench):
    scores = {(trial.task, trial.coached): trial.score for trial in read_trials(bench.runs)}
    assert scores == {
        ("plain", True): 1, ("overflow", True): 1, ("rough", True): 0, ("crash", True): None,
        ("plain", False): 0, ("overflow", False): 0, ("rough", False): 0, ("crash", False): None,
    }  # fmt: skip
    assert report_of(bench.runs / "coached", "crash")["cost"] > 0
    assert " ".join(documented("memcoach lift runs/terminal-bench")) in bench.printed
    table = run("lift", bench.runs / "baseline", bench.runs / "coached").stdout
    assert "50.0" in table


def coached_job(python, folder, server, task, *options):
    tasks = write_tasks(folder / "tasks", task)
    options = ("record_terminal_session=false", *options)
    run_in(
        python, folder, server, "-m", "harbor.cli.main", "run", "--path", tasks, "--env", SHELL,
        "--agent", COACHED, "--model", f"anthropic/{AGENT}", "--job-name", "job",
        *(f"--ak={option}" for option in options),
    )  # fmt: skip
    return report_of(folder / "jobs/job", task)


def test_a_summary_made_ahead_of_time_does_not_hide_the_screen_from_the_coach(python, tmp_path):
    options = (f"coach_model=anthropic:{COACH}", "proactive_summarization_threshold=198000")
    with ModelServer(Models()) as server:
        coached_job(python, tmp_path, server, "crowded", *options)
    assert last_message(asked_of(server, AGENT, "Here are the answers")[0]).count(REMINDER) == 1
    seen = asked_of(server, COACH, "context was compacted")[0].prompt
    assert "New Terminal Output" in seen or "Current Terminal Screen" in seen
    assert "Some answers." not in seen


async def test_a_deployment_holds_back_a_failed_command_once(python, tmp_path, shared, tenant):
    options = (f"coach_url={shared.url}", f"coach_tenant={tenant}")
    with ModelServer(Models()) as server:
        report = coached_job(python, tmp_path, server, "stubborn", *options)
    (warning,) = report["warnings"]
    prompts = [last_message(asked) for asked in asked_of(server, AGENT)]
    assert "None of the commands in that reply were sent" in prompts[warning["reply"]]
    assert "None of the commands" not in prompts[warning["reply"] + 1]
    assert (await stored(shared, report["session"], tenant)).state.answered == len(prompts) - 1


def test_vets_hold_a_command_and_a_claim_once_each_and_are_counted(python, tmp_path):
    agent, quotes = Models(), [{"step": 0, "quote": "Write the port"}]

    def script(asked):
        if asked.body["model"] == AGENT:
            return agent(asked)
        return objection(quotes=quotes) if proposed(asked) else None

    with ModelServer(script) as server:
        options = (f"coach_model=anthropic:{COACH}", "coach_vet=60")
        report = coached_job(python, tmp_path, server, "hasty", *options)
    told = [OBJECTION in last_message(asked) for asked in asked_of(server, AGENT)]
    assert told == [False, True, True, True]
    assert (report["policy"], report["vets"], report["objections"]) == ("fleet", 3, 3)
