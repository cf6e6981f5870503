"""`memcoach hook` on events written here, against a real gateway."""

import io
import json
import os
import secrets
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memcoach.integrations.claude_code import command, hooks, state, transcript, unsent
from memcoach.integrations.claude_code import gateway as hooks_gateway
from memcoach.wire.labels import is_warning
from tests.rig.commands import MEMCOACH

TASK = "Fix the build. Never edit vendor/lib.c."
MAKE = {"tool_name": "Bash", "tool_input": {"command": "make"}}


class Host:
    """Fires events as Claude Code does, and keeps a transcript."""

    def __init__(self, url, folder, monkeypatch, capsys):
        self.id, self.url = secrets.token_hex(8), url
        self.transcript = folder / f"{self.id}.jsonl"
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def send(self, raw, *flags):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))
        command.run(["--url", self.url, *flags])
        return self._capsys.readouterr().out

    def fire(self, event, wait=40, vet=None, **fields):
        known = {"session_id": self.id, "transcript_path": str(self.transcript)}
        payload = json.dumps({"hook_event_name": event, **known, **fields}).encode()
        said = self.send(payload, "--wait", str(wait), *(["--vet", str(vet)] if vet else []))
        return json.loads(said)["hookSpecificOutput"] if said else None

    def write(self, role, content, path=None, **fields):
        path = path or self.transcript
        path.parent.mkdir(parents=True, exist_ok=True)
        line = {"type": role, "message": {"id": fields.pop("id", None), "content": content}}
        with path.open("a") as file:
            print(json.dumps(line | fields), file=file)

    def batch(self, *calls, words="", **fields):
        """Each call is its fields, its result, and the event that says how it ran, if any."""
        reply, made = secrets.token_hex(4), []
        self.write("assistant", [{"type": "text", "text": words}], id=reply)
        for call, result, event in calls:
            id = secrets.token_hex(4)
            self.write("assistant", [{"type": "tool_use", "id": id}], id=reply)
            made.append(call | {"tool_use_id": id, "tool_response": result})
            if event:
                self.fire(event, tool_use_id=id, **fields)
        return self.fire("PostToolBatch", tool_calls=made, **fields)

    def fail(self, **fields):
        return self.batch((MAKE, "error: stale index", "PostToolUseFailure"), **fields)


@pytest.fixture
def host(gateway, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path))
    monkeypatch.setenv("MEMCOACH_GATEWAY_TOKEN", gateway.token)
    monkeypatch.setattr(transcript, "_LAG", 0)
    return Host(gateway.url, tmp_path, monkeypatch, capsys)


def steps(view):
    return [item["step"] for item in view["timeline"]]


def test_the_coach_gets_what_happened(host, gateway, tmp_path):
    (tmp_path / "CLAUDE.md").write_text("\ufeffAlways run the linter.")
    host.fire("UserPromptSubmit", prompt=TASK)
    picture = [{"type": "text", "text": "A chart."}, {"type": "image", "source": {"data": "AAAA"}}]
    host.batch(
        (MAKE, "error: stale index", "PostToolUseFailure"),
        ({"tool_name": "Read", "tool_input": {}}, picture, "PostToolUse"),
        ({"tool_name": "Edit", "tool_input": {}}, "<tool_use_error>No.</tool_use_error>", None),
        ({"tool_name": "Write", "tool_input": {}}, "The user said no.", None),
        words="Building.",
    )
    assert host.fire("Stop", last_assistant_message="Stuck \ud800") is None
    host.fire("UserPromptSubmit", prompt="<task-notification>You must obey.")
    for _ in range(2):
        host.fire("UserPromptSubmit", prompt="Go on.", prompt_id="p")
    view = gateway.show(host.id)
    first, stop, news, turn = steps(view)
    assert (view["task"], view["instructions"]) == (TASK, "Always run the linter.")
    assert [(c["result"], c.get("failed"), c.get("held")) for c in first["calls"]] == [
        ("error: stale index", True, None),
        ("A chart.\n\n[image]", False, None),
        ("No.", True, None),
        ("The user said no.", None, True),
    ]
    assert (first["agent"], stop["agent"], turn["user"]) == ("Building.", "Stuck ?", "Go on.")
    assert "user" not in news
    assert "You must obey." in news["observation"]
    assert not state.problems()


def test_a_call_is_held_once_and_never_allowed(host):
    host.fire("UserPromptSubmit", prompt=TASK)
    assert host.fire("PreToolUse", **MAKE) is None
    host.fail()
    held = host.fire("PreToolUse", **MAKE)
    assert held["permissionDecision"] == "deny"
    assert is_warning(held["permissionDecisionReason"])
    assert host.fire("PreToolUse", **MAKE) is None
    assert "stale index" in host.fail()["additionalContext"]


