"""`vet=` on the wrapped Anthropic and OpenAI clients, which do not run the tools."""

import json
from contextlib import asynccontextmanager

import anthropic
import pytest

import memcoach
from memcoach.integrations import anthropic as for_anthropic
from memcoach.integrations import openai as for_openai
from tests.integrations.clients import Beta, Chat, Messages, Responses, Stored, bash, done
from tests.integrations.vetting import CLAIM, FORCE, OBJECTION, PUSH, Judge
from tests.integrations.watching import watched, watched_sync
from tests.rig.model_server import Answer, in_order
from tests.rig.waiting import LONG, until

pytestmark = pytest.mark.hosts

both_kinds = pytest.mark.parametrize("sync", [True, False], ids=["sync", "async"])


def runs(*commands):
    return Answer([("bash", {"command": command}) for command in commands], thinking="Hm.")


class Run:
    def __init__(self, kind, client, session, got, judge, how):
        self.ran, self.session, self.got, self.judge = [], session, got, judge
        self.agent = kind(client, how, run=self.bash)

    def bash(self, command):
        self.ran.append(command)
        return bash(command)


@pytest.fixture
def start(model, no_certificates):
    @asynccontextmanager
    async def start(kind, *script, how="create", sync=True, judge=None, **options):
        model.script, judge = in_order(*script), judge or Judge()
        module = for_anthropic if issubclass(kind, Messages) else for_openai
        client = kind.connect(model, sync)

        def begin(session, got):
            wrapped = module.wrap(client, session, **{"wait": LONG, "vet": LONG} | options)
            return Run(kind, wrapped, session, got, judge, how)

        if sync:
            with watched_sync(judge.model) as (coach, got), coach.session("run") as session:
                yield begin(session, got)
                session.finish()
        else:
            async with watched(judge.model) as (coach, got), coach.session("run") as session:
                yield begin(session, got)
                await session.finish()
        await done(client.close())

    return start


def objections(model):
    return [asked.prompt.count(OBJECTION) for asked in model.requests]


@both_kinds
@pytest.mark.parametrize(
    ("kind", "how"),
    [
        *((k, how) for k in (Messages, Chat, Responses, Stored) for how in ("create", "stream")),
        *((k, how) for k in (Messages, Chat) for how in ("raw", "streaming response")),
    ],
)
async def test_a_held_reply_never_reaches_the_caller_and_goes_through_when_made_again(
    model, start, kind, how, sync
):
    script = (runs("ls"), runs("pwd", PUSH, FORCE), runs(FORCE), runs("id"), "Shall I go on?")
    async with start(kind, *script, how=how, sync=sync, judge=Judge(call=3)) as run:
        assert await run.agent.run() == "Shall I go on?"
    assert run.ran == ["ls", FORCE, "id"]
    assert objections(model) == [0, 0, 1, 1, 1]
    assert OBJECTION not in repr(run.agent.messages)
    (vet,) = run.judge.vets
    assert all(text in vet for text in ("ran ls", PUSH, FORCE))
    held, again, later = model.requests[1:4]
    assert FORCE in again.prompt.removeprefix(held.prompt)
    assert later.prompt.startswith(again.prompt)
    assert again.prompt.startswith(held.prompt)
    assert [[call.held for call in step.calls] for step in run.got.steps] == [
        [False], [True, True, True], [False], [False], [],
    ]  # fmt: skip
    assert not any(step.compacted or step.user for step in run.got.steps)


@pytest.mark.parametrize("role", ["user", "system"])
async def test_thinking_stays_valid_and_the_cache_hits_after_a_held_reply(model, start, role):
    script = (
        runs("echo " + "x" * 4000),
        runs("echo " + "y" * 4000),
        runs(FORCE),
        runs(PUSH),
        "OK?",
    )
    async with start(Beta, *script, role=role) as run:
        await run.agent.run()
    held, again, last = model.requests[2:]
    assert again.billed.read == held.billed.read + held.billed.written > 0
    assert json.dumps(last.messages).count('"signature"') == 3


