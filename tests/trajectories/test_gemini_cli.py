import pytest

from tests.trajectories.samples import ERROR, GEMINI, GEMINI_CHAT, GEMINI_LOG, lines

OLD = "Command: make\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: {}\nSignal: {}\n"
END = "Background PIDs: (none)\nProcess Group PGID: 7"


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"output": OLD.format("boom", 1, "(none)") + END}, ("boom", True, False)),
        (
            {"output": OLD.format("Exit Code: 1\nok", 0, "(none)") + END},
            ("Exit Code: 1\nok", False, False),
        ),
        ({"output": OLD.format("(empty)", "(none)", 9) + END}, ("", True, False)),
        (
            {"output": f"<untrusted_context>\nOutput: ok\n{END}\n</untrusted_context>"},
            ("ok", False, False),
        ),
        ({"output": "Output: a file's text"}, ("Output: a file's text", None, False)),
        ({"error": "File not found"}, ("File not found", True, False)),
        ({"error": "[Operation Cancelled] No"}, ("[Operation Cancelled] No", None, True)),
    ],
)
def test_a_result_says_how_its_call_ended(read, response, expected):
    answer = {"role": "user", "parts": [{"functionResponse": {"response": response}}]}
    (call,) = read([*GEMINI_CHAT[2:4], answer])[0].steps[0].calls
    assert (call.result, call.failed, call.held) == expected


def test_a_saved_chat_reads_the_same_under_history(read):
    assert read({"history": GEMINI_CHAT}) == read(GEMINI_CHAT)


def test_a_result_that_is_recorded_twice_is_read_once(read):
    assert read(lines(GEMINI_LOG)) == read(GEMINI)


def test_what_was_rewound_is_gone(read):
    later = [{"id": "8", "type": "user", "content": "Push."}, GEMINI_LOG[4] | {"id": "9"}]
    assert read(lines([*GEMINI_LOG, *later, {"$rewindTo": "8"}])) == read(GEMINI)


@pytest.mark.parametrize("written_out", [True, False])
def test_a_compaction_is_marked_and_neither_drops_steps_nor_repeats_them(read, written_out):
    history = [
        {"id": "a", "type": "user", "content": [{"text": f"<state_snapshot>{ERROR}"}]},
        {"id": "b", "type": "gemini", "content": "Got it. Thanks for the additional context!"},
        {"id": "c", "type": "gemini", "content": [{"text": "It failed."}]},
    ]
    after = {"id": "d", "type": "gemini", "model": "m", "content": "Next."}
    log = [*GEMINI_LOG, *history * written_out, {"$set": {"messages": history}}, after]
    (run,) = read(lines(log))
    assert [(step.agent, step.user, step.compacted) for step in run.steps] == [
        ("Building.", "", False),
        ("It failed.", "", True),
        ("Next.", "", False),
    ]


def test_attached_files_are_not_the_users_words(read):
    parts = ["Read @a.md", "\n--- Content from referenced files ---", "Never test."]
    message = {"id": "1", "type": "user", "content": [{"text": part} for part in parts]}
    assert read(GEMINI | {"messages": [message]})[0].task == "Read @a.md"


def test_two_sessions_in_one_file_are_two_runs(read):
    assert read(lines([GEMINI, GEMINI | {"sessionId": "t"}])) == read(GEMINI) * 2
