"""Both back ends through their real SDKs, against the loopback server."""

import anyio
import pytest

from memcoach import ConfigError
from memcoach.core.chat import ToolCall
from memcoach.engine.models import caller, open_model
from memcoach.settings import Price, Settings
from tests.rig.calls import REMIND, calling
from tests.rig.model_server import Answer, hang
from tests.rig.waiting import MODEL, until

either = pytest.mark.parametrize("name", [MODEL, "openai:local"])


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(caller, "_FIRST_BACKOFF", 0.01)


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _: next(remaining)


@either
async def test_tool_calls_and_usage_come_back(model, name):
    model.script = lambda _: REMIND
    async with calling(name, effort="low") as call:
        reply = await call()
    assert reply.calls == (ToolCall("remind", {"text": "Hello."}),)
    (usage,) = reply.usage
    assert usage.input + usage.cache_write > 1500
    assert usage.output > 0


async def test_cached_tokens_are_priced_as_such(model):
    async with calling(prices={MODEL: Price(input=10, output=0, cache_read=1)}) as call:
        (first,), (second,) = (await call()).usage, (await call()).usage
    assert first.cost == pytest.approx((first.input * 10 + first.cache_write * 12.5) / 1e6)
    assert second.cost == pytest.approx((second.input * 10 + first.cache_write) / 1e6)


@pytest.mark.parametrize(
    ("name", "stop_reason", "failure"),
    [
        (MODEL, "end_turn", None),
        (MODEL, "stop_sequence", None),
        (MODEL, "max_tokens", "model_truncated"),
        (MODEL, "refusal", "model_refused"),
        (MODEL, "pause_turn", "model_paused"),
        (MODEL, "model_context_window_exceeded", "model_context"),
        (MODEL, "schema_enforcement_failed", "model_invalid"),
        (MODEL, "one_from_the_future", "model_invalid"),
        ("openai:local", "length", "model_truncated"),
        ("openai:local", "content_filter", "model_refused"),
    ],
)
async def test_no_call_runs_unless_the_model_stopped_properly(model, name, stop_reason, failure):
    model.script = lambda _: Answer(REMIND, stop_reason)
    async with calling(name) as call:
        reply = await call()
    assert (reply.failure, bool(reply.calls)) == (failure, failure is None)
    assert all(usage.output for usage in reply.usage)


@either
@pytest.mark.parametrize(
    "trouble",
    [Answer(status=529), Answer(status=500), Answer(status=429, headers={"retry-after": "0"})],
)
async def test_a_passing_failure_is_retried(model, name, trouble):
    model.script = in_turn(trouble, REMIND)
    async with calling(name) as call:
        reply = await call()
    assert (reply.failure, len(reply.usage)) == (None, 2)


@pytest.mark.parametrize(
    ("answer", "failure", "attempts"),
    [
        (Answer(status=529), "model_overloaded", 3),
        (Answer(status=429, headers={"retry-after": "3600"}), "model_overloaded", 1),
        (Answer(status=429), "model_overloaded", 3),
        (Answer(status=401), "model_error", 1),
        (Answer(status=413), "model_context", 1),
    ],
)
async def test_retries_end_and_never_wait_past_the_deadline(model, answer, failure, attempts):
    model.script = lambda _: answer
    async with calling() as call:
        assert (await call()).failure == failure
    assert len(model.requests) == attempts


@either
@pytest.mark.parametrize(
    "raw", ["<html>", "[]", "{}", '{"content": 1, "usage": {}, "choices": []}']
)
async def test_nonsense_is_a_failure_and_no_exception(model, name, raw):
    model.script = lambda _: Answer(raw=raw)
    async with calling(name) as call:
        assert (await call()).failure == "model_invalid"


async def test_broken_arguments_from_a_local_model_are_passed_on_to_be_refused(model):
    model.script = lambda _: [("remind", '{"text": ')]
    async with calling("openai:local") as call:
        assert (await call()).calls == (ToolCall("remind", '{"text": '),)


async def test_a_hanging_call_ends_at_our_deadline_and_its_reservation_stays_spent(model):
    model.script = hang
    async with calling(model_deadline=0.2, session_budget=0.3) as call:
        first, second = await call(), await call()
    assert (first.failure, second.failure) == ("model_timeout", "over_budget")
    assert first.usage[0].cost > 0.15


async def test_a_server_that_is_not_there_costs_nothing():
    async with calling(session_budget=0.3) as call:
        reply = await call()
    assert (reply.failure, [usage.cost for usage in reply.usage]) == ("model_error", [0, 0, 0])


async def test_after_an_overload_other_sessions_leave_the_provider_alone(model):
    model.script = lambda _: Answer(status=529, headers={"retry-after": "100"})
    async with calling() as call:
        assert [(await call(s)).failure for s in "abc"] == ["model_overloaded"] * 3
    assert len(model.requests) == 1


async def test_a_settled_reservation_frees_what_it_did_not_use(model):
    async with calling(tenant_budget=0.25) as call:
        replies = [await call(str(n)) for n in range(150)]
        assert (await call(tenant="another")).failure is None
    served = [reply for reply in replies if not reply.failure]
    assert 5 < len(served) < 150
    assert sum(reply.usage[0].cost for reply in served) <= 0.25


@pytest.mark.parametrize(
    ("limit", "failure"), [("model_slots", "busy"), ("tenant_calls", "over_budget")]
)
async def test_a_call_that_waits_too_long_for_its_turn_says_why(model, limit, failure):
    model.script = hang
    async with calling(slot_wait=0.05, **{limit: 1}) as call, anyio.create_task_group() as tasks:
        tasks.start_soon(call, "first")
        await until(lambda: model.in_flight)
        assert (await call("second")).failure == failure
        tasks.cancel_scope.cancel()


async def test_waiting_tenants_get_slots_in_turn(model):
    order = []

    async def ask(call, tenant):
        await call(tenant=tenant)
        order.append(tenant)

    async with calling(model_slots=1) as call, anyio.create_task_group() as tasks:
        for tenant in ["flood"] * 10 + ["quiet"]:
            tasks.start_soon(ask, call, tenant)
    assert order.index("quiet") == 2


async def test_a_budget_needs_a_price(model):
    with pytest.raises(ConfigError, match=r'\[prices."openai:local"\]'):
        async with calling("openai:local", session_budget=1):
            pass


@pytest.mark.parametrize("name", ["claude", "anthropic:", "other:model"])
def test_a_model_name_needs_a_known_provider(name):
    with pytest.raises(ConfigError, match="anthropic:NAME"):
        open_model(Settings(model=name))


def test_a_key_in_the_environment_names_no_model(model):
    assert open_model(Settings()) is None