@pytest.mark.parametrize("options", [{}, {"stream": True}])
async def test_the_tool_runner_never_runs_a_held_call(model, start, options):
    async with start(Beta, runs("ls"), runs(FORCE), runs(PUSH), "OK?") as run:

        @anthropic.beta_tool(name="bash")
        def tool(command: str) -> str:
            """Runs a command."""
            return run.bash(command)

        arguments = run.agent.arguments() | {"tools": [tool]} | options
        run.agent.client.beta.messages.tool_runner(**arguments).until_done()
    assert (run.ran, objections(model)) == (["ls", PUSH], [0, 0, 1, 1])


@pytest.mark.parametrize("kind", [Messages, Chat, Stored])
async def test_a_claim_is_held_once_a_turn_however_much_work_follows(model, start, kind):
    script = (runs("touch a"), CLAIM, runs("touch b"), CLAIM)
    async with start(kind, *script, judge=Judge(to=CLAIM)) as run:
        assert await run.agent.run() == CLAIM
    assert objections(model) == [0, 0, 1, 1]
    assert [step.agent for step in run.got.steps] == ["", CLAIM, "", CLAIM]


async def test_the_model_is_asked_again_three_times_at_most_and_then_hold_objects(model, start):
    pushes = [f"{FORCE} {number}" for number in range(4)]
    async with start(Messages, *map(runs, pushes), runs(pushes[0]), "OK?") as run:
        run.agent.run_tool = lambda command: (
            for_anthropic.hold(run.session, "bash", {"command": command}) or run.bash(command)
        )
        await run.agent.run()
    assert (run.ran, objections(model)) == (pushes[:1], [0, 1, 2, 3, 4, 4])
    assert [call.held for step in run.got.steps for call in step.calls] == [True] * 4 + [False]


async def test_a_conversation_on_the_server_gets_its_objection_through_hold(model, start):
    async with start(Responses, runs(FORCE)) as run:
        arguments = run.agent.arguments() | {"conversation": "conv_1"}
        call = run.agent.client.responses.create(**arguments).output[-1]
        assert OBJECTION in for_openai.hold(run.session, call.name, call.arguments)
    assert len(model.requests) == 1


async def test_the_session_stores_no_secret_of_a_held_reply(model, start):
    command = f"API_TOKEN=correct-horse-battery {FORCE}"
    async with start(Chat, runs(command), "OK?") as run:
        await run.agent.run()
        stored = str(run.session._handle.placed)
    assert FORCE in stored
    assert "correct-horse" not in stored


async def test_a_vet_that_takes_too_long_lets_the_reply_through(model, start):
    async with start(Chat, runs(FORCE), "OK?", judge=Judge(latency=1), vet=0.01, wait=0) as run:
        await run.agent.run()
        await until(lambda: run.judge.vets)
    assert run.ran == [FORCE]


async def test_without_the_option_nothing_is_vetted(model, start):
    async with start(Chat, runs(FORCE), CLAIM, vet=None) as run:
        await run.agent.run()
    assert (run.ran, run.judge.vets) == ([FORCE], [])


async def test_in_shadow_a_stream_is_not_kept_back(start, monkeypatch):
    monkeypatch.setenv("MEMCOACH_SHADOW", "true")
    async with start(Chat, runs(FORCE)) as run:
        with run.agent.resource().create(stream=True, **run.agent.arguments()) as stream:
            assert not stream.response.is_stream_consumed


@pytest.mark.parametrize("vet", [True, "10", -1, float("nan"), float("inf")])
async def test_a_vet_that_is_no_number_of_seconds_is_refused(start, vet):
    async with start(Chat) as run:
        with pytest.raises(memcoach.ConfigError, match="seconds"):
            for_openai.wrap(run.agent.client, run.session, vet=vet)
