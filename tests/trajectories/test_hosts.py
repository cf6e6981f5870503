"""What is particular to each host's files."""

import json

import pytest

from memcoach.trajectories.results import judged
from memcoach.wire.labels import wrap_reminder, wrap_warning
from memcoach.wire.messages import Call
from tests.trajectories.samples import (
    ANTHROPIC,
    ATIF,
    CLAUDE_CODE,
    CODEX,
    ERROR,
    EXCHANGES,
    IN_TEXT,
    MAKE,
    MINI_SWE,
    OPENAI,
    OPENHANDS,
    SWE_AGENT,
    TAU,
    TAU2,
    exchange,
    got,
    item,
    lines,
    said,
    spoke,
    stream,
    use,
)


def outcomes(step):
    return [(call.result, call.failed, call.held) for call in step.calls]


def test_a_claude_code_reply_is_one_step_even_with_results_between_its_lines(read):
    (run,) = read(
        [
            said("assistant", use("a"), "m", uuid="1"),
            said("user", got("a", "one")),
            said("assistant", use("a"), "m", uuid="1"),
            said("assistant", use("b"), "m", uuid="2"),
            said("user", got("b", "two", True)),
            {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Hurry."}},
            said("user", "<command-name>/cost</command-name>"),
            said("user", "<task-notification>done"),
            {"type": "assistant", "message": {"model": "<synthetic>", "content": "API Error"}},
        ]
    )
    (step,) = run.steps
    assert outcomes(step) == [("one", False, False), ("two", True, False)]
    assert (step.user, step.observation) == ("Hurry.", "<task-notification>done")


@pytest.mark.parametrize(
    ("text", "more", "denied"),
    [
        ("This command requires approval", {}, True),
        ("The user doesn't want to proceed with this tool use.", {}, True),
        ("Permission to use Bash has been denied.", {}, True),
        ("Not on a Friday.", {"toolDenialKind": "permission-rule"}, True),
        ("Exit code 1\nThis merge requires approval", {}, False),
        ("Exit code 126\nbash: ./x: Permission denied", {}, False),
    ],
)
def test_a_denied_call_never_ran_and_did_not_fail(read, text, more, denied):
    (run,) = read([said("assistant", use("a")), said("user", got("a", text, True), **more)])
    assert outcomes(run.steps[0]) == [(text, None if denied else True, denied)]


@pytest.mark.parametrize(
    "mark",
    [
        lambda name, _: {"isSidechain": True, "agentId": name},
        lambda name, n: {"isSidechain": True, "uuid": f"{name}{n}", "parentUuid": f"{name}{n - 1}"},
        lambda name, _: {"parent_tool_use_id": name},
    ],
    ids=["by id", "by parent", "stream-json"],
)
def test_each_subagent_is_a_run_of_its_own(read, mark):
    tasks = [said("user", name, **mark(name, 0)) for name in "xy"]
    replies = [said("assistant", f"{name} is done", **mark(name, 1)) for name in "yx"]
    main, *others = read(CLAUDE_CODE[:5] + tasks + replies + CLAUDE_CODE[5:])
    assert [main] == read(CLAUDE_CODE)
    assert [(run.task, run.steps[0].agent) for run in others] == [(n, f"{n} is done") for n in "xy"]
    assert read(tasks + replies) == others


@pytest.mark.parametrize(
    "log",
    [
        [
            *CLAUDE_CODE,
            {"type": "system", "subtype": "compact_boundary"},
            said("user", ERROR, isCompactSummary=True),
        ],
        [*CODEX, {"type": "compacted", "payload": {"message": ERROR}}],
        [*OPENHANDS, {"source": "agent", "action": "condensation", "args": {"summary": ERROR}}],
    ],
    ids=["claude-code", "codex", "openhands"],
)
def test_a_compaction_is_marked_and_its_summary_is_no_new_event(read, log):
    first, second = read(log)[0].steps
    assert (first.compacted, second.compacted) == (False, True)
    assert ERROR not in second.user + second.observation


@pytest.mark.parametrize(
    ("text", "result", "failed"),
    [
        ("Chunk ID: 1\nWall time: 1s\nProcess exited with code 0\nOutput:\nok", "ok", False),
        ('{"output": "no", "metadata": {"exit_code": 1}}', "no", True),
        ('{"stdout": "a", "stderr": "b", "exitCode": 3}', "a\nb", True),
        ("ok\n[Command finished with exit code 0]", "ok", False),
        ('{"success": false}', ..., True),
        ('{"error": "no such user"}', ..., True),
        ("Chunk ID: 1\nProcess running with session ID 4\nOutput:\nExit code: 1", ..., None),
        ("…\n[Command finished with exit code -1]", ..., None),
        ('{"error": null, "exit_code": 1}', ..., None),
        ("This refund requires approval", ..., None),
    ],
)
def test_a_result_that_states_how_the_call_ended_is_believed(text, result, failed):
    expected = Call("t", None, text if result is ... else result, failed)
    assert judged(Call("t", None, text)) == expected


def test_codex_keeps_its_own_words_out_of_the_task_and_tells_a_refusal_from_a_failure(read):
    (run,) = read(
        [
            spoke("user", "<environment_context>here</environment_context>"),
            spoke("user", "Patch it."),
            item("custom_tool_call", name="apply_patch", call_id="a", input="*** Begin Patch"),
            item("custom_tool_call_output", call_id="a", output="patch rejected by user"),
            item("tool_call", function={"name": "sh"}, arguments=MAKE),
            item("tool_result", result={"stdout": "", "stderr": ERROR, "exitCode": 2}),
        ]
    )
    assert (run.task, "here" in run.instructions) == ("Patch it.", True)
    assert [outcomes(step) for step in run.steps] == [
        [("patch rejected by user", None, True)],
        [(ERROR, True, False)],
    ]


def test_codexs_first_layout_had_no_wrappers(read):
    items = [line["payload"] for line in CODEX[2:]]
    bare = [{"id": "s", "instructions": "Be careful."}, {"record_type": "state"}, *items]
    assert read(lines(bare)) == read(CODEX)


def test_a_streamed_reply_is_put_together_unless_it_broke_off(read):
    def delta(index, type, **piece):
        return {"type": "content_block_delta", "index": index, "delta": {"type": type, **piece}}

    events = [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        delta(0, "text_delta", text="Buil"),
        delta(0, "text_delta", text="ding."),
        {"type": "content_block_start", "index": 1, "content_block": use("a")[0] | {"input": {}}},
        delta(1, "input_json_delta", partial_json='{"command": "ma'),
        delta(1, "input_json_delta", partial_json='ke"}'),
        {"type": "message_stop"},
    ]
    assert read([exchange(1, stream(*events))]) == read(EXCHANGES[:1])
    assert read([exchange(1, stream(*events[:-1]))])[0].steps == []
    assert read([exchange(1, "<html>")])[0].unread == {"response": 1}


def test_a_streamed_chat_completion_is_put_together_and_a_malformed_stream_is_counted(read):
    choices = [{"delta": {"content": "Do"}}, {"delta": {"content": "ne."}, "finish_reason": "stop"}]
    body = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
    assert read([exchange(1, body + "data: [DONE]\n")])[0].steps[0].agent == "Done."
    malformed = stream({"type": "content_block_delta"}, {"type": "message_stop"})
    assert read([exchange(1, malformed)])[0].unread == {"response": 1}


def test_requests_are_sorted_into_conversations_and_a_retry_is_no_new_step(read):
    other = exchange(1, {"choices": [{"message": OPENAI[4]}]}, [{"role": "user", "content": "Hi."}])
    overloaded = exchange(3, {"type": "error", "error": {}})
    runs = read([EXCHANGES[0], other, overloaded, EXCHANGES[1], *EXCHANGES])
    assert [(run.task, len(run.steps)) for run in runs] == [
        ("Build it.", 2),
        ("Hi.", 1),
        ("Build it.", 2),
    ]


def test_a_result_that_the_host_cleared_later_is_kept_as_first_sent(read):
    cleared = [*ANTHROPIC["messages"]]
    cleared[2] = {"role": "user", "content": got("a", "[cleared]")}
    (run,) = read([*EXCHANGES, exchange(5, {"content": "Sorry."}, cleared)])
    assert (len(run.steps), run.steps[0].calls[0].result) == (3, ERROR)


def test_calls_in_text_come_in_two_styles_and_talk_of_one_is_no_call(read):
    call = json.dumps({"name": "bash", "arguments": MAKE})
    task = "An example.\n--- NEW TASK DESCRIPTION ---\nGo.\n--- END OF NEW TASK DESCRIPTION ---"
    (run,) = read(
        [
            {"role": "user", "content": task},
            {"role": "assistant", "content": f"<tool_call>\n{call}\n</tool_call>\n" * 2},
            {"role": "user", "content": "<tool_response>\n1\n</tool_response>\n" * 2},
            IN_TEXT[2],
            {"role": "user", "content": "So that is how a call looks."},
        ]
    )
    assert run.task == "Go."
    assert run.steps[0].calls == (Call("bash", MAKE, "1"),) * 2
    assert (run.steps[0].user, run.steps[1].calls) == ("", ())


def test_openhands_joins_the_actions_of_one_reply_and_keeps_a_rejected_one(read):
    second = OPENHANDS[3] | {"id": 9}
    refusal = {"source": "user", "observation": "user_rejected", "cause": 9, "content": "No."}
    error = {"source": "agent", "observation": "error", "content": "Bad call."}
    first, rejected = read([*OPENHANDS[:5], second, refusal, error])[0].steps
    assert outcomes(first) == [(ERROR, True, False), ("No.", None, True)]
    assert (rejected.failed, rejected.observation) == (True, "Bad call.")


def test_an_older_openhands_output_has_flat_events_perhaps_in_pairs(read):
    history = [
        [{"action": "message", "content": "Build it."}, {"observation": "null"}],
        {"action": "run", "thought": "Building.", "keep_prompt": True, **MAKE},
        {"observation": "run", "content": ERROR, "exit_code": 2},
        {"action": "message", "content": "It failed."},
        {"action": "message", "content": "Oh."},
    ]
    output = {"instruction": "", "history": history, "instance_id": "x-1"}
    run, _ = read(lines([output | {"report": {"resolved": False}}, output]))
    assert (run.task, run.task_id, run.score) == ("Build it.", "x-1", 0)
    assert run.steps[0].calls == (Call("execute_bash", MAKE, ERROR, True),)
    assert (run.steps[1].agent, run.steps[1].user) == ("It failed.", "Oh.")


def test_swe_agents_own_commands_are_tools_and_a_refused_edit_failed(read):
    refused = "Your proposed edit has introduced new syntax error(s)."
    turns = [{"action": "edit 1:1\nrm = (\nend_of_edit", "observation": refused}]
    (call,) = read(SWE_AGENT | {"trajectory": turns})[0].steps[0].calls
    assert call == Call("edit", {"arguments": "1:1\nrm = (\nend_of_edit"}, refused, True)


def test_tau_runs_name_their_task_and_the_calls_that_the_agent_should_make(read):
    info = {"task": {"actions": [{"name": "bash", "kwargs": MAKE}]}}
    known, unknown = read([TAU[0] | {"task_id": 0, "info": info}, *TAU])
    (second,) = read(TAU2)
    assert (known.task_id, known.expected, unknown.expected) == ("0", (Call("bash", MAKE),), None)
    assert (second.task_id, second.expected, second.score) == ("works/7", known.expected, 1)
    assert (second.steps[1].user, second.steps[1].observation) == ("Oh.", "")


def test_an_atif_run_goes_on_in_its_continuation_without_the_copied_context(read, tmp_path, caplog):
    start = ATIF | {"steps": ATIF["steps"][:3], "continued_trajectory_ref": "more.json"}
    copied = [step | {"is_copied_context": True} for step in ATIF["steps"][:3]]
    more = ATIF | {"steps": copied + ATIF["steps"][3:4], "continued_trajectory_ref": "run.json"}
    assert len(read(start)[0].steps) == 1
    assert "goes on in more.json, which is not beside it" in caplog.text
    (tmp_path / "more.json").write_text(json.dumps(more))
    (run,) = read(start)
    assert [(s.agent, s.compacted) for s in run.steps] == [
        ("Building.", True),
        ("It failed.", False),
    ]
    assert read(more) == [run]


def test_terminus_gets_its_calls_its_shared_screen_and_its_rejections_back(read):
    screen, keys = "New Terminal Output:\n$ ls\n$ pwd", {"keystrokes": "ls\n"}
    (run,) = read(
        [
            item("function_call", name="bash_command", call_id="a", arguments=keys),
            item("function_call", name="bash_command", call_id="b", arguments=keys),
            item("function_call_output", call_id="a", output=screen),
            spoke("assistant", "So: " + json.dumps({"commands": [keys]})),
            item("function_call_output", call_id="c", output=screen),
            spoke("assistant", "{"),
            item(
                "function_call_output", call_id="d", output="Previous response had parsing errors"
            ),
        ]
    )
    shared, typed, rejected = run.steps
    assert ([call.result for call in shared.calls], shared.observation) == ([None, None], screen)
    assert (typed.calls, rejected.failed) == ((Call("bash_command", keys),), True)


@pytest.mark.parametrize("log", [OPENAI, MINI_SWE], ids=["chat", "mini-swe"])
def test_a_coachs_own_words_are_not_taken_for_the_users_or_a_failure(read, log):
    reminder = {"role": "user", "content": wrap_reminder("Never run <make> if a < b.")}
    assert read([*log[:2], reminder, *log[2:4], reminder, *log[4:]]) == read(log)
    held = log[3] | {"content": log[3]["content"].replace(ERROR, wrap_warning("It failed."))}
    (call,) = read([*log[:3], held])[0].steps[0].calls
    assert (call.held, call.failed) == (True, None)


def test_what_claude_code_says_in_the_users_name_is_not_the_users(read):
    done = "<task-notification>\nNever mind: it ended.</task-notification>"
    queued = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": done}}
    opened = "<ide_opened_file>The user opened a.c.</ide_opened_file>\nUse clang."
    (run,) = read([said("assistant", "Hi.", "m"), queued, said("user", opened)])
    assert (run.steps[0].observation, run.steps[0].user) == (done, "Use clang.")


def test_a_result_that_claude_code_wrote_before_its_call_is_still_that_calls(read):
    call = said("assistant", use("a", command="ls"), "m", uuid="1")
    (run,) = read([said("user", "Go."), said("user", got("a", "a.c"), parentUuid="1"), call])
    assert (run.task, run.steps[0].calls[0].result) == ("Go.", "a.c")
