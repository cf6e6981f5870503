import os

import pytest

from memcoach.integrations.claude_code import state, unsent
from memcoach.integrations.claude_code.unsent import Unsent


@pytest.fixture(params=["memory", "disk"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(unsent, "_RESEND_SECONDS", 60)
    return {} if request.param == "memory" else state.UnsentFolder("s")


def resent(steps):
    sent = []
    assert steps.resend(lambda _, step: sent.append(step.get("user") or step["agent"]))
    return sent


def test_past_the_limit_the_oldest_steps_go_and_the_users_prompts_stay(store, monkeypatch):
    monkeypatch.setattr(unsent, "_MOST_STEPS", 3)
    steps = Unsent(store, "s")
    for step in ({"user": "Stop."}, *({"agent": letter} for letter in "abcd")):
        steps.add("", step)
    assert (resent(steps), resent(steps)) == (["Stop.", "c", "d"], [])


def test_a_step_that_is_refused_or_damaged_blocks_nothing_and_one_that_fails_waits(store):
    steps, keys = Unsent(store, "s"), []
    for letter in "abcd":
        steps.add("", {"agent": letter})
    store[min(store)] = '["s", "cut'

    def send(_, step):
        keys.append(step["key"])
        raise ValueError if step["agent"] == "b" else ConnectionError

    for _ in range(2):
        with pytest.raises(ConnectionError):
            steps.resend(send)
    assert keys[0] != keys[1] == keys[2]
    assert resent(steps) == ["c", "d"]


def test_a_conversation_sends_only_its_own_steps_and_only_while_it_has_time(store, monkeypatch):
    Unsent(store, "s").add("", {"agent": "a"})
    assert resent(Unsent(store, "other")) == []
    monkeypatch.setattr(unsent, "_RESEND_SECONDS", -1)
    assert not Unsent(store, "s").resend(print)
    assert len(list(store)) == 1


@pytest.mark.parametrize("store", ["disk"], indirect=True)
def test_steps_on_disk_are_private_and_go_after_a_day(store):
    Unsent(store, "s").add("", {"agent": "a"})
    (path,) = state.folder().glob("*.unsent/*")
    assert path.parent.stat().st_mode & 0o077 == 0
    os.utime(path, (0, 0))
    state.NotesFile("later").add("batch")
    assert list(store) == []
