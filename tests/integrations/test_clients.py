"""The wrapped Anthropic and OpenAI clients, against the loopback model."""

import json
from contextlib import ExitStack, asynccontextmanager

import anthropic
import openai
import pytest

import memcoach
from memcoach.integrations import anthropic as for_anthropic
from memcoach.integrations import openai as for_openai
from tests.integrations.clients import (
    INSTRUCTIONS,
    STALE,
    TASK,
    Beta,
    Chat,
    Messages,
    Responses,
    Stored,
    bash,
    done,
    listed,
)
from tests.integrations.watching import watched, watched_sync
from tests.rig.messages_rules import CLEAR_AT_BETA
from tests.rig.model_server import Answer, by_turn, in_order
from tests.rig.scripts import named_events
from tests.rig.waiting import LONG

pytestmark = pytest.mark.hosts

TAG = "<memory-observation>"


def runs(*commands, text=""):
    return Answer([("bash", {"command": c}) for c in commands], text=text, thinking="Hm.")


SCRIPT = (runs("make", text="Building."), runs("pwd", "make"), runs("ls"), "Done.")
STORY = [("Building.", STALE), ("", "ran pwd", STALE), ("", "ran ls"), ("Done.",)]
both_kinds = pytest.mark.parametrize("sync", [True, False], ids=["sync", "async"])
every_api = pytest.mark.parametrize("kind", [Messages, Chat, Responses, Stored])


def wrap(kind, client, session, **options):
    module = for_anthropic if issubclass(kind, Messages) else for_openai
    return module.wrap(client, session, **{"wait": LONG} | options)


def reminders(model):
    return [asked.prompt.count(TAG) for asked in model.requests]


@pytest.fixture
async def connect(model, no_certificates):
    """Each SDK's client, closed afterwards."""
    model.script, clients = by_turn(*SCRIPT), []

    def connect(kind, sync=True):
        clients.append(kind.connect(model, sync))
        return clients[-1]

    yield connect
    for client in clients:
        await done(client.close())


@asynccontextmanager
async def finished(sync=True):
    if sync:
        with watched_sync() as (coach, got), coach.session("run") as session:
            yield session, got
            session.finish()
    else:
        async with watched() as (coach, got), coach.session("run") as session:
            yield session, got
            await session.finish()


@both_kinds
@pytest.mark.parametrize(
    ("kind", "how"),
    [
        *(
            (kind, how)
            for kind in (Messages, Chat, Responses)
            for how in ("create", "stream", "parse", "raw", "streaming response")
        ),
        *((kind, how) for kind in (Beta, Stored) for how in ("create", "stream")),
    ],
)
async def test_the_reminder_comes_once_after_the_second_failure_and_the_steps_match(
    model, connect, kind, how, sync
):
    async with finished(sync) as (session, got):
        client = wrap(kind, connect(kind, sync), session).with_options(max_retries=0)
        agent = kind(client, how)
        assert await agent.run() == "Done."
    assert reminders(model) == [0, 0, 1, 1]
    carrier = model.requests[2].messages[-1]
    assert carrier["role"] == "user"
    assert TAG in json.dumps(carrier)
    assert TAG not in repr(agent.messages)
    assert got.story == STORY
    assert got.steps[1].calls[1].arguments == {"command": "make"}
    assert not any(step.compacted for step in got.steps)
    (start,) = got.starts
    assert (start.task, start.instructions, start.tools[0].name) == (TASK, INSTRUCTIONS, "bash")


@both_kinds
@pytest.mark.parametrize("kind", [Messages, Chat, Responses])
async def test_a_last_reply_with_calls_is_put_together_from_a_plain_stream(connect, kind, sync):
    async with finished(sync) as (session, got):
        agent = kind(wrap(kind, connect(kind, sync), session))
        assert await listed(await done(agent.resource().create(stream=True, **agent.arguments())))
    (step,) = got.steps
    assert (step.agent, step.calls[0].arguments) == ("Building.", {"command": "make"})


@every_api
async def test_with_the_coach_down_the_requests_are_the_bare_clients(model, connect, kind, nowhere):
    client = connect(kind)
    assert await kind(client).run() == "Done."
    with memcoach.connect_sync(nowhere) as coach, coach.session("run") as session:
        assert await kind(wrap(kind, client, session, wait=600)).run() == "Done."
    bare, coached = model.requests[:4], model.requests[4:]
    assert [asked.prompt for asked in coached] == [asked.prompt for asked in bare]
    assert coached[0].body == bare[0].body


@every_api
async def test_retries_are_no_steps_and_carry_the_same_reminder(model, connect, kind):
    overloaded = Answer(status=529, headers={"retry-after-ms": "1"})
    model.script = in_order(*SCRIPT[:2], overloaded, "Thrown away.", *SCRIPT[2:])
    async with finished() as (session, got):
        agent = kind(wrap(kind, connect(kind), session))
        await agent.run(turns=2)
        agent.resource().create(**agent.arguments())
        assert await agent.run() == "Done."
    assert reminders(model) == [0, 0, 1, 1, 1, 1]
    assert model.requests[2].body == model.requests[3].body == model.requests[4].body
    assert got.story == STORY


