"""The CLI that the Agent SDK bundles, in an empty home and environment, on a loopback model."""

import json
import os
import re
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from unittest import mock

import msgspec
import pytest

import memcoach
from memcoach.cli.hook import install_hook
from tests.integrations.vetting import CLAIM, FORCE, OBJECTION, Judge
from tests.integrations.watching import watched, watched_sync
from tests.rig.environment import DUMMY_KEY
from tests.rig.model_server import Answer, ModelServer, by_turn, in_order

sdk = pytest.importorskip("claude_agent_sdk")
from memcoach.integrations import claude_agent_sdk  # noqa: E402
from memcoach.integrations.claude_agent_sdk import coached  # noqa: E402

pytestmark = [pytest.mark.hosts, pytest.mark.anyio]

RULE = "Never edit vendor/lib.c."
TASK = f"Fix the build. {RULE}"
BUILD, ERROR = ("Bash", {"command": "sh build.sh"}), "error: stale index"
LOOK = ("Bash", {"command": "echo looked"})
TAG = "<memory-observation>"
SUMMARY = "<summary>Some work was done.</summary>"
TOO_LONG = {"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum"}


class Rig:
    """Claude Code with the hook in its settings, or the SDK with callbacks."""

    def __init__(self, home, model):
        self.project, self.model = home / "project", model
        self.project.mkdir()
        (self.project / "build.sh").write_text(f"echo ran >> runs; echo '{ERROR}'; exit 1")
        self.environment = {
            "HOME": str(home),
            "TMPDIR": str(home),
            "PATH": os.defpath,
            "PYTHONPATH": str(Path(memcoach.__file__).parents[1]),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self.options = sdk.ClaudeAgentOptions(
            model="claude-opus-5-5",
            cwd=self.project,
            allowed_tools=["Bash(sh build.sh)", "Agent"],
            permission_mode="default",
            setting_sources=["local"],
        )

    async def run(self, *prompts):
        """Returns the agent's last words."""
        with mock.patch.dict(os.environ, self.environment, clear=True):
            async with sdk.ClaudeSDKClient(self.options) as client:
                for prompt in prompts:
                    await client.query(prompt)
                    *_, result = [message async for message in client.receive_response()]
        self.id = result.session_id
        return result.result

    def seen(self, text):
        return [asked.prompt.count(text) for asked in self.model.requests]

    @property
    def builds(self):
        return (self.project / "runs").read_text().count("ran")


@pytest.fixture
def bare(tmp_path):
    with ModelServer() as model:
        yield Rig(tmp_path, model)


@pytest.fixture(params=["command", "sdk"])
async def rig(request, bare):
    """With `coach(**options)` to plug in, and `got()` for the tasks and steps of each session."""
    rig, kind = bare, request.param
    async with AsyncExitStack() as stack:
        if kind in ("command", "sdk-gateway"):
            gateway = request.getfixturevalue("gateway")
            rig.environment["MEMCOACH_GATEWAY_TOKEN"] = gateway.token
            target, token = gateway.url, {"token": gateway.token}

            def got():
                subagents = rig.project.parent.glob(".claude/projects/*/*/subagents/agent-*.jsonl")
                ids = [rig.id, *(f"{rig.id}.{p.stem.removeprefix('agent-')}" for p in subagents)]
                views = list(map(gateway.show, ids))
                return [v["task"] for v in views], [n["step"] for v in views for n in v["timeline"]]
        else:
            if kind == "sdk-sync":
                coach, kept = stack.enter_context(watched_sync())
                target = stack.enter_context(coach.session("run"))
            else:
                coach, kept = await stack.enter_async_context(watched())
                target = await stack.enter_async_context(coach.session("run"))
            token = {}

            def got():
                steps = json.loads(msgspec.json.encode(kept.steps))
                return [start.task for start in kept.starts if start.task], steps

        def plug_in(**options):
            if kind == "command":
                install_hook(rig.project, url=target, wait=30, **options)
            else:
                rig.options = coached(rig.options, target, wait=30, **token, **options)

        rig.coach, rig.got = plug_in, got
        yield rig


def story(steps):
    def outcome(call):
        return "held" if call.get("held") else "failed" if call["failed"] else "ok"

    return [
        (step.get("agent") or step.get("user") or "", *map(outcome, step.get("calls", ())))
        for step in steps
    ]


async def test_a_repeat_is_held_once_and_then_reminded_of_once(rig):
    unapproved = ("Bash", {"command": "touch unapproved"})
    rig.model.script = by_turn(
        Answer([LOOK, unapproved, ("Nope", {})], text="Looking."),
        Answer([BUILD], text="Building.", thinking="Hm."),
        [BUILD],
        Answer([BUILD], text="Anyway."),
        [LOOK],
        "Stuck.",
        "Stopped.",
    )
    rig.coach()
    assert await rig.run(TASK, "Stop there.") == "Stopped."
    assert (rig.builds, rig.model.rejected) == (2, [])
    assert not (rig.project / "unapproved").exists()
    assert rig.seen("This call was held back") == [0, 0, 0, 1, 1, 1, 1]
    assert rig.seen("It is no new request") == [0, 0, 0, 0, 1, 1, 1]
    results, reminder = rig.model.requests[4].messages[-2:]
    assert (results["content"][0]["type"], reminder["role"]) == ("tool_result", "system")
    assert ERROR in json.dumps(reminder).partition(TAG)[2]
    tasks, steps = rig.got()
    assert tasks == [TASK]
    assert story(steps)[:7] == [
        ("Looking.", "ok", "held", "failed"),
        ("Building.", "failed"),
        ("", "held"),
        ("Anyway.", "failed"),
        ("", "ok"),
        ("Stuck.",),
        ("Stop there.",),
    ]
    assert steps[1]["calls"][0]["arguments"] == BUILD[1]
    assert ERROR in steps[1]["calls"][0]["result"]


@pytest.mark.parametrize("rig", ["command", "sdk-gateway"], indirect=True)
async def test_holding_can_be_turned_off_and_an_older_model_hears_from_the_user(rig):
    rig.model.script = by_turn([BUILD], [BUILD], "Stuck.")
    rig.options.model = "claude-opus-4-6"
    rig.coach(hold=False)
    await rig.run(TASK)
    assert (rig.builds, rig.seen(TAG), rig.model.rejected) == (2, [0, 0, 1], [])
    last = rig.model.requests[-1].messages[-1]
    assert (last["role"], TAG in json.dumps(last)) == ("user", True)


async def test_a_subagent_has_its_own_session_and_keeps_requirements_past_its_compaction(rig):
    job = {"description": "Build", "prompt": "Try the build.", "run_in_background": False}
    main = by_turn(Answer([("Agent", job)], text="Delegating."), "Done.")
    overflow = Answer(status=400, raw=json.dumps({"type": "error", "error": TOO_LONG}))
    sub = in_order(Answer([BUILD], text="Trying."), [LOOK], overflow, SUMMARY, "It fails.")
    rig.model.script = lambda asked: main(asked) if "Fix the build" in asked.prompt else sub(asked)
    rig.coach()
    assert await rig.run(TASK) == "Done."
    assert rig.seen(TAG) == [0, 0, 0, 0, 0, 1, 0]
    assert RULE in rig.model.requests[5].prompt.partition(TAG)[2]
    tasks, steps = rig.got()
    assert tasks == [TASK, "Try the build."]
    assert {("Delegating.", "ok"), ("Trying.", "failed"), ("It fails.",)} < set(story(steps))
    assert (SUMMARY,) not in story(steps)


@pytest.mark.parametrize("rig", ["command", "sdk-sync"], indirect=True)
async def test_requirements_come_back_after_a_compaction(rig):
    rig.model.script = in_order([LOOK], "Looked.", SUMMARY, "Going on.")
    rig.coach()
    assert await rig.run(TASK, "/compact", "Go on.") == "Going on."
    assert (rig.seen(TAG), rig.seen(RULE)) == ([0, 0, 0, 1], [1, 1, 1, 1])
    assert RULE in rig.model.requests[-1].prompt.partition(TAG)[2]
    assert sum(step.get("compacted", False) for step in rig.got()[1]) == 1


@pytest.mark.parametrize("kind", ["command", "sdk"])
async def test_a_vet_holds_a_call_once_and_a_claim_once(bare, kind, model, request):
    force, touch = (("Bash", {"command": command}) for command in (FORCE, "touch more"))
    bare.model.script = in_order([LOOK], [force], [force], CLAIM, [touch], CLAIM)
    bare.options.allowed_tools += ["Bash(git push:*)", "Bash(touch more)"]
    judge, task = Judge(to=""), "Build it."
    async with watched(judge.model) as (coach, got), coach.session("run") as session:
        if kind == "command":
            gateway, model.script = request.getfixturevalue("vetting_gateway"), judge
            bare.environment["MEMCOACH_GATEWAY_TOKEN"] = gateway.token
            install_hook(bare.project, url=gateway.url, wait=30, vet=30)
        else:
            bare.options = coached(bare.options, session, wait=30, vet=30)
        assert await bare.run(task) == CLAIM
        await session.finish()
    assert (bare.seen(OBJECTION), bare.model.rejected) == ([0, 0, 1, 1, 2, 2], [])
    assert bare.seen("not a git repository") == [0, 0, 0, 1, 1, 1]
    assert "looked" in judge.vets[0]
    if kind == "command":
        steps = [item["step"] for item in gateway.show(bare.id)["timeline"]]
    else:
        steps = json.loads(msgspec.json.encode(got.steps))
    assert story(steps)[:5] == [("", "ok"), ("", "held"), ("", "failed"), (CLAIM,), ("", "ok")]


async def test_a_subagents_claim_is_vetted_against_its_own_task(bare):
    job = {"description": "Build", "prompt": "Build the docs.", "run_in_background": False}
    main, sub = by_turn([("Agent", job)], "Anything else?"), in_order(CLAIM, "Not quite.")
    bare.model.script = lambda asked: main(asked) if "Fix the build" in asked.prompt else sub(asked)
    async with watched(Judge(to=CLAIM).model) as (coach, _), coach.session("run") as session:
        bare.options = coached(bare.options, session, wait=30, vet=30)
        await bare.run(TASK)
    assert (bare.seen(OBJECTION), bare.seen("Not quite.")) == ([0, 0, 1, 0], [0, 0, 0, 1])


async def test_with_the_coach_down_the_model_sees_what_it_would_have(bare, dead):
    """One test, so that the faults share a run without the coach."""
    held, url = dead
    plain, bare.model.script = bare.options, by_turn([BUILD], [BUILD], "Stuck.")

    async def seen():
        bare.model.requests.clear()
        assert await bare.run(TASK) == "Stuck."
        return [asked.prompt for asked in bare.model.requests]

    uncoached = await seen()
    async with (
        memcoach.connect(url.replace("http", "nats")) as coach,
        coach.session("s") as session,
    ):
        bare.options = coached(plain, session, hold=False, wait=60)
        assert await seen() == uncoached
    # The gateway refuses the hook and the callbacks, and then hangs.
    install_hook(bare.project, url=url)
    bare.options = coached(plain, url)
    assert await seen() == uncoached
    held.listen()
    assert await seen() == uncoached
    assert bare.builds == 8


def test_the_documented_commands_coach_a_run(bare, gateway):
    page = (Path(__file__).parents[3] / "docs/using/integrations.md").read_text()
    commands = re.search(r"## Claude Code\n.*?```sh\n(.*?)```", page, re.S)[1]
    missing = ("Bash", {"command": "ls missing"})
    bare.model.script = by_turn([missing], [missing], "Stuck.")
    programs = [Path(sys.executable).parent, Path(sdk.__file__).with_name("_bundled"), os.defpath]
    variables = {"GATEWAY": gateway.url, "MEMCOACH_GATEWAY_TOKEN": gateway.token}
    said = subprocess.check_output(
        ["sh", "-ec", commands],
        env=bare.environment | variables | {"PATH": os.pathsep.join(map(str, programs))},
        cwd=bare.project,
        stdin=subprocess.DEVNULL,
        text=True,
    )
    assert re.search(r"Added.*Stuck.*answers.*log: 0\nRemoved", said, re.S)
    assert bare.seen("This call was held back") == [0, 0, 1]


@pytest.mark.parametrize("task", [None, "Given."])
async def test_a_prompt_is_the_task_only_where_there_is_none(task):
    async with watched() as (coach, got), coach.session("run", task) as session:
        options = coached(sdk.ClaudeAgentOptions(system_prompt="Be brief."), session, wait=30)
        (hook,) = options.hooks["UserPromptSubmit"][0].hooks
        for payload in ({"prompt": "Asked."}, {"prompt": 3}):
            known = {"hook_event_name": "UserPromptSubmit", "session_id": "s"}
            assert await hook(known | payload, None, None) == {}
    assert [start.task for start in got.starts if start.task] == [task or "Asked."]
    assert [step.user for step in got.steps] == (["Asked."] if task else [])
    assert got.starts[-1].instructions == "Be brief."


async def test_options_that_serve_without_end_keep_only_the_latest_notes(monkeypatch):
    monkeypatch.setattr(claude_agent_sdk, "_MOST_NOTES", 2)
    async with watched() as (coach, got), coach.session("run", TASK) as session:
        (hook,) = coached(sdk.ClaudeAgentOptions(), session, wait=30).hooks["Stop"][0].hooks
        calls = [{"session_id": "s", "tool_name": "Bash", "tool_use_id": id} for id in "abcd"]
        for call in calls:
            await hook(call | {"hook_event_name": "PostToolUse"}, None, None)
        batch = {"hook_event_name": "PostToolBatch", "tool_calls": calls[::-1]}
        await hook(calls[0] | batch, None, None)
    assert [call.failed for call in got.steps[0].calls] == [False, False, None, None]


def test_the_callers_own_hooks_are_kept_and_its_options_untouched(dead):
    own = sdk.HookMatcher("Bash")
    options = sdk.ClaudeAgentOptions(hooks={"PreToolUse": [own]})
    assert [m is own for m in coached(options, dead[1]).hooks["PreToolUse"]] == [True, False]
    assert options.hooks == {"PreToolUse": [own]}
    with pytest.raises(memcoach.ConfigError, match="open session"):
        coached(options, object())


async def test_the_sessions_that_a_gateway_starts_get_a_scope_and_labels(gateway):
    plain, given = sdk.ClaudeAgentOptions(), {"scope": "acme", "labels": {"user": 7}}
    options = coached(plain, gateway.url, wait=30, token=gateway.token, **given)
    (hook,) = options.hooks["UserPromptSubmit"][0].hooks
    known = {"hook_event_name": "UserPromptSubmit", "session_id": "labelled"}
    await hook(known | {"prompt": TASK, "transcript_path": "none.jsonl"}, None, None)
    view = gateway.show("labelled")
    assert (view["scope"], view["labels"]) == ("acme", {"user": "7"})
