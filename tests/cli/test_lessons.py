import json

import pytest

from tests.rig.commands import lines, run


@pytest.fixture
def log(tmp_path):
    call = {"id": "1", "function": {"name": "bash", "arguments": '{"command": "jq . a"}'}}
    messages = [
        {"role": "user", "content": "Read it."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "bash: jq: command not found"},
    ]
    (path := tmp_path / "run.json").write_text(json.dumps(messages))
    return path


def test_a_replay_in_a_scope_teaches_its_later_runs_and_the_file_can_be_edited(log, tmp_path):
    file = tmp_path / "lessons.db"
    steps = lines("replay", log, log, "--scope", "acme", MEMCOACH_LESSONS_FILE=str(file))
    assert [bool(step["reminder"] or step["warnings"]) for step in steps] == [0, 0, 1, 1]
    (lesson,) = lines("lessons", "list", "acme", "--file", file)
    assert (lesson["met"], lesson["told"], lesson["warned"]) == (2, 1, 1)
    edited = run(
        "lessons", "edit", "acme", lesson["id"], "--text", "[red]Use gojq.", "--file", file
    )
    assert "[red]Use gojq." in edited.stdout
    run("lessons", "forget-session", steps[0]["session"], "--file", file)
    assert steps[0]["session"].encode() not in file.read_bytes()
    assert steps[2]["session"].encode() in file.read_bytes()


def test_changes_in_redis_are_audited(shared, tenant):
    flags = ("--tenant", tenant, "--redis-url", shared.redis.url)
    (added,) = lines("lessons", "add", "acme", "Use gojq.", "--tool", "bash", "--pin", *flags)
    assert lines("lessons", "list", *flags) == [{"scope": "acme", "lessons": 1}]
    assert "no lesson 'x'" in run("lessons", "forget", "acme", "x", *flags, status=2).stderr
    assert [(e["action"], e["detail"]) for e in lines("audit", *flags)] == [
        ("add_lesson", added["id"])
    ]


def test_a_misspelt_file_is_named_as_the_cause_and_is_not_made(tmp_path):
    file = tmp_path / "lesons.db"
    assert "--file" in run("lessons", "forget", "acme", "x", "--file", file, status=2).stderr
    assert not file.exists()
