from tests.trajectories.samples import CURSOR, CURSOR_STREAM, MAKE, blocks, cursor_call, lines


def test_a_transcript_keeps_its_task_and_calls_and_says_that_it_has_no_results(read, caplog):
    asked = "<attached_files>\nNever.md\n</attached_files>\n<user_query>\nAgain.\n</user_query>"
    (run,) = read(lines([*CURSOR, {"role": "user", "message": {"content": blocks(asked)}}]))
    assert run.task == "Build it."
    assert [(step.agent, step.user) for step in run.steps] == [
        ("Building.", ""),
        ("It failed.", "Again."),
    ]
    assert [(call.arguments, call.result) for call in run.steps[0].calls] == [(MAKE, None)]
    (warning,) = caplog.messages
    assert "no result was found for 1 of 1 calls" in warning


def test_calls_of_one_reply_end_in_any_order_and_each_in_its_own_way(read):
    log = [
        *CURSOR_STREAM[:2],
        cursor_call("started", "a", "read", args={"path": "a", "toolCallId": "a"}),
        cursor_call("started", "b", "shell", args=MAKE),
        cursor_call("completed", "b", "shell", result={"rejected": {"reason": "Not allowed"}}),
        cursor_call("started", "c", "read", args={"path": "c"}),
        cursor_call("completed", "c", "read", result={"error": {"errorMessage": "No file"}}),
        cursor_call("completed", "a", "read", result={"success": {"content": "text"}}),
    ]
    ((step,),) = (run.steps for run in read(lines(log)))
    assert [(c.tool, c.arguments, c.result, c.failed, c.held) for c in step.calls] == [
        ("read", {"path": "a"}, "text", False, False),
        ("shell", MAKE, "Not allowed", None, True),
        ("read", {"path": "c"}, "No file", True, False),
    ]