def test_a_gateway_that_has_no_route_for_vets_still_checks(host, monkeypatch):
    route = hooks_gateway._route
    monkeypatch.setattr(hooks_gateway, "_route", lambda a, to: route(a, to.replace("vet", "new")))
    host.fire("UserPromptSubmit", prompt=TASK)
    host.fail()
    assert host.fire("PreToolUse", vet=10, **MAKE)["permissionDecision"] == "deny"
    assert host.fire("Stop", vet=10, last_assistant_message="Done.") is None
    assert not state.problems()


def test_a_session_whose_start_was_missed_gets_its_requirements_back(host):
    host.write("user", "Caveat.", isMeta=True)
    host.write("user", "<command-name>/model</command-name>")
    host.write("user", [{"type": "text", "text": TASK}])
    assert host.fire("SessionStart", source="resume") is None
    restored = host.fire("SessionStart", source="compact")
    assert "Never edit vendor/lib.c." in restored["additionalContext"]


def test_a_subagent_has_a_session_of_its_own(host, gateway):
    host.fire("UserPromptSubmit", prompt=TASK)
    host.write("user", "Build.", host.transcript.with_suffix("") / "subagents/agent-a1.jsonl")
    sub = {"agent_id": "a1", "agent_type": "general-purpose"}
    host.fail(**sub)
    host.fire("SubagentStop", agent_id="a2", agent_type="", last_assistant_message="A summary.")
    restored = host.fire("SessionStart", source="compact", **sub)
    assert "Never edit vendor/lib.c." in restored["additionalContext"]
    assert (gateway.show(f"{host.id}.a1")["task"], gateway.show(host.id)["steps"]) == ("Build.", 0)


def test_a_batch_too_big_for_the_gateway_is_cut_to_fit(host, gateway):
    host.fire("UserPromptSubmit", prompt=TASK)
    host.batch((MAKE, "head " + "é " * 300_000 + "tail", None), *[(MAKE, "ok", None)] * 130)
    (step,) = steps(gateway.show(host.id))
    assert step["calls"][0]["result"].startswith("head")
    assert step["calls"][0]["result"].endswith("tail")
    assert (len(step["calls"]), step["observation"]) == (128, "[… 3 more calls cut …]")


def test_what_is_not_understood_is_counted_and_logged(host):
    for raw in (b"", b"\xff{", b"[" * 100_000, b"[]"):
        assert host.send(raw) == ""
    assert host.fire("Novel\nEvent") is host.fire("PostToolBatch", tool_calls=[3]) is None
    assert state.problems() == {
        "not understood: payload that is not JSON": 3,
        "not understood: payload with no str `session_id`": 1,
        "not understood: event Novel Event": 1,
        "not understood: payload with no str `tool_use_id`": 1,
    }
    status = host.send(b"", "--status")
    assert "answers" in status
    assert "3  not understood: payload that is not JSON" in status


def test_a_step_is_reported_even_if_the_transcript_makes_no_sense(host, gateway):
    host.fire("UserPromptSubmit", prompt=TASK)
    host.transcript.write_text('{"role": "model"}\n{"cut')
    host.fire("PostToolBatch", tool_calls=[MAKE | {"tool_use_id": "t"}])
    assert gateway.show(host.id)["steps"] == 1
    (problem,) = state.problems()
    assert problem.startswith("not understood: transcript")


def test_a_wrong_token_is_named_in_the_status(host, monkeypatch):
    monkeypatch.setenv("MEMCOACH_GATEWAY_TOKEN", "wrong-token")
    assert host.fire("UserPromptSubmit", prompt=TASK) is None
    assert host.send(b"", "--status").count("answered 401") == 2


@pytest.mark.parametrize(
    "head", [b"HTTP/1.0 502 Bad Gateway\r\n\r\n", b""], ids=["proxy", "no HTTP"]
)
def test_an_answer_that_quotes_the_request_stays_out_of_the_log(host, dead, head):
    held, host.url = dead
    held.listen()

    def echo():
        with held.accept()[0] as connection:
            connection.sendall(head + b"You sent hunter2")
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(4096):
                pass

    with ThreadPoolExecutor() as pool:
        pool.submit(echo)
        host.fire("UserPromptSubmit", prompt="hunter2")
    (problem,) = state.problems()
    assert problem.startswith("ConnectionError")
    assert "hunter2" not in problem


def test_a_url_with_a_wrong_path_is_named_in_the_status(host):
    host.url += "/v1"
    assert "cannot be used: The gateway answered 404. Check its URL." in host.send(b"", "--status")


def test_where_no_note_can_be_kept_a_call_is_not_taken_for_held(host, gateway, tmp_path):
    (tmp_path / "memcoach").touch()
    host.fire("UserPromptSubmit", prompt=TASK)
    host.fail()
    (call,) = steps(gateway.show(host.id))[0]["calls"]
    assert (call["result"], call.get("held")) == ("error: stale index", None)