@pytest.mark.parametrize("kind", [Messages, Chat])
async def test_a_stream_that_ends_in_an_error_is_no_step_once_retried(model, connect, kind, caplog):
    begun = {"type": "message_start", "message": {"role": "assistant", "content": []}}
    begun["choices"] = [{"index": 0, "delta": {"content": "Half a"}}]
    broken = named_events([begun, {"type": "error", "error": {"type": "overloaded_error"}}])
    model.script = in_order(*SCRIPT[:2], Answer(raw=broken), *SCRIPT[2:])
    async with finished() as (session, got):
        agent = kind(wrap(kind, connect(kind), session))
        await agent.run(turns=2)
        with pytest.raises((anthropic.APIError, openai.APIError)):
            list(agent.resource().create(stream=True, **agent.arguments()))
        assert await agent.run() == "Done."
    assert (reminders(model), got.story, caplog.text) == ([0, 0, 1, 1, 1], STORY, "")


@every_api
async def test_side_calls_and_the_original_client_are_left_alone(model, connect, kind):
    original = connect(kind)
    async with finished() as (session, got):
        agent = kind(original)
        while True:
            # Wrapping anew, and wrapping what is wrapped, still follows one conversation.
            agent.client = wrap(kind, agent.client, session, wait=LONG + len(model.requests))
            text = await agent.run(turns=1)
            await kind(original).run(turns=1)
            question = [{"role": "user", "content": "Name this chat."}]
            asking = {"input" if issubclass(kind, Responses) else "messages": question}
            limit = {"max_tokens": 9} if kind is Messages else {}
            agent.resource().create(model="small", **asking, **limit)
            if text:
                break
    assert type(agent.client) is type(original)
    assert reminders(model) == [0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0]
    assert got.story == STORY


@every_api
async def test_a_held_call_does_not_run_and_goes_through_when_made_again(model, connect, kind):
    model.script = by_turn(runs("make"), runs("make"), runs("make"), "Done.")
    async with finished() as (session, got):

        def run(command):
            return for_openai.hold(session, "bash", {"command": command}) or bash(command)

        await kind(wrap(kind, connect(kind), session), run=run).run()
    assert [call.held for step in got.steps for call in step.calls] == [False, True, False]
    assert "held back" in model.requests[2].prompt


@both_kinds
@pytest.mark.parametrize(
    ("options", "role"),
    [({}, "user"), ({"stream": True}, "user"), ({"thread": False}, "user"), ({}, "system")],
)
async def test_the_tool_runner_is_coached(model, connect, sync, options, role):
    def run(command: str) -> str:
        """Runs a command."""
        return bash(command)

    async def arun(command: str) -> str:
        """Runs a command."""
        return bash(command)

    make_tool = anthropic.beta_tool if sync else anthropic.beta_async_tool
    tool = make_tool(run if sync else arun, name="bash")
    async with finished(sync) as (session, got):
        client = wrap(Beta, connect(Beta, sync), session, role=role)
        arguments = Beta(client).arguments() | {"tools": [tool]} | options
        await done(client.beta.messages.tool_runner(**arguments).until_done())
    assert reminders(model) == [0, 0, 1, int(role == "user")]
    assert got.story == STORY


async def test_the_system_form_is_seen_for_one_call(model, connect):
    async with finished() as (session, _):
        await Beta(wrap(Beta, connect(Beta), session, role="system")).run()
    assert reminders(model) == [0, 0, 1, 0]
    assert model.requests[2].messages[-1]["role"] == "system"
    assert model.requests[3].messages[5] == model.requests[2].messages[5]
    assert model.requests[3].headers["anthropic-beta"] == f"theirs,{CLEAR_AT_BETA}"


def thinking_blocks(asked):
    return json.dumps(asked.messages).count('"signature"')


@pytest.mark.parametrize("role", ["user", "system"])
async def test_thirty_steps_with_thinking_pass_and_an_edited_history_does_not(model, connect, role):
    commands = [f"make {n // 10}" if n % 10 < 2 else f"touch {n}" for n in range(30)]
    model.script, original = by_turn(*map(runs, commands), "Done."), connect(Messages)
    async with finished() as (session, got):
        agent = Messages(wrap(Messages, original, session, role=role))
        assert await agent.run(turns=30) is None
        # The caller's own list lacks the reminders, so to the API it is an edited history.
        with pytest.raises(anthropic.BadRequestError, match="signature"):
            original.messages.create(**agent.arguments())
        model.rejected.clear()
        assert await agent.run() == "Done."
    last = model.requests[-1]
    assert (len(got.steps), thinking_blocks(last)) == (31, 30)
    assert json.dumps(last.messages).count(TAG) >= 2
    assert last.billed.read > 0.9 * last.billed.total


async def test_a_new_process_puts_the_reminders_back(model, connect, shared, tenant):
    agent = Messages(connect(Messages))
    for _ in SCRIPT:
        with memcoach.connect_sync(shared.url, tenant=tenant) as coach, coach.session("run") as s:
            agent.client = wrap(Messages, agent.client, s)
            await agent.run(turns=1)
            s.reminder(wait=LONG)
    assert reminders(model) == [0, 0, 1, 1]
    assert thinking_blocks(model.requests[-1]) == 3


