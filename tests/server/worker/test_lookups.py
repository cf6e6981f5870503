"""What a worker's recall and brief make of the stream, whoever wrote to it."""

import re

import pytest

import memcoach
from memcoach.server.store.keys import session_key
from memcoach.wire.subjects import Address
from tests.rig.waiting import LONG, answered, forget, publisher, stream_of

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
async def coach(shared, tenant):
    async with memcoach.connect(shared.url, tenant=tenant) as coach:
        yield coach


async def from_every_worker(session, query):
    """Either worker may take a recall, and each has an index of its own."""
    answers = [await session.recall(query, wait=LONG) for _ in range(8)]
    found = [(tuple((p.step, p.text) for p in answer), answer.skipped) for answer in answers]
    assert set(found) == {found[0]}
    return found[0]


async def test_another_publishers_steps_are_masked_and_numbered_as_ingest_did(
    coach, shared, tenant
):
    async with publisher(shared, tenant) as client, coach.session("s") as session:
        await client.send(type="start", writer="w", seq=1, task="Deploy.")
        for _ in range(2):
            await client.send(type="step", writer="w", seq=2, agent="First.")
            await client.send(type="step", key="k", agent="Second.")
        await client.send(b"not JSON")
        await client.send(type="receipt", writer="w", seq=3)
        await client.send(type="step", writer="w", seq=4, observation=f"deploy key {SECRET}")
        await client.send(type="step", writer="w", seq=4, agent="A duplicate.")
        ((step, text), *_), _ = await from_every_worker(session, "deploy key")
        assert step == 3
        assert SECRET not in text
        assert await from_every_worker(session, "First") == (((1, "First."),), None)
        assert await from_every_worker(session, SECRET[4:20]) == ((), None)


async def test_after_forget_nothing_comes_back_even_if_the_id_is_used_again(coach, shared, tenant):
    async with coach.session("s", "Never call Marta.") as session:
        await session.step(user="Marta lives in Lugo.")
        assert len((await from_every_worker(session, "Marta"))[0]) == 2
        assert "Lugo" in (await session.brief(wait=LONG)).text
        await forget(shared, "s", tenant)
        assert await session.brief(wait=LONG) == memcoach.Brief("", 0, "unknown_session")
        # One recall only, so that the other worker still has its index of the erased session.
        assert (await session.recall("Marta", wait=LONG)).skipped == "unknown_session"
    async with coach.session("s", "Never call Marta.") as session:
        await session.step(user="Something else.")
        assert await from_every_worker(session, "Lugo") == ((), None)
        assert "Lugo" not in (await session.brief(wait=LONG)).text


async def test_a_store_that_was_rolled_back_does_not_undo_forget(coach, shared, tenant):
    key = session_key(Address.of(tenant, "s"))
    async with coach.session("s", "Never call Marta.") as session:
        await answered(shared, "s", 0, tenant)
        with shared.redis.client() as redis:
            before = redis.dump(key)
            await forget(shared, "s", tenant)
            redis.restore(key, 60_000, before, replace=True)
        assert await from_every_worker(session, "Marta") == ((), "unknown_session")
        assert (await session.brief(wait=LONG)).text == ""


async def test_steps_keep_their_numbers_when_the_stream_has_lost_the_first(coach, shared, tenant):
    async with publisher(shared, tenant) as client, coach.session("s") as session:
        await client.send(type="start", writer="w", seq=1, task="Count sheep.")
        acks = [
            await client.send(type="step", writer="w", seq=n + 1, agent=f"Number n{n}.")
            for n in range(1, 6)
        ]
        await answered(shared, "s", 5, tenant)
        async with stream_of(shared) as stream:
            await stream.purge(Address.of(tenant, "s"), before=acks[2].seq)
        assert await from_every_worker(session, "n4") == (((4, "Number n4."),), None)
        assert await from_every_worker(session, "sheep") == (((0, "Count sheep."),), None)


async def test_a_bad_recall_on_the_bus_gets_an_error_and_a_good_one_its_answer(shared, tenant):
    async with publisher(shared, tenant) as client:
        await client.send(type="start", writer="w", seq=1, task="Count sheep.")
        queries = f"memcoach.v1.queries.{tenant}.s"
        await client.client.publish(queries, b'{"type":"recall","id":"1","query":"a","limit":51}')
        assert "$.limit" in (await client.reply(code="malformed"))["message"]
        await client.client.publish(queries, b'{"type":"recall","id":"2","query":"sheep"}')
        assert (await client.reply(type="recalled", id="2"))["passages"] == [
            {"step": 0, "text": "Count sheep.", "source": "task"}
        ]
    metrics = "".join(worker.get("/metrics") for worker in shared.workers)
    assert re.search(r'^memcoach_lookups_total{kind="recall".*outcome="answered"', metrics, re.M)
