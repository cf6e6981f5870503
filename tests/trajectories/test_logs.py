"""Files that grow a line at a time."""

import json

import pytest

from memcoach import ConfigError
from memcoach.trajectories import read_tools
from tests.rig.commands import run as memcoach
from tests.trajectories.samples import (
    ALL,
    CLAUDE_CODE,
    CODEX,
    EXCHANGES,
    OPENAI,
    OPENHANDS,
    item,
    lines,
    said,
)

LOGS = {name: log for name, log in ALL.items() if isinstance(log, list)}


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r", b"\n \n\n"])
@pytest.mark.parametrize("name", LOGS)
def test_a_log_reads_the_same_however_it_was_saved(read, caplog, name, end):
    saved = b"\xef\xbb\xbf" + end + lines(LOGS[name]).replace(b"\n", end)
    assert read(saved) == read(LOGS[name])
    assert not caplog.messages


def test_a_log_cut_at_any_byte_of_its_last_line_reads_up_to_it_with_a_warning(read, caplog):
    last = lines([said("user", 'naïve 🙂 "\\\x01', odd=[True, False, None, -1.5e-30])])
    whole = read(CLAUDE_CODE)
    for length in range(1, len(last) - 1):
        caplog.clear()
        assert read(lines(CLAUDE_CODE) + last[:length]) == whole
        (warning,) = caplog.messages
        assert "run.json: line 9 is cut off" in warning


def test_a_cut_line_that_an_editor_ended_is_still_a_cut_line(read):
    assert read(lines(CODEX)[:-9] + b"\r\n") == read(CODEX[:-1])


@pytest.mark.parametrize(
    ("broken", "said"),
    [
        (b'{"type": "us\n' + lines(OPENAI[:1]), "line 3, column 13"),
        (b'{"type":\n' + lines(OPENAI[:1]), "starts on line 3"),
        (b'{"type": 1,\n' + lines(OPENAI[:1]), "starts on line 3"),
        (b"{oops}", "line 3, column 2"),
        (b"tru", "line 3, column 1"),
        (b'{"a": "\xe2"}\n', "not UTF-8"),
        (b'{"role": "narrator"}', "line 3: Invalid enum value 'narrator' - at `$.role`"),
    ],
    ids=range(7),
)
def test_any_other_broken_line_is_an_error_that_names_it(read, broken, said):
    with pytest.raises(ConfigError) as raised:
        read(lines(OPENAI[:2]) + broken)
    assert said in str(raised.value)


def test_a_tools_file_may_not_be_cut_off(tmp_path):
    (tmp_path / "tools").write_text('{"name": "a"}\n{"name": "b')
    with pytest.raises(ConfigError, match="ends in mid-value"):
        read_tools(tmp_path / "tools")


@pytest.mark.parametrize(
    ("log", "odd", "kinds"),
    [
        (CLAUDE_CODE, [{"type": "new"}, said("user", 7)], "line new (1), malformed line user (1)"),
        (CODEX, [item("new"), {"type": "x", "payload": {}}], "item new (1), line x (1)"),
        (OPENHANDS, [{"source": "agent", "action": "\x1b[2J"}] * 2, "action \\x1b[2J (2)"),
        (EXCHANGES, [{"request": {"body": None}}, 7], "entry with no messages (2)"),
    ],
    ids=["claude-code", "codex", "openhands", "exchanges"],
)
def test_what_is_not_understood_is_counted_and_reported(read, caplog, log, odd, kinds):
    (run,) = read(lines(log[:1] + odd + log[1:]))
    assert run.steps == read(log)[0].steps
    (warning,) = caplog.messages
    assert warning.endswith(f"run.json: 2 not understood: {kinds}.")


def _mutations(value):
    """The value with each of its parts in turn replaced by something of another type."""
    yield from (None, 7, "x\ud83d", [[]], {"a": {}})
    if isinstance(value, dict):
        yield {"\ud83d": 1} | value
        for key, part in value.items():
            yield from (value | {key: changed} for changed in _mutations(part))
    elif isinstance(value, list):
        for at, part in enumerate(value):
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in _mutations(part))


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL)
def test_a_value_of_the_wrong_type_gives_runs_or_an_error_that_names_the_file(read, name):
    for document in _mutations(ALL[name]):
        try:
            outcome = bool(read(document))
        except ConfigError as error:
            outcome = "run.json: " in str(error)
        assert outcome, json.dumps(document)


def test_replay_shows_the_warning_and_keeps_its_json_clean(tmp_path):
    (tmp_path / "log").write_bytes(lines(CLAUDE_CODE)[:-5])
    done = memcoach("replay", "--json", tmp_path / "log")
    assert [json.loads(line)["step"] for line in done.stdout.splitlines()] == [0, 1, 2]
    assert "log: line 8 is cut off" in done.stderr
