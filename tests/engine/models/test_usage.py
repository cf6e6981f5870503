"""Token counts that cannot be true cost neither the reply nor the budget's guarantee."""

import pytest

import memcoach
from memcoach.settings import Price
from tests.rig.calls import REMIND, calling
from tests.rig.model_server import Altered
from tests.rig.waiting import LONG, MODEL

GPT = "openai:gpt-5-mini"
ROUTES = {
    "claude": (MODEL, None, "input_tokens", "output_tokens"),
    "chat": (GPT, "chat", "prompt_tokens", "completion_tokens"),
    "responses": (GPT, "responses", "input_tokens", "output_tokens"),
}


def reporting(route, read, written, cached):
    _, _, input_name, output_name = ROUTES[route]
    usage = {input_name: read, output_name: written}
    if route == "claude":
        usage["cache_read_input_tokens"] = cached
    else:
        usage[f"{input_name}_details"] = {"cached_tokens": cached}
    return Altered(REMIND, fields={"usage": usage})


async def ask(model, route, answer):
    name, api, *_ = ROUTES[route]
    model.script = lambda _: answer
    prices = {name: Price(input=0, output=100, cache_write=0)}
    options = {"max_tokens": 1000, "session_budget": 5, "prices": prices}
    async with calling(name, openai_api=api, **options) as call:
        return await call()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "counts",
    [
        (-5, 10, 0),
        (1500, -10, 0),
        (1500, 10, -1),
        (None, 10, 0),
        (1500, None, 0),
        (0, 0, 0),
        ("many", 10, 0),
        (1500, float("nan"), 0),
        (10**30, 10, 0),
        (1500, 10**7, 0),
        (1500, 10, 2**32 - 1),
        None,
    ],
    ids=str,
)
async def test_with_odd_counts_the_reply_is_used_and_the_reservation_spent(model, route, counts):
    answer = reporting(route, *counts) if counts else Altered(REMIND, fields={"usage": None})
    reply = await ask(model, route, answer)
    (usage,) = reply.usage
    assert (reply.failure, len(reply.calls)) == (None, 1)
    assert (usage.input, usage.output, usage.cache_read) == (0, 0, 0)
    assert usage.cost == pytest.approx(0.1, abs=1e-5)


@pytest.mark.parametrize("route", ROUTES)
async def test_more_cached_tokens_than_input_were_counted_beside_it(model, route):
    (usage,) = (await ask(model, route, reporting(route, 100, 10, 1400))).usage
    assert (usage.input, usage.cache_read, usage.cost) == (100, 1400, pytest.approx(0.001))


@pytest.mark.parametrize("counts", [(100, 10, 400), (-1, -1, 0)])
async def test_odd_counts_degrade_no_verdict(model, counts):
    fields = reporting("chat", *counts).fields
    model.script = lambda asked: Altered(asked.silence, fields=fields)
    async with memcoach.connect(model=GPT) as coach, coach.session("s", "Go.") as session:
        await session.reminder(wait=LONG)
        assert (session.verdict.degraded, session.verdict.cost >= 0) == (None, True)
