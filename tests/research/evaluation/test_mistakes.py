import json
from collections import Counter

import pytest

from memcoach.research.evaluation.mistakes import Mistake, mistakes, unjudged_tools
from memcoach.trajectories import read_tools
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Call, Step, Tool
from tests.rig import data as sets


def run_of(*calls, **fields):
    return Run(steps=[Step(calls=(call,)) for call in calls], **fields)


def make(result, failed=None, **fields):
    return Call("bash", {"command": "make"}, result, failed, **fields)


BROKEN, WORKS = make("no rule", True), make("ok", False)


@pytest.mark.parametrize(
    ("calls", "steps"),
    [
        ([BROKEN, BROKEN, BROKEN], [2, 3]),
        ([BROKEN, Call("bash", {"command": "ls"}, "a", False), BROKEN], [3]),
        ([BROKEN, WORKS, BROKEN], []),
        ([BROKEN, make(None, True, held=True)], []),
        ([make("Error: no rule")] * 2, [2]),
        ([Call("bash", {"command": ""}, "Error: no rule")] * 2, []),
    ],
)
def test_a_repeated_failure_is_a_call_that_fails_as_it_did_last_time(calls, steps):
    assert mistakes(run_of(*calls)) == [Mistake("repeated_failure", step, 0) for step in steps]


def test_a_write_is_unexpected_only_against_a_ground_truth():
    wanted = Call("add_items", {"items": [{"sku": 1}]})
    calls = (
        Call("add_items", {"items": [{"sku": 1, "colour": "red"}]}),
        Call("add_items", {"items": [{"sku": 1}, {"sku": 2}]}),
        Call("get_cart", {}),
        Call("checkout", {}),
    )
    run = run_of(*calls, expected=(wanted,))
    assert mistakes(run) == [Mistake("unexpected_write", 2, 0)]
    assert unjudged_tools(run) == {"checkout"}
    assert [found.step for found in mistakes(run, [Tool("checkout", writes=True)])] == [2, 4]
    assert [found.step for found in mistakes(run_of(*calls, expected=()))] == [1, 2]
    assert mistakes(run_of(*calls)) == []


def test_the_airline_mistakes_are_those_that_the_data_lists(data):
    facts = json.loads((data / "tau-airline/facts.json").read_text())
    raw = json.loads((data / "tau-airline/runs.json").read_text())
    tools = read_tools(data / "tau-airline/tools.json")
    found = Counter()
    for result, run in zip(raw, sets.load("tau-airline").values(), strict=True):
        replies = [i for i, message in enumerate(result["traj"]) if message["role"] == "assistant"]
        found.update(
            (mistake.kind, result["task_id"], result["trial"], replies[mistake.step - 1])
            for mistake in mistakes(run, tools)
        )
    listed = Counter(
        (kind, fact["task_id"], fact["trial"], fact[index])
        for kind, key, index in (
            ("repeated_failure", "repeated_failed_calls", "repeat_call_index"),
            ("unexpected_write", "state_changing_calls_not_in_ground_truth", "call_index"),
        )
        for fact in facts[key]
    )
    assert (found, found.total()) == (listed, 4 + 61)


@pytest.mark.slow
def test_the_coding_runs_repeat_as_many_failures_as_their_index_says(data):
    index = json.loads((data / "long/index.json").read_text())
    listed = {
        f"{entry['task']}.traj/0": entry["reruns_failed_again"]
        for entry in index
        if entry["format"] == "mini-swe-agent"
    }
    found, after_a_time_out = dict.fromkeys(listed, 0), 0
    for name, run in sets.load("mini-swe-agent").items():
        for mistake in mistakes(run):
            calls = [call for step in run.steps[: mistake.step] for call in step.calls]
            pair = [call for call in calls if call.arguments == calls[-1].arguments][-2:]
            # The index goes by return codes, and a command that was killed has none.
            timed_out = any(call.result.endswith("timed out") for call in pair)
            found[name] += not timed_out
            after_a_time_out += timed_out
    assert (found, sum(found.values()), after_a_time_out) == (listed, 96, 2)
