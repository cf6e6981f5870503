import gzip
import json

import pytest

from memcoach import ConfigError, trajectories
from memcoach.trajectories import read_runs, read_tools
from memcoach.wire.messages import Tool
from tests.trajectories.samples import (
    ALL,
    ANTHROPIC,
    ATIF,
    ERROR,
    MAKE,
    MINI_SWE,
    NO_INSTRUCTIONS,
    OPENAI,
    TAU,
)


@pytest.mark.parametrize("name", ALL)
def test_each_format_is_told_apart_and_gives_the_same_run(read, name):
    (run,) = read(ALL[name])
    assert run.task == "Build it."
    assert run.instructions == ("" if name in NO_INSTRUCTIONS else "Be careful.")
    assert [step.agent for step in run.steps] == ["Building.", "It failed."]
    (call,) = run.steps[0].calls
    tool = "shell" if name == "cursor-stream" else "bash"
    assert (call.tool, call.arguments, call.result) == (tool, MAKE, ERROR)
    assert call.failed is (None if name in ("openai", "atif", "swe-agent") else True)
    assert [each.name for each in run.tools] == [tool]
    assert not run.unread


def test_what_only_some_formats_record_is_kept(read):
    assert read(ANTHROPIC)[0].tools == (Tool("bash", "Runs it."),)
    assert read(MINI_SWE)[0].steps[1].failed
    assert read(ATIF)[0].steps[1].compacted
    assert [(run.score, run.steps[1].user) for run in read(TAU * 2)] == [(0.0, "Oh.")] * 2


def test_an_agent_that_greets_first_gets_its_task_from_the_answer(read):
    assert read(OPENAI[4:])[0].task == "Oh."
    assert read(MINI_SWE[2:])[0].task == ""


def test_results_pair_with_calls_by_id_and_by_place_where_ids_repeat(read):
    def reply(*ids):
        calls = [
            {"id": id, "function": {"name": f"t{n}", "arguments": "{"}} for n, id in enumerate(ids)
        ]
        return {"role": "assistant", "tool_calls": calls}

    def result(id, text):
        return {"role": "tool", "tool_call_id": id, "content": text}

    (run,) = read(
        [
            reply("a", "b"),
            result("b", "2"),
            result("a", "1"),
            reply("a", "a"),
            result("a", "3"),
            result("a", "4"),
            result("z", "stray"),
        ]
    )
    assert [call.result for step in run.steps for call in step.calls] == ["1", "2", "3", "4"]
    assert (run.steps[0].calls[0].arguments, run.steps[1].observation) == ("{", "stray")


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + json.dumps(OPENAI).encode(),
        b"\r\n" + json.dumps(OPENAI, indent=2).replace("\n", "\r\n").encode() + b"\r\n\r\n",
        "\r\n\r\n".join(map(json.dumps, OPENAI)).encode(),
        json.dumps({"messages": OPENAI}).encode(),
    ],
    ids=["byte-order mark", "windows line ends", "a message a line", "under messages"],
)
def test_a_file_as_users_save_it_reads_the_same(read, saved):
    assert read(saved) == read(OPENAI)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b" \n", "the file is empty"),
        (b'[\n{"role": "user",\n oops}]', "line 3, column 2"),
        (json.dumps(OPENAI).encode()[:-30], "ends in mid-value"),
        (json.dumps(OPENAI).encode("utf-16"), "not UTF-8"),
        (b"[" * 100_000, "too deep"),
        ({"hello": 1}, "this is not ATIF"),
        ([], "this is not ATIF"),
        ([*OPENAI, {"role": "narrator"}], "`$[6].role`"),
        ([*TAU, {"traj": 7}], "`$[1].traj`"),
        (ATIF | {"steps": [{"message": "x"}]}, "`$.steps[0]`"),
        (json.dumps(ATIF).encode() + b"\n\n[1]", "line 3: this is not"),
    ],
    ids=range(11),
)
def test_a_broken_files_error_names_the_file_and_the_place(read, content, said):
    with pytest.raises(ConfigError, match=r"run\.json: ") as raised:
        read(content)
    assert said in str(raised.value)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(trajectories, "FILE_BYTES", 10)
    with pytest.raises(ConfigError, match="Split it"):
        read(OPENAI)


def test_a_tools_file_takes_our_form_and_the_providers(tmp_path):
    file = tmp_path / "tools.json"
    file.write_text(
        '[{"name": "a", "writes": true}, {"type": "function", "function": {"name": "b"}}]'
    )
    assert read_tools(file) == (Tool("a", writes=True), Tool("b"))
    file.write_text('[{"name": "a"}, {"writes": true}]')
    with pytest.raises(ConfigError, match=r"tools\.json: .*`name`.*\$\[1\]"):
        read_tools(file)


def test_a_gzip_file_reads_the_same_and_is_held_to_the_limit_once_unpacked(
    read, tmp_path, monkeypatch
):
    file, packed = (
        tmp_path / "run.json.gz",
        gzip.compress(json.dumps(OPENAI).encode() + b" " * 9000),
    )
    file.write_bytes(packed)
    assert read_runs(file) == read(OPENAI)
    monkeypatch.setattr(trajectories, "FILE_BYTES", 5000)
    with pytest.raises(ConfigError, match="Split it"):
        read_runs(file)
    file.write_bytes(packed[:30])
    with pytest.raises(ConfigError, match="not a whole gzip file"):
        read_runs(file)


def _calling(id, *tools):
    calls = [{"id": f"{id}{t}", "function": {"name": t, "arguments": "{}"}} for t in tools]
    return {"role": "assistant", "tool_calls": calls}


def _user(text):
    return {"role": "user", "content": text}


def test_a_result_finds_its_call_in_an_earlier_reply(read):
    answers = [{"role": "tool", "tool_call_id": id, "content": id} for id in ("1a", "2b")]
    (run,) = read([_user("Go."), _calling(1, "a"), _calling(2, "b"), *answers])
    assert [step.calls[0].result for step in run.steps] == ["1a", "2b"]


def test_user_messages_are_results_where_one_follows_every_call(read, caplog):
    said = [_calling(1, "a"), _user("Fehler 1"), _calling(2, "a", "b"), _user("Fehler 2")]
    (run,) = read([_user("Los."), *said, OPENAI[4], _user("Danke.")])
    assert (run.steps[0].calls[0].result, run.steps[1].observation) == ("Fehler 1", "Fehler 2")
    assert [step.user for step in run.steps] == ["", "", "Danke."]
    assert not caplog.messages


@pytest.mark.parametrize(
    "rest",
    [[], [_calling(2, "deploy"), _calling(3, "deploy"), _user("No.")], OPENAI[2:4]],
    ids=["one call", "results left out", "other calls have results"],
)
def test_a_user_who_cuts_in_on_a_call_stays_the_user(read, rest):
    (run,) = read([_user("Go."), _calling(1, "deploy"), _user("Stop!"), *rest])
    assert (run.steps[0].calls[0].result, run.steps[0].user) == (None, "Stop!")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (OPENAI[2:5], "no task was found, so"),
        ([*TAU, TAU[0] | {"traj": OPENAI[2:5]}], "no task was found in 1 of 2 runs"),
        (OPENAI[:2], "no reply of the agent's was found"),
        (OPENAI[:3] + OPENAI[2:], "no result was found for 1 of 2 calls"),
    ],
)
def test_a_file_says_what_it_lacks(read, caplog, content, said):
    read(content)
    (warning,) = caplog.messages
    assert f"run.json: {said}" in warning


def test_a_run_may_end_on_a_call_with_no_warning(read, caplog):
    read(OPENAI[:3])
    assert not caplog.messages
