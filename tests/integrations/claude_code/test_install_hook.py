import json
import subprocess
import sys

import pytest

from memcoach.cli.hook import install_hook
from memcoach.errors import ConfigError
from tests.rig.commands import run

THEIRS = {"type": "command", "command": "touch café; python -m memcoach hook --status"}
SETTINGS = {
    "permissions": {"allow": ["Bash(make)"]},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [THEIRS]}], "Notification": []},
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / ".claude").mkdir()
    return tmp_path / ".claude" / "settings.local.json"


def commands(path, event):
    groups = json.loads(path.read_text())["hooks"].get(event, [])
    return [handler["command"] for group in groups for handler in group["hooks"]]


@pytest.mark.parametrize(("indent", "newline"), [(2, "\n"), ("\t", "\r\n")])
def test_adding_twice_then_removing_gives_the_file_back(tmp_path, path, indent, newline):
    original = json.dumps(SETTINGS, indent=indent, ensure_ascii=False) + "\n"
    path.write_text(original, newline=newline)
    before = path.read_bytes()
    install_hook(tmp_path)
    added = path.stat().st_ino
    install_hook(tmp_path)
    assert path.stat().st_ino == added
    theirs, ours = commands(path, "PreToolUse")
    assert (theirs, ours.endswith("-m memcoach hook || true")) == (THEIRS["command"], True)
    install_hook(tmp_path, remove=True)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_new_options_replace_the_old_even_in_a_group_with_others(tmp_path, path):
    group = {"hooks": [{"type": "command", "command": "memcoach hook --wait 3"}, THEIRS]}
    path.write_text("\ufeff" + json.dumps({"hooks": {"PreToolUse": [group], "Stop": [group]}}))
    install_hook(tmp_path, hold=False, wait=5)
    assert commands(path, "PreToolUse") == [THEIRS["command"]]
    assert ["--wait 5" in line for line in commands(path, "Stop")] == [False, True]


def test_a_memcoach_that_is_gone_does_not_stop_the_agent(tmp_path, path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "an environment" / "gone"))
    install_hook(tmp_path)
    done = subprocess.run(["sh", "-c", *commands(path, "Stop")], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.mark.parametrize(
    "line",
    [
        "uv run memcoach hook || true",
        'MEMCOACH_GATEWAY_URL=https://coach.test "$CLAUDE_PROJECT_DIR/.venv/bin/memcoach" hook',
        "memcoach hook --url 'https://coach.test/a;b' || true",
    ],
)
def test_a_command_that_the_user_adapted_is_still_ours(tmp_path, path, line):
    group = {"hooks": [{"type": "command", "command": line}]}
    path.write_text(json.dumps({"hooks": {"Stop": [group]}}))
    install_hook(tmp_path, remove=True)
    assert json.loads(path.read_text()) == {}


def test_a_hook_in_the_projects_other_file_is_mentioned(tmp_path, capsys):
    install_hook(tmp_path, shared=True)
    assert "--remove" not in capsys.readouterr().out
    for remove in (False, True):
        install_hook(tmp_path, remove=remove)
        assert "install-hook --remove --shared" in capsys.readouterr().out


def test_a_link_and_a_mode_are_kept(tmp_path, path):
    real = tmp_path / "real.json"
    real.touch(0o600)
    path.symlink_to(real)
    install_hook(tmp_path)
    assert path.is_symlink()
    assert (real.stat().st_mode & 0o777, len(commands(real, "Stop"))) == (0o600, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"a": 1,\n}', "not valid JSON.*line 3"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"a": 1, "a": 2}', "'a' twice"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[]", "JSON object"),
        (b'{"hooks": {"Stop": {}}}', "a list for each event"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_kept_whole_is_left_alone(tmp_path, path, content, cause):
    path.write_bytes(content)
    with pytest.raises(ConfigError, match=cause):
        install_hook(tmp_path)
    assert path.read_bytes() == content


def test_shared_settings_get_no_token_and_no_path(tmp_path):
    for url in ("https://me:hunter2@coach.test", "https://coach.test?token=hunter2", "coach"):
        with pytest.raises(ConfigError, match="URL"):
            install_hook(tmp_path, url=url, shared=True)
    install_hook(tmp_path, remove=True)
    assert not list(tmp_path.iterdir())
    flags = ["--shared", "--url", "https://coach.test"]
    run("install-hook", *flags, cwd=tmp_path, MEMCOACH_GATEWAY_TOKEN="hunter2")
    path = tmp_path / ".claude" / "settings.json"
    assert commands(path, "Stop") == ["memcoach hook --url https://coach.test || true"]
    assert "hunter2" not in path.read_text()


def test_the_time_limit_allows_for_a_vet(tmp_path, path):
    run("install-hook", tmp_path, "--vet", "45")
    (handler,) = json.loads(path.read_text())["hooks"]["Stop"][0]["hooks"]
    assert (handler["command"].endswith("--vet 45 || true"), handler["timeout"]) == (True, 55)
    with pytest.raises(ConfigError, match="0 to 60 seconds"):
        install_hook(tmp_path, vet=61)
    with pytest.raises(ConfigError, match="holding turned off"):
        install_hook(tmp_path, vet=10, hold=False)


def test_a_scope_and_labels_are_checked_and_stay_text(tmp_path, path):
    with pytest.raises(ConfigError, match="KEY=VALUE"):
        install_hook(tmp_path, label=["user"])
    for _ in range(2):
        install_hook(tmp_path, scope=";", label=["team=a b"])
    (ours,) = commands(path, "PreToolUse")
    assert ours.endswith("hook '--scope=;' '--label=team=a b' || true")
