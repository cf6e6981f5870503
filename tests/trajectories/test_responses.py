"""OpenAI's Responses items as steps."""

import json

from memcoach.trajectories import read_runs, responses
from memcoach.wire.messages import Call

ITEMS = [
    {"role": "developer", "content": "Be brief."},
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Fix it."}]},
    {"type": "reasoning", "summary": []},
    {"type": "web_search_call", "id": "w", "status": "failed", "action": {"query": "how"}},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "So."}]},
    {"type": "function_call", "call_id": "a", "name": "bash", "arguments": '{"command": "ls"}'},
    {"type": "custom_tool_call", "call_id": "b", "name": "patch", "input": "{}"},
    {"type": "custom_tool_call_output", "call_id": "b", "output": "patched"},
    {"type": "function_call_output", "call_id": "a", "output": "a.py"},
    {"type": "compaction", "encrypted_content": "x"},
    {"type": "hologram"},
    {"type": "function_call", "call_id": "c", "name": "bash", "arguments": "{broken"},
]


def test_the_items_of_one_reply_make_one_step_and_unknown_ones_are_counted():
    (run,) = responses.read(ITEMS)
    first, second = run.steps
    assert (run.instructions, run.task, first.agent) == ("Be brief.", "Fix it.", "So.")
    assert first.calls == (
        Call("web_search", {"query": "how"}, "", failed=True, id="w"),
        Call("bash", {"command": "ls"}, "a.py", id="a"),
        Call("patch", "{}", "patched", id="b"),
    )
    assert (first.compacted, second.calls[0].arguments) == (True, "{broken")
    assert run.unread == {"item hologram": 1}


def test_a_file_may_hold_the_items_bare_or_as_a_request_with_its_response(tmp_path):
    response = {"object": "response", "output": ITEMS[2:]}
    logged = {"request": {"input": "Fix it.", "instructions": "Be brief."}, "response": response}
    for document in (ITEMS, {"input": ITEMS}, logged):
        (tmp_path / "run.json").write_text(json.dumps(document))
        assert read_runs(tmp_path / "run.json") == responses.read(ITEMS)


def test_a_screenshot_is_only_mentioned(read):
    shot = {"type": "computer_screenshot", "image_url": "data:image/png;base64,AAAA"}
    call = {"type": "computer_call", "call_id": "c", "action": {"type": "screenshot"}}
    (run,) = read([call, {"type": "computer_call_output", "call_id": "c", "output": shot}])
    assert (run.steps[0].calls[0].result, run.unread) == ("[computer_screenshot]", {})


def test_a_task_that_is_kept_beside_an_empty_input_is_read(read):
    request = {"input": [], "metadata": {"problem_statement": "Fix it."}}
    reply = {"output": [{"role": "assistant", "content": "On it."}]}
    assert read({"responses_create_params": request, "response": reply})[0].task == "Fix it."
