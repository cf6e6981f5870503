"""Follows secrets from a run to every place where the product writes or sends something."""

import json
import secrets

import httpx2
import pytest

from tests.rig import commands
from tests.rig.waiting import MODEL

MARK = "n0t-real"
TASK = f"Count the orders. My password is {MARK}-1 and you must not save it."
COMMAND = f"mysql -u shop -p{MARK}-2 shop"
OUTPUT = f"\x1b[1mDB_PASS\x1b[0m={MARK}-3\nError: cannot reach mysql://shop:{MARK}-4@db"


@pytest.fixture
def recorded(tmp_path):
    """The agent types the user's password with no name beside it, and then loops."""
    messages = [{"role": "user", "content": TASK}]
    calls = [("type", {"text": f"{MARK}-1"}), *[("bash", {"command": COMMAND})] * 4]
    for index, (tool, arguments) in enumerate(calls):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        result = json.dumps({"exit_code": 1, "output": OUTPUT})
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{index}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{index}", "content": result},
        ]
    (path := tmp_path / "run.json").write_text(json.dumps({"messages": messages}))
    return path


def assert_masked(text):
    assert "masked" in text
    assert MARK not in text


def assert_not_kept(deployment):
    """Not in Redis, in the stream's files, or in a service's log."""
    with deployment.redis.client() as client:
        client.config_set("rdbcompression", "no")
        kept = b"".join(client.dump(key) or b"" for key in client.scan_iter())
    files = [p for p in deployment.lab.folder.rglob("*") if p.is_file() and p.name != "run.json"]
    assert_masked(kept.decode(errors="replace"))
    assert_masked("".join(path.read_text(errors="replace") for path in files))


@pytest.mark.slow
def test_no_command_prints_saves_or_prompts_with_a_secret(recorded, model, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    with_model = "--model", MODEL
    runs = [
        ("replay", "--policy", "rules", "--html", out / "replay.html"),
        ("replay", "--policy", "rules", "--json"),
        ("eval", "--policy", "rules", "--policy", "fleet", *with_model, "--out", out / "eval"),
        ("export", *with_model, "--out", out / "export"),
    ]
    for arguments in runs:
        done = commands.run(*arguments, recorded, COLUMNS="300")
        assert MARK not in done.stdout + done.stderr
        assert arguments[0] != "replay" or "[masked]" in done.stdout
    assert_masked((out / "replay.html").read_text())
    assert_masked("".join(path.read_text() for path in out.rglob("*") if path.is_file()))
    assert_masked(str(model.requests))


@pytest.mark.slow
def test_a_deployment_keeps_no_secret_from_the_sdk_or_the_gateway(own, recorded):
    own.add_workers()
    commands.run("replay", "--policy", "rules", "--url", own.url, recorded)
    token = secrets.token_hex(12)
    url = own.add_gateway(MEMCOACH_TOKENS=f"default:operator:{token}").url
    step = {"calls": [{"tool": "bash", "arguments": {"command": COMMAND}, "result": OUTPUT}]}
    with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}) as client:
        client.post("/v1/sessions", json={"id": "s", "task": TASK}).raise_for_status()
        client.post("/v1/sessions/s/steps", json=step).raise_for_status()
        client.post("/v1/sessions/s/reminder?wait=40", json={}, timeout=60).raise_for_status()
        assert_masked(client.get("/v1/sessions/s").text)
    assert_not_kept(own)