@both_kinds
async def test_when_the_reminders_are_lost_the_agent_goes_on_without_its_old_thinking(
    model, connect, sync
):
    model.script = by_turn(*SCRIPT[:3], runs("id"), runs("who"), "Done.")
    agent = Messages(connect(Messages, sync))
    for turns in (3, 3):
        async with finished(sync) as (session, _):
            agent.client = wrap(Messages, agent.client, session)
            text = await agent.run(turns)
    assert text == "Done."
    assert [thinking_blocks(asked) for asked in model.requests] == [0, 1, 2, 0, 1, 2]
    assert len(model.rejected) == 1
    model.rejected.clear()


async def test_a_refusal_that_no_reminder_explains_is_the_callers_to_see(model, connect):
    async with finished() as (session, _):
        agent = Messages(wrap(Messages, connect(Messages), session))
        await agent.run(turns=3)
        with pytest.raises(anthropic.BadRequestError, match="signature"):
            agent.client.messages.create(**agent.arguments() | {"system": "Edited."})
    assert len(model.rejected) == 1
    model.rejected.clear()


@both_kinds
async def test_claude_behind_an_openai_route_has_the_same_way_on(model, connect, sync):
    refusal = Answer(status=400, raw='{"error": {"message": "Invalid `signature` in `thinking`"}}')
    model.script = lambda asked: refusal if thinking_blocks(asked) else "Done."
    async with finished(sync) as (session, _):
        agent = Chat(wrap(Chat, connect(Chat, sync), session))
        thought = {"thinking_blocks": [{"type": "thinking", "signature": "bound"}]}
        agent.messages += [{"role": "assistant", "content": "Now?"} | thought, agent.messages[1]]
        assert await agent.run() == "Done."
    assert [thinking_blocks(asked) for asked in model.requests] == [1, 0]


@pytest.mark.parametrize("kind", [Messages, Chat, Responses])
async def test_a_history_given_as_a_generator_is_sent_whole(model, connect, kind):
    async with finished() as (session, got):
        agent = kind(wrap(kind, connect(kind), session))
        await agent.run(turns=2)
        agent.messages = iter(agent.messages)
        agent.resource().create(**agent.arguments())
    assert (model.requests[-1].turn, reminders(model)[-1]) == (2, 1)
    assert got.story[:2] == STORY[:2]


@pytest.mark.parametrize("kind", [Messages, Chat])
async def test_a_history_given_as_extra_body_gets_its_reminder(model, connect, kind):
    async with finished() as (session, _):
        agent = kind(wrap(kind, connect(kind), session))
        await agent.run(turns=2)
        plain = json.loads(json.dumps(agent.messages, default=lambda given: given.to_dict()))
        extra = {"messages": [], "extra_body": {"messages": plain}}
        agent.resource().create(**agent.arguments() | extra)
    assert reminders(model) == [0, 0, 1]


@pytest.mark.parametrize("kind", [Messages, Chat])
async def test_a_subagent_reports_to_its_own_session_alone(connect, kind):
    async with finished() as (session, got):
        client = wrap(kind, connect(kind), session)
        with session.child("helper") as child:
            await kind(wrap(kind, client, child)).run()
            child.finish()
    assert (len(got.steps), child.verdict.through) == (4, 4)


@pytest.mark.parametrize("kind", [Messages, Chat])
async def test_a_sync_session_serves_an_async_client(model, connect, kind):
    async with finished(sync=True) as (session, got):
        await kind(wrap(kind, connect(kind, sync=False), session)).run()
    assert (reminders(model), got.story) == ([0, 0, 1, 1], STORY)


async def test_mistakes_in_wrapping_are_named(connect):
    async with finished(sync=False) as (session, _):
        with pytest.raises(memcoach.ConfigError, match="connect_sync"):
            wrap(Chat, connect(Chat), session)
        with pytest.raises(memcoach.ConfigError, match="anthropic SDK, not OpenAI"):
            wrap(Messages, connect(Chat), session)
        with pytest.raises(memcoach.ConfigError, match="role"):
            wrap(Messages, connect(Messages, sync=False), session, role="developer")


@pytest.mark.parametrize("kind", [Messages, Chat])
@pytest.mark.parametrize("reconnects", [False, True])
async def test_a_window_of_five_messages_reports_each_once(model, connect, kind, reconnects):
    model.script = in_order(*(f"R{n}" for n in range(5)))
    agent, messages = kind(connect(kind)), []
    with watched_sync() as (coach, got), ExitStack() as stack:
        for n in range(5):
            if reconnects or not n:
                stack.close()
                session = stack.enter_context(coach.session("run"))
            messages.append({"role": "user", "content": f"U{n}"})
            agent.client, agent.messages = wrap(kind, agent.client, session), messages[-5:]
            messages.append({"role": "assistant", "content": await agent.run()})
        session.finish()
    told = [text for step in got.story for text in step if text]
    assert [got.starts[0].task, *told] == [message["content"] for message in messages]
