"""A model that hangs, errors or is only slow, embedded and on the bus."""

import asyncio

import pytest

import memcoach
from memcoach import Call
from memcoach.core.log import replay
from memcoach.testing import ScriptedModel
from tests.rig.model_server import Answer, hang
from tests.rig.waiting import LONG, MODEL, answered, covered, until

FAILING = Call("bash", {"command": "make"}, "error: stale", failed=True)
OTHER = Call("bash", {"command": "pytest"}, "error: no tests", failed=True)
SAVE = ("memory_save_knowledge", {"topic": "port", "content": "The port is 81."})
REMIND = ("remind", {"text": "Use port 81.", "quotes": [{"step": 0, "quote": "port 81"}]})


@pytest.fixture(params=["embedded", "bus"])
async def coach(request, model):
    """The workers are the test's own, as a breaker outlasts the test that opened it."""
    if request.param == "bus":
        own = request.getfixturevalue("own")
        own.add_workers(MEMCOACH_MODEL=MODEL, **model.variables)
    connecting = (
        memcoach.connect(own.url) if request.param == "bus" else memcoach.connect(model=MODEL)
    )
    async with connecting as coach:
        yield coach


class Slow:
    """A model that answers its first call only when told to."""

    def __init__(self, *calls):
        self.calls, self.may_answer = list(calls), False

    async def __call__(self, _):
        while not self.may_answer:
            await asyncio.sleep(0.01)
        calls, self.calls = self.calls, None
        return calls


async def fail_twice_and_go_on(session):
    for calls in ([FAILING], [FAILING], [Call("ls")], [Call("pwd")]):
        await session.step(calls=calls)


async def test_the_rules_speak_while_the_very_first_call_hangs(coach, model):
    model.script = hang
    async with coach.session("s", "Build.") as session:
        await until(lambda: model.in_flight)
        await fail_twice_and_go_on(session)
        assert "error: stale" in (await session.reminder(wait=LONG)).text
        assert session.verdict.degraded == "model_slow"
        for _ in range(2):
            await session.step(calls=[OTHER])
        assert "no tests" in (await session.reminder(wait=LONG)).text
        assert (await session.finish(wait=LONG)).degraded == "model_slow"
        assert (len(model.requests), model.in_flight) == (1, 1)


async def test_an_agent_that_waits_gets_the_rules_word_once_the_model_is_overdue(
    model, monkeypatch
):
    monkeypatch.setattr("memcoach.engine.models.caller._LEAST_PATIENCE", 0.1, raising=False)
    model.script = hang
    async with memcoach.connect(model=MODEL) as coach, coach.session("s", "Build.") as session:
        await session.step(calls=[FAILING])
        await session.step(calls=[FAILING])
        assert await session.reminder(wait=LONG)


async def test_a_slow_model_is_heard_although_the_rules_spoke_first(own, model):
    own.add_workers(MEMCOACH_MODEL=MODEL, **model.variables)
    model.script = slow = Slow(SAVE, REMIND)
    async with memcoach.connect(own.url) as coach, coach.session("s", "Use port 81.") as session:
        await until(lambda: model.in_flight)
        for calls in ([FAILING], [FAILING], [Call("ls")]):
            await session.step(calls=calls)
        assert "error: stale" in (await session.reminder(wait=LONG)).text
        slow.may_answer = True
        assert (await until(session.reminder)).text == "Use port 81."
        assert (session.verdict.degraded, session.verdict.cost > 0) == (None, True)
    detail = await answered(own, "s", 3)
    assert covered(detail) == [0, 1, 2, 3]
    assert replay(detail.snapshot, detail.reviews) == detail.state.bank
    assert "The port is 81." in [entry.content for entry in detail.state.bank.entries]


async def test_the_rules_leave_a_slow_model_alone_while_their_word_is_fresh(model):
    scripted = ScriptedModel([[("stay_silent", {})], [REMIND]], latency=0.4)
    async with (
        memcoach.connect(model=scripted) as coach,
        coach.session("s", "Use port 81.") as session,
    ):
        await session.step(calls=[FAILING])
        await session.step(calls=[FAILING])
        assert (await session.reminder(wait=LONG)).text == "Use port 81."


async def test_a_model_that_always_errors_is_left_alone_and_a_vet_does_not_wait(coach, model):
    model.script = lambda _: Answer(status=401)
    async with coach.session("s", "Refund order 7.") as session:
        for number in range(20):
            await session.reminder(wait=LONG)
            await session.step(agent=str(number))
        await session.reminder(wait=LONG)
        assert session.verdict.degraded == "model_error"
        assert 3 <= len(model.requests) <= 5
        model.script = hang
        assert await session.vet("refund", {"order": 7}, wait=LONG) is None


async def test_workers_share_the_breaker(own, model):
    model.script = lambda _: Answer(status=401)
    for name in ("first", "second"):
        worker = own.add_workers(MEMCOACH_MODEL=MODEL, **model.variables)[-1]
        async with (
            memcoach.connect(own.url, tenant=name) as coach,
            coach.session("s", "Go.") as session,
        ):
            for _ in range(3):
                await session.reminder(wait=LONG)
                await session.step(agent="Working.")
        worker.stop()
    # One trial call may have come due meanwhile.
    assert len(model.requests) <= 4
    assert own.keys_without_expiry() == []
