"""Both providers' SDKs, unchanged, through a proxy with its coach embedded."""

import json

import anthropic
import pytest

from memcoach.client.handle import Handle
from tests.integrations.clients import Chat, Messages, Responses, Stored
from tests.integrations.vetting import CLAIM, FORCE, OBJECTION, PUSH, Judge
from tests.rig.model_server import Answer, ModelServer, by_turn, in_order
from tests.rig.waiting import LONG, MODEL, until
from tests.server.proxy.proxies import HELD, counted, proxy_to, runs, seen

pytestmark = pytest.mark.anyio

STUCK = by_turn(runs("make"), runs("make"), runs("ls"), runs("id"), "Done.")
each_api = pytest.mark.parametrize("kind", [Messages, Chat, Responses, Stored])
streamed_or_not = pytest.mark.parametrize("how", ["create", "stream"])


@each_api
@streamed_or_not
async def test_a_reminder_reaches_the_model_and_stays_in_its_place(model, client_of, kind, how):
    model.script = STUCK
    async with proxy_to(model.url, proxy_wait=LONG) as url:
        agent = kind(client_of(kind, url, "run"), how)
        assert await agent.run() == "Done."
    assert seen(model) == [0, 0, 1, 1, 1]
    assert "memory-observation" not in str(agent.messages)


@each_api
async def test_with_no_wait_the_reminder_comes_a_request_later(model, client_of, kind, monkeypatch):
    answers, receive = [], Handle.receive

    def note(handle, answer):
        receive(handle, answer)
        answers.append(answer)

    monkeypatch.setattr(Handle, "receive", note)
    model.script = by_turn(*[runs("make")] * 3, runs("ls"), "Done.")
    async with proxy_to(model.url) as url:
        agent = kind(client_of(kind, url, "run"))
        await agent.run(turns=3)
        await until(lambda: any(getattr(answer, "reminder", None) for answer in answers))
        assert await agent.run() == "Done."
    assert seen(model)[:4] == [0, 0, 0, 1]


async def test_a_request_that_names_no_session_is_not_coached(model, client_of):
    model.script, before = STUCK, counted("no_session")
    async with proxy_to(model.url, proxy_wait=LONG) as url:
        await Messages(client_of(Messages, url, None)).run()
    assert (seen(model), counted("no_session") - before) == ([0] * 5, 5)


async def test_without_vet_no_call_is_held(model, client_of):
    model.script = STUCK
    async with proxy_to(model.url, proxy_wait=LONG) as url:
        await Messages(client_of(Messages, url, "run")).run()
    assert seen(model, HELD) == [0] * 5


@each_api
@streamed_or_not
async def test_a_held_call_never_reaches_the_client_which_gets_the_usage_of_both(
    model, client_of, kind, how
):
    model.script, ran = in_order(runs("make"), runs("make"), runs("ls"), "Ended."), []

    def bash(command):
        ran.append(command)
        return "error: the index is stale" if command == "make" else "ok"

    async with proxy_to(model.url, proxy_vet=LONG) as url:
        agent = kind(client_of(kind, url, "run"), how, bash)
        await agent.run(turns=1)
        usage = (
            {"stream_options": {"include_usage": True}} if (kind, how) == (Chat, "stream") else {}
        )
        reply = await agent.ask(agent.resource(), agent.arguments() | usage)
        agent.take(reply)
        assert await agent.run() == "Ended."
    assert (ran, seen(model, HELD)) == (["make", "ls"], [0, 0, 1, 1])
    used = reply.usage
    given = (used.prompt_tokens, used.completion_tokens) if kind is Chat else (
        used.input_tokens, used.output_tokens
    )  # fmt: skip
    assert given == tuple(map(sum, zip(*(a.tokens for a in model.requests[1:3]), strict=True)))


async def test_the_model_is_asked_again_only_once(model, client_of):
    model.script = in_order(runs("make"), runs("make"), runs("make"), "Ended.")
    async with proxy_to(model.url, proxy_vet=LONG) as url:
        agent = Messages(client_of(Messages, url, "run"))
        await agent.run(turns=2)
    assert (seen(model, HELD), len(agent.messages)) == ([0, 0, 1], 5)


async def test_if_asking_again_fails_the_client_gets_that_error_and_its_retry_the_warning(
    model, client_of
):
    busy = Answer(status=529, headers={"retry-after": "7"})
    model.script = in_order(runs("make"), runs("make"), busy, "Ended.")
    async with proxy_to(model.url, proxy_vet=LONG) as url:
        agent = Messages(client_of(Messages, url, "run"))
        with pytest.raises(anthropic.APIStatusError) as raised:
            await agent.run()
        assert raised.value.response.headers["retry-after"] == "7"
        assert await agent.run() == "Ended."
    assert seen(model, HELD) == [0, 0, 1, 1]


@pytest.mark.parametrize(("first", "to"), [(runs(FORCE), FORCE), (CLAIM, CLAIM)])
async def test_a_models_objection_holds_a_reply(model, client_of, first, to):
    model.script = Judge(to)
    with ModelServer(in_order(runs("touch a"), first, runs(PUSH), "Anything else?")) as upstream:
        async with proxy_to(upstream.url, proxy_wait=LONG, proxy_vet=LONG, model=MODEL) as url:
            agent = Messages(client_of(Messages, url, "run"), "stream")
            assert await agent.run() == "Anything else?"
    assert (seen(upstream, OBJECTION), upstream.rejected) == ([0, 0, 1, 1], [])
    assert to not in json.dumps(agent.messages, default=str)


async def test_in_shadow_nothing_is_added_or_held(model, client_of):
    model.script = STUCK
    async with proxy_to(model.url, proxy_wait=LONG, proxy_vet=LONG, shadow=True) as url:
        await Messages(client_of(Messages, url, "run")).run()
    assert seen(model) == [0] * 5