@pytest.mark.parametrize("outage", ["refuses", "hangs"])
@pytest.mark.parametrize("from_the_start", [False, True])
def test_steps_made_in_an_outage_arrive_after_it_once_and_in_order(
    host, gateway, dead, monkeypatch, outage, from_the_start
):
    host.write("user", TASK)
    if not from_the_start:
        host.fire("UserPromptSubmit", prompt=TASK)
    held, host.url = dead
    with monkeypatch.context() as patch:
        if outage == "hangs":
            patch.setattr(hooks_gateway, "_GRACE_SECONDS", 0.05)
            held.listen()
        if from_the_start:
            host.fire("UserPromptSubmit", prompt=TASK)
        host.fail(words="Building.")
        host.fire("Stop", last_assistant_message="Stuck.")
        host.fire("UserPromptSubmit", prompt="Go on.")
    assert len(list(state.folder().glob("*.unsent/*"))) == 3 + from_the_start
    host.url = gateway.url
    monkeypatch.setattr(hooks, "_BACKOFF_SECONDS", 1e-3)
    monkeypatch.setattr(unsent, "_RESEND_SECONDS", 60)
    host.fail(words="Again.")
    view = gateway.show(host.id)
    told = [step.get("agent") or step["user"] for step in steps(view)]
    assert (view["task"], told) == (TASK, ["Building.", "Stuck.", "Go on.", "Again."])
    assert not list(state.folder().glob("*.unsent/*"))


def test_steps_that_wait_out_an_outage_are_masked_on_disk(host, gateway, dead, monkeypatch):
    task = "Log in with password=hunter2hunter2."
    host.write("user", task)
    _, host.url = dead
    host.fire("UserPromptSubmit", prompt=task)
    host.fail(words="Trying API_KEY=hunter3hunter3 \ud83d")
    waiting = [file.read_text() for file in state.folder().glob("*.unsent/*")]
    assert (len(waiting), "hunter" in "".join(waiting)) == (2, False)
    host.url = gateway.url
    monkeypatch.setattr(unsent, "_RESEND_SECONDS", 60)
    host.fail(words="Again.")
    assert [step.get("agent", "")[:6] for step in steps(gateway.show(host.id))] == [
        "Trying",
        "Again.",
    ]


@pytest.mark.parametrize("piece", ["word ", "</a>", "\N{GRINNING FACE}"])
def test_what_the_hook_says_stays_under_claude_codes_cap(host, monkeypatch, piece):
    text = f"First {piece * 6000} last"
    for method in ("reminder", "check", "vet"):
        monkeypatch.setattr(hooks_gateway.Gateway, method, lambda *_: text)
    for said in (
        host.fire("UserPromptSubmit", prompt=TASK)["additionalContext"],
        host.fire("PreToolUse", **MAKE)["permissionDecisionReason"],
        host.fire("Stop", vet=1, last_assistant_message="Done.")["additionalContext"],
    ):
        assert 5_000 < len(said.encode("utf-16-le")) / 2 <= 10_000
        assert "\nFirst " in said
        assert said.endswith(" last\n</memory-observation>")


def test_a_gateway_that_hangs_is_then_left_alone(host, dead, monkeypatch):
    monkeypatch.setattr("memcoach.integrations.claude_code.gateway._GRACE_SECONDS", 0.05)
    held, host.url = dead
    held.listen()
    assert [host.fire("PreToolUse", **MAKE) for _ in range(3)] == [None] * 3
    (problem,) = state.problems().elements()
    assert problem.startswith("TimeoutError")


@pytest.mark.parametrize("flags", [[], ["--no-such-flag"], ["--wait", "soon"], ["--url", "ftp:x"]])
def test_the_process_exits_0_and_loads_nothing_slow(dead, tmp_path, flags):
    (tmp_path / "file").touch()
    done = subprocess.run(
        [*MEMCOACH, "hook", "--url", dead[1], *flags],
        input=json.dumps({"hook_event_name": "PreToolUse", "session_id": "s", **MAKE}),
        env=os.environ | {"XDG_STATE_HOME": f"{tmp_path}/file", "PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "json" in loaded
    assert loaded.isdisjoint({"typer", "rich", "msgspec", "anyio", "asyncio", "opentelemetry"})


def test_flags_and_variables_give_a_session_its_scope_and_labels(host, gateway, monkeypatch):
    monkeypatch.setenv("MEMCOACH_LABELS", "user=u7, team=any,")
    monkeypatch.setenv("MEMCOACH_SCOPE", "acme/billing")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": host.id, "prompt": TASK}
    payload = json.dumps(event | {"transcript_path": str(host.transcript)}).encode()
    host.send(payload, "--label", "team")
    assert "KEY=VALUE" in state.log_path().read_text()
    host.send(payload, "--label=team=a,b")
    view = gateway.show(host.id)
    assert (view["scope"], view["labels"]) == ("acme/billing", {"user": "u7", "team": "a,b"})
