"""What a deployment records of vets, and what they do when it fails."""

import asyncio
import json
import threading

import pytest

import memcoach
from memcoach import Call
from tests.rig import shop
from tests.rig.scripts import hang
from tests.rig.shop import LOOKUP, OBJECTION, RIGHT, WRONG, proposed
from tests.rig.waiting import LONG, MODEL, forget, publisher, stored, until

START = {"instructions": shop.RULES, "tools": shop.TOOLS, "policy": "fleet"}


async def logged(deployment, field, tenant="default"):
    """Waits until a record has something in the field, and returns the first that has."""

    async def find():
        detail = await stored(deployment, "s", tenant)
        records = detail.reviews if detail else ()
        return next(filter(None, (getattr(record, field) for record in records)), None)

    return await until(find)


@pytest.fixture
async def session(shared, tenant, model):
    model.script = shop.judge
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("s", shop.TASK, **START) as session,
    ):
        await session.step(calls=[LOOKUP])
        await session.reminder(wait=LONG)
        yield session


async def test_a_vet_is_logged_with_its_call_its_cost_and_the_hold(session, shared, tenant):
    await session.vet("refund", WRONG, wait=LONG)
    (vet,) = await logged(shared, "vets", tenant)
    assert (vet.after, vet.skipped, vet.objections[0].text) == (1, None, OBJECTION)
    assert "amex-9020" in vet.calls[0]
    assert await logged(shared, "shown", tenant) == [vet.objections[0].id]
    assert (await stored(shared, "s", tenant)).state.model_calls == 2


async def test_a_vet_that_was_with_the_model_leaves_nothing_after_an_erasure(
    session, shared, tenant, model
):
    gate = threading.Event()

    async def slow(asked):
        await until(gate.is_set if proposed(asked) else lambda: True)
        return shop.judge(asked)

    model.script = slow
    vetting = asyncio.create_task(session.vet("refund", WRONG, wait=LONG))
    await until(lambda: proposed(model.requests[-1]))
    await forget(shared, "s", tenant)
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("s", "New.") as new,
    ):
        await new.reminder(wait=LONG)
        gate.set()
        await vetting
        await new.step(agent="Hello.")
        await new.reminder(wait=LONG)
    assert not any(record.vets for record in (await stored(shared, "s", tenant)).reviews)


async def test_any_client_can_vet_and_its_text_is_masked(shared, tenant, model):
    model.script = shop.judge
    async with publisher(shared, tenant) as client:
        await client.send(type="start", writer="w", seq=1, task=shop.TASK, policy="fleet")
        await client.send(type="step", writer="w", seq=2, observation=LOOKUP.result)
        call = {"tool": "refund", "arguments": WRONG | {"password": "correct-horse"}}
        vet = {"type": "vet", "id": "v1", "writer": "w", "seq": 2, "calls": [call]}
        for asked in ([1], [0]):
            body = json.dumps(vet | {"asked": asked}).encode()
            await client.client.publish(f"memcoach.v1.queries.{tenant}.s", body)
        assert "`asked`" in (await client.reply(code="malformed"))["message"]
        assert (await client.reply(type="vetted", id="v1"))["objections"][0]["call"] == 0
    assert all("correct-horse" not in asked.prompt for asked in model.requests)


async def test_a_killed_worker_or_none_lets_the_call_go_ahead_and_the_log_says_why(own, model):
    model.script = lambda asked: hang(asked) if proposed(asked) else None
    variables = {"MEMCOACH_MODEL": MODEL, **model.variables}
    (worker,) = own.add_workers(**variables)
    async with (
        memcoach.connect(own.url) as coach,
        coach.session("s", shop.TASK, **START) as session,
    ):
        await session.reminder(wait=LONG)
        vetting = asyncio.create_task(session.vet("refund", WRONG, wait=1.5))
        await until(lambda: proposed(model.requests[-1]))
        worker.kill()
        assert await vetting is None
        # With no worker listening, the server says so, and the wait is not used.
        assert await session.vet("refund", RIGHT, wait=3600) is None
    own.add_workers(**variables)

    async def causes():
        records = (await stored(own, "s")).reviews
        return [cause for record in records for cause in record.unvetted.values()][1:]

    assert await until(causes) == ["unreachable"]
    assert next(iter((await logged(own, "unvetted")).values())) == "timeout"


async def test_a_worker_that_knows_no_vets_is_not_waited_for(own):
    async with publisher(own) as old:

        async def refuse(msg):
            said = "Invalid value 'vet' - at `$.type`"
            problem = {"type": "error", "code": "malformed", "message": said}
            await old.client.publish("memcoach.v1.replies.default.s", json.dumps(problem).encode())

        await old.client.subscribe("memcoach.v1.queries.default.s", cb=refuse)
        await old.client.jetstream().add_stream(name="OLD", subjects=[old.steps])
        async with memcoach.connect(own.url) as coach, coach.session("s", shop.TASK) as session:
            assert await session.vet("refund", WRONG, wait=3600) is None


async def test_in_shadow_nothing_waits_and_the_objection_is_recorded(own, model):
    gate = threading.Event()

    async def slow(asked):
        await until(gate.is_set if proposed(asked) else lambda: True)
        return shop.judge(asked)

    model.script = slow
    own.add_workers(MEMCOACH_MODEL=MODEL, MEMCOACH_SHADOW="true", **model.variables)
    async with (
        memcoach.connect(own.url) as coach,
        coach.session("s", shop.TASK, **START) as session,
    ):
        await session.step(calls=[LOOKUP])
        assert await session.vet("refund", WRONG, wait=3600) is None
        await session.step(calls=[Call("refund", WRONG, "sent to the other card")])
        gate.set()
        (withheld,) = await logged(own, "withheld")
        assert (withheld.text, withheld.reason) == (OBJECTION, "shadow")
        assert await session.reminder(wait=LONG) is None
    assert "sent to the other card" not in next(filter(proposed, model.requests)).prompt


async def test_a_vet_that_does_not_fit_the_budget_is_skipped(own, model):
    own.add_workers(MEMCOACH_MODEL=MODEL, MEMCOACH_SESSION_BUDGET="0", **model.variables)
    async with (
        memcoach.connect(own.url) as coach,
        coach.session("s", shop.TASK, **START) as session,
    ):
        assert await session.vet("refund", WRONG, wait=LONG) is None
    assert (await logged(own, "vets"))[0].skipped == "over_budget"
    assert model.requests == []
