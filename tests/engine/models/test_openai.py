"""OpenAI's two routes."""

import secrets

import pytest
from msgspec.structs import replace

import memcoach
from memcoach.core.chat import Block, ToolCall
from memcoach.engine.models.openai import default_api
from memcoach.settings import Price
from tests.rig.calls import REMIND, REQUEST, calling
from tests.rig.model_server import Altered, Answer, in_order
from tests.rig.waiting import LONG

GPT = "openai:gpt-6.1-sol"


def responses(name=GPT, **options):
    return calling(name, openai_api="responses", **options)


def prompt(*steps):
    """As `fleet` writes it: only the latest steps are marked for the cache."""
    blocks = (*map(Block, steps[:-1]), Block(steps[-1], cache=True), Block("Now."))
    return replace(REQUEST, blocks=blocks)


@pytest.mark.parametrize(
    ("host", "api"),
    [
        ("api.openai.com", "responses"),
        ("eu.api.openai.com", "responses"),
        ("127.0.0.1", "chat"),
        ("notopenai.com", "chat"),
        ("acme.openai.azure.com", "chat"),
    ],
)
def test_only_openai_itself_gets_the_responses_api_unasked(host, api):
    assert default_api(host) == api


@pytest.mark.parametrize("effort", [None, "none", "high"])
@pytest.mark.parametrize("name", [GPT, "openai:gpt-5-mini"])
async def test_a_model_of_openai_takes_the_request_and_stores_nothing(model, name, effort):
    model.script = lambda _: Answer(REMIND, thinking="Hm.", text="Here.")
    async with responses(name, effort=effort, max_tokens=500) as call:
        reply = await call()
    assert reply.calls == (ToolCall("remind", {"text": "Hello."}),)
    (asked,) = model.requests
    assert (asked.body["store"], asked.body["max_output_tokens"]) == (False, 500)
    assert asked.body.get("reasoning") == (effort and {"effort": effort})
    assert asked.prompt == f"{REQUEST.system}\n\n{REQUEST.prompt}"


@pytest.mark.parametrize("policy", ["fleet", "paper"])
async def test_each_policy_reviews_through_a_proxy_for_openai(model, monkeypatch, policy):
    monkeypatch.setenv("MEMCOACH_OPENAI_API", "responses")
    async with (
        memcoach.connect(model=GPT) as coach,
        coach.session("s", "Go.", policy=policy) as session,
    ):
        await session.reminder(wait=LONG)
        assert (session.verdict.degraded, session.verdict.cost > 0) == (None, True)


async def test_a_server_of_ones_own_still_gets_chat_completions(model):
    async with calling("openai:local", effort="none") as call:
        assert (await call()).failure is None
    body = model.requests[0].body
    assert (body["max_tokens"], body["reasoning_effort"]) == (8192, "none")


async def test_a_current_model_that_refuses_the_chat_route_names_the_setting(model):
    async with calling(GPT) as call:
        reply = await call()
    assert (reply.failure, len(model.rejected)) == ("model_error", 1)
    assert "MEMCOACH_OPENAI_API=responses" in reply.detail
    model.rejected.clear()


async def test_a_growing_prompt_is_read_from_the_cache_and_its_writes_are_billed(model):
    old, new = secrets.token_hex(4000), secrets.token_hex(400)
    async with responses(prices={GPT: Price(input=8, output=0, cache_read=1)}) as call:
        (first,) = (await call(request=prompt(old))).usage
        (second,) = (await call(request=prompt(old, new))).usage
    assert (second.cache_read, second.cache_write) == (first.cache_read + first.cache_write, 200)
    assert first.cache_write >= 2000 > 5 > first.input
    assert second.cost == pytest.approx((second.input * 8 + second.cache_read + 200 * 10) / 1e6)


async def test_a_prompt_that_will_not_recur_pays_for_no_cache_write(model):
    async with responses() as call:
        (usage,) = (await call(request=replace(REQUEST, blocks=(Block("Once."),)))).usage
    assert (usage.cache_write, usage.input > 0) == (0, True)


async def test_cache_writes_are_billed_on_the_chat_route_too(model):
    details = {"cached_tokens": 500, "cache_write_tokens": 1000}
    usage = {"prompt_tokens": 1600, "completion_tokens": 1, "prompt_tokens_details": details}
    model.script = lambda _: Altered(REMIND, fields={"usage": usage})
    price = Price(input=8, output=0, cache_read=1)
    async with calling("openai:local", prices={"openai:local": price}) as call:
        assert (await call()).usage[0].cost == pytest.approx((100 * 8 + 500 + 1000 * 10) / 1e6)


def failed(code):
    return Altered(REMIND, fields={"status": "failed", "error": {"code": code, "message": "No."}})


REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (Answer(REMIND, "max_output_tokens"), "model_truncated"),
        (Answer(REMIND, "content_filter"), "model_refused"),
        (Answer(REMIND, "one_from_the_future"), "model_invalid"),
        (Altered(fields={"output": [REFUSAL]}), "model_refused"),
        (failed("invalid_prompt"), "model_refused"),
        (Answer(raw="{}"), "model_invalid"),
        (Answer(raw="<html>"), "model_invalid"),
    ],
)
async def test_no_call_runs_unless_the_response_is_complete(model, answer, failure):
    model.script = lambda _: answer
    async with responses() as call:
        reply = await call()
    assert (reply.failure, reply.calls) == (failure, ())


async def test_a_response_that_failed_on_the_server_is_retried(model):
    model.script = in_order(failed("server_error"), REMIND)
    async with responses() as call:
        assert ((await call()).failure, len(model.requests)) == (None, 2)
