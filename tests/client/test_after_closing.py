"""Both SDKs, used after their blocks or with odd values. Nothing raises, and nothing hangs."""

import inspect
import math
import threading
from contextlib import AsyncExitStack
from datetime import timedelta
from decimal import Decimal

import anyio
import pytest

import memcoach
from memcoach import Call
from memcoach.testing import ScriptedModel
from memcoach.wire.messages import Step
from tests.rig.waiting import LONG, answered, until

FAILING = Call("bash", {"command": "make"}, "error: stale", failed=True)


async def result(value):
    return await value if inspect.isawaitable(value) else value


async def enter(stack, block):
    if hasattr(block, "__enter__"):
        return stack.enter_context(block)
    return await stack.enter_async_context(block)


@pytest.fixture(params=[memcoach.connect, memcoach.connect_sync])
def connect(request):
    return request.param


@pytest.fixture(params=["embedded", "bus"])
def url(request):
    return request.getfixturevalue("shared").url if request.param == "bus" else None


@pytest.fixture
async def blocks():
    async with AsyncExitStack() as stack:
        yield stack


async def test_a_grader_finishes_a_session_after_its_block(request, connect, url, tenant, blocks):
    coach = await enter(blocks, connect(url, tenant=tenant))
    async with AsyncExitStack() as block:
        session = await enter(block, coach.session("s", "Build."))
        await result(session.step(calls=[FAILING]))
    await result(session.step(calls=[FAILING]))
    assert await result(session.reminder(wait=LONG))
    recap = await result(session.finish(score=1))
    assert (recap.degraded, recap.done[0][:12]) == (None, "Took 2 steps")
    if url:
        assert (await answered(request.getfixturevalue("shared"), "s", 2, tenant)).state.score == 1


async def test_a_session_whose_block_has_ended_does_not_show_what_another_has(url, tenant):
    async with memcoach.connect(url, tenant=tenant) as coach:
        async with coach.session("s", "Build.") as first:
            await first.step(calls=[FAILING])
            await first.step(calls=[FAILING])
            await until(lambda: first.verdict and first.verdict.reminder)
        async with coach.session("s") as second:
            assert await until(second.reminder)
        assert await first.reminder() is None
        assert await first.reminder(wait=LONG) is None


async def test_a_vet_after_the_block_is_answered(connect, blocks):
    objection = {"text": "It is order 7.", "quotes": [{"step": 0, "quote": "order 7"}]}
    model = ScriptedModel(lambda asked: [("remind", objection)] if asked.purpose == "vet" else None)
    coach = await enter(blocks, connect(model=model))
    async with AsyncExitStack() as block:
        session = await enter(block, coach.session("s", "Refund order 7."))
    assert await result(session.vet("refund", {"order": 8}, wait=LONG))


async def test_every_method_returns_at_once_when_the_coach_has_closed(connect, url, tenant, caplog):
    async with AsyncExitStack() as block:
        coach = await enter(block, connect(url, tenant=tenant))
        session = await enter(block, coach.session("s", "Build.", policy="rules"))
        finished = await enter(block, coach.session("done", "Build."))
        recap = await result(finished.finish())
    assert await result(finished.finish()) == recap
    async with AsyncExitStack() as block:
        new = await enter(block, coach.session("new", "Build."))
        for late in (session, new, await enter(block, session.child("child", "Help."))):
            await result(late.step(calls=[FAILING]))
            assert await result(late.reminder(wait=math.inf)) is None
            assert late.check("bash", {"command": "make"})
            assert await result(late.vet("refund", {"order": 7}, wait=math.inf)) is None
            assert await result(late.vet_reply("All done.", wait=math.inf)) == []
            assert (await result(late.finish(1, wait=math.inf))).degraded == "closed"
    assert coach.dropped >= 6
    assert "the coach is closed" in caplog.text


@pytest.mark.parametrize("method", ["reminder", "vet", "finish"])
async def test_a_thread_that_waits_is_let_go_when_the_coach_closes(method):
    model, arguments = ScriptedModel(latency=2 * LONG), ["refund"] if method == "vet" else []
    with memcoach.connect_sync(model=model) as coach, coach.session("s", "Go.") as session:
        waiting = threading.Thread(
            target=getattr(session, method), args=arguments, kwargs={"wait": math.inf}, daemon=True
        )
        waiting.start()
        await anyio.sleep(0.05)
    await until(lambda: not waiting.is_alive())


ODD = [math.nan, -1, -math.inf, math.inf, 10**400, "0.5", "soon", Decimal(1), timedelta(seconds=1)]


async def test_no_wait_is_too_odd(connect, blocks):
    coach = await enter(blocks, connect(model=ScriptedModel()))
    for number, wait in enumerate(ODD):
        session = await enter(blocks, coach.session(str(number), "Refund."))
        await result(session.step(agent="Looking."))
        assert await result(session.reminder(wait=wait)) is None
        assert await result(session.vet("refund", {"order": 7}, wait=wait)) is None
        assert (await result(session.finish(wait=wait))).text


async def test_a_finished_id_with_a_task_is_warned_of(url, tenant, caplog):
    async with memcoach.connect(url, tenant=tenant) as coach:
        for _ in range(2):
            async with coach.session("s", "Do not touch a.py.") as session:
                await session.reminder(wait=LONG)
        await session.finish()
        async with coach.session("s"):
            assert not caplog.text
        async with coach.session("s", "Edit a.py."):
            assert "has finished" in caplog.text


async def test_a_step_that_crashes_the_local_checks_is_sent_and_raises_nothing(monkeypatch):
    monkeypatch.setattr("memcoach.client.handle.attempts", lambda *_: 1 / 0)
    async with memcoach.connect() as coach, coach.session("s", "Go.") as session:
        session._handle.step(Step(agent="Boom."))
        assert (await session.finish()).done[0].startswith("Took 1 step")
