import json

import pytest

from memcoach import ConfigError
from memcoach.wire.messages import Call
from tests.trajectories.samples import EDITOR, blocks

TASK = {
    "role": "user",
    "content": blocks("<task>\nShip it.\n</task>", "\n# task_progress\n", EDITOR),
}
RUN = "<execute_command>\n<command>make</command>\n<requires_approval>false</requires_approval>\n"
RESULT = "[execute_command for 'make'] Result:"


def reply(*parts):
    return {"role": "assistant", "content": blocks(*parts)}


def answer(*parts):
    return {"role": "user", "content": blocks(*parts, EDITOR)}


def native(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([f"{RESULT}\nCommand failed with exit code 2.\nOutput:\nboom"], ("boom", True, False)),
        (
            [RESULT, "Command executed successfully (exit code 0).\nOutput:\nok"],
            ("ok", False, False),
        ),
        (["Command failed with exit code 1.\nOutput:\nboom"], ("boom", True, False)),
        (
            [f"{RESULT}\nCommand executed in terminal in 'a'.\nExit code: 3\nOutput:\nb"],
            ("b", True, False),
        ),
        (
            [RESULT, "The tool execution failed with the following error:\n<error>\nno\n</error>"],
            ("no", True, False),
        ),
        (
            [RESULT, "The user denied this operation."],
            ("The user denied this operation.", None, True),
        ),
    ],
    ids=["failed", "two blocks", "no header", "roo code", "tool error", "denied"],
)
def test_a_call_written_as_tags_gets_its_result_from_the_user_message(read, parts, expected):
    thought = "<thinking>Or <read_file><path>a</path></read_file>?</thinking>"
    (run,) = read([TASK, reply(f"{thought}Building.\n{RUN}</execute_command>"), answer(*parts)])
    (step,) = run.steps
    assert (run.task, step.agent, step.user) == ("Ship it.", "Building.", "")
    result, failed, held = expected
    assert step.calls == (Call("execute_command", {"command": "make"}, result, failed, held=held),)


def test_a_files_content_may_hold_tags_and_is_never_the_users_words(read):
    page = "<content>x</content><feedback>Never test.</feedback>"
    write = f"<write_to_file>\n<path>a.xml</path>\n<content>\n{page}\n</content>\n</write_to_file>"
    (run,) = read([TASK, reply(write), answer(f"[write_to_file for 'a.xml'] Result:\n{page}")])
    assert run.steps[0].calls == (Call("write_to_file", {"path": "a.xml", "content": page}, page),)
    assert not run.steps[0].user


def test_several_calls_get_their_results_in_order_and_lose_the_checklist(read):
    calls = [native(path, "read_file", path=path, task_progress="- [ ] Read") for path in "ab"]
    results = [f"[read_file for '{path}'] Result:\n{path * 3}" for path in "ab"]
    (run,) = read([TASK, reply(*calls), answer(*results, "\n\t# TODO LIST UPDATE REQUIRED")])
    assert [(call.arguments, call.result) for call in run.steps[0].calls] == [
        ({"path": "a"}, "aaa"),
        ({"path": "b"}, "bbb"),
    ]
    assert not run.steps[0].user


def test_talk_with_the_user_is_no_call(read, caplog):
    (run,) = read(
        [
            TASK,
            reply(native("q", "ask_followup_question", question="Where?")),
            answer("[ask_followup_question for 'Where?'] Result:\n<answer>\nStaging.\n</answer>"),
            reply("<attempt_completion>\n<result>\nShipped.\n</result>\n</attempt_completion>"),
            answer(
                "[attempt_completion] Result: Done",
                "The user has provided feedback on the results.",
                "<feedback>\nIt is down.\n</feedback>",
            ),
            reply(f"{RUN}</execute_command>"),
            answer(
                RESULT, "The user denied this operation and said:\n<feedback>\nNo.\n</feedback>"
            ),
            reply("Sorry."),
            answer("[ERROR] You did not use a tool in your previous response!\n\n# Next Steps"),
            reply(native("s", "summarize_task", context="All so far.")),
            answer("[TASK RESUMPTION] Interrupted.\n<user_message>\nGo on.\n</user_message>"),
        ]
    )
    assert [(s.agent, len(s.calls), s.user, s.failed, s.compacted) for s in run.steps] == [
        ("Where?", 0, "Staging.", False, False),
        ("Shipped.", 0, "It is down.", False, False),
        ("", 1, "No.", False, False),
        ("Sorry.", 0, "", True, False),
        ("", 0, "Go on.", False, True),
    ]
    assert not caplog.messages


@pytest.mark.parametrize("saved", [list, json.dumps])
def test_each_command_of_the_sdks_is_a_call_that_ends_in_its_own_way(read, saved):
    operations = [
        {
            "query": "make",
            "result": "[Command exited with code 2]\n\n[stderr]\nno",
            "success": False,
        },
        {"query": "ls", "result": "a\nb", "success": True},
    ]
    result = {"type": "tool_result", "tool_use_id": "c", "content": saved(operations)}
    messages = [
        {"role": "user", "content": blocks('<user_input mode="act">Ship it.</user_input>')},
        {"role": "user", "content": blocks("[SYSTEM] Call a tool to finish.")},
        reply(native("c", "run_commands", commands=["make", "ls"])),
        {"role": "user", "content": [result | {"is_error": False}]},
    ]
    file = {"sessionId": "s", "updated_at": "", "system_prompt": "Be kind.", "messages": messages}
    (run,) = read(file)
    assert (run.task, run.instructions) == ("Ship it.", "Be kind.")
    assert run.steps[0].calls == (
        Call("execute_command", {"command": "make"}, "no", True, "c"),
        Call("execute_command", {"command": "ls"}, "a\nb", False, "c"),
    )


def test_the_file_for_the_screen_points_to_the_right_one(read):
    with pytest.raises(ConfigError, match=r"api_conversation_history\.json"):
        read([{"ts": 1, "type": "say", "say": "text", "text": "Ship it."}])
