"""Ingest on real servers, with the test in the place of the reader."""

import json
import time

import pytest
from msgspec.structs import replace

from memcoach.server.ingest.ingest import ERASED, Ingest, refuse
from memcoach.server.store import cursors
from memcoach.server.store.erasure import erase_session, seconds_barred
from memcoach.server.store.keys import shard_of
from memcoach.wire.subjects import STEPS, Address
from tests.rig.waiting import publisher, store_of, stream_of, until

ADDRESS = Address("default", "s")


class Reading:
    def __init__(self, deployment, store, stream):
        self.redis, self.store, self.stream = deployment.redis.client(), store, stream
        self.ingest = Ingest(stream._connection, stream, store)

    async def send(self, **fields):
        await self.stream.append(ADDRESS.subject(STEPS), json.dumps(fields).encode())

    async def read(self, unread=(), drift=0, lacks=False):
        """One batch of all that follows the stored cursor, from a replica that may have drifted."""
        cursor = (await cursors.share(self.store, "test", 60))[shard_of(ADDRESS)]
        cursor.mark = await self.stream.mark(cursor.shard)
        end = (await self.stream.state()).state.last_seq
        messages = self.stream.read("memcoach.v1.*.*.*", max(cursor.saved.position - drift, 0), end)
        found = [stored._replace(seq=stored.seq + drift) async for stored in messages]
        cursor.reached = cursor.reached.after(found[-1])
        given = [] if lacks else [(ADDRESS, stored) for stored in found]
        assert await self.ingest.take(cursor, given, unread)
        await self.stream.save_mark(cursor.shard, cursor.saved)

        async def marked():
            return await self.stream.mark(cursor.shard) == cursor.saved

        await until(marked)
        return cursor

    async def inbox(self):
        return [a.message for a in (await self.store.current_state(ADDRESS, "")).pending]

    async def outlive_a_short_expiry(self):
        self.store.settings, began = replace(self.store.settings, idle_expiry=1), time.time()
        await until(lambda: time.time() > began + 1)


@pytest.fixture
async def reading(own):
    async with store_of(own) as store, stream_of(own) as stream:
        await stream.set_up()
        yield Reading(own, store, stream)


async def test_what_was_left_is_not_taken_for_a_recovery_however_old(reading, own):
    await reading.send(type="start", key="0")
    await reading.send(type="step", key="1", agent=1)
    await reading.send(type="step", key="2")
    await reading.read(unread={"default"})
    await reading.outlive_a_short_expiry()
    async with publisher(own) as client:
        await client.client.flush()
        await reading.ingest.catch_up(ADDRESS)
        assert [message.key for message in await reading.inbox()] == ["0", "2"]
        await client.reply(type="error", code="malformed")


@pytest.mark.parametrize("drift", [1, 5, 500])
@pytest.mark.parametrize("is_left", [True, False])
async def test_a_session_catches_up_from_where_another_replica_was_read(reading, drift, is_left):
    await reading.send(type="start", key="0")
    await reading.read(drift=drift)
    for number in range(1, 21):
        await reading.send(type="step", key=str(number))
    if is_left:
        await reading.read(unread={"default"}, drift=drift)
    await reading.ingest.catch_up(ADDRESS, one_portion=True)
    assert [message.key for message in await reading.inbox()] == list(map(str, range(21)))


async def test_what_is_owed_stays_owed_when_the_reader_moves_to_a_replica_that_counts_lower(
    reading,
):
    await reading.send(type="start", key="0")
    await reading.read(unread={"default"}, drift=500)
    await reading.send(type="step", key="1")
    cursor = (await cursors.share(reading.store, "test", 60))[shard_of(ADDRESS)]
    last = await reading.stream.last(ADDRESS.subject(STEPS))
    cursor.reached = cursor.reached.after(last)
    assert await reading.ingest.take(cursor, [(ADDRESS, last)], ())
    await reading.ingest.catch_up(ADDRESS)
    assert [message.key for message in await reading.inbox()] == ["0", "1"]


@pytest.mark.parametrize("fields", [{"writer": "w"}, {}], ids=["counted", "keyed"])
async def test_a_step_that_the_readers_replica_lacks_is_taken_from_the_leader(reading, fields):
    async def send(kind, number):
        await reading.send(type=kind, key=str(number), **(fields and fields | {"seq": number}))

    await send("start", 1)
    await reading.read()
    await send("step", 2)
    await reading.read(lacks=True)
    if fields:
        await send("step", 3)
        await reading.read()
    await reading.ingest.catch_up(ADDRESS)
    assert [message.key for message in await reading.inbox()] == list("123" if fields else "12")


async def test_a_refused_step_is_not_refused_again_when_its_gap_is_looked_into(reading, own):
    async with publisher(own) as client:
        await client.client.flush()
        await reading.send(type="start", writer="w", seq=1)
        await reading.send(type="step", writer="w", seq=2, agent=1)
        await reading.send(type="step", writer="w", seq=3)
        await reading.read()
        await reading.ingest.catch_up(ADDRESS)
        await refuse(reading.stream._connection, ADDRESS, ERASED)
        await client.reply(type="error", code="erased")
    assert [reply["code"] for reply in client.replies] == ["malformed", "erased"]


async def test_the_cursor_moves_with_a_batch_that_held_an_erased_writers_step(reading):
    await reading.send(type="start", writer="old", seq=1)
    await reading.read()
    await erase_session(reading.store, reading.stream, ADDRESS)
    await reading.send(type="start", writer="new", seq=1)
    await reading.send(type="step", writer="old", seq=2)
    cursor = await reading.read()
    assert (await cursors.read_through(reading.store, ADDRESS)).cursor == cursor.reached
    assert [message.writer for message in await reading.inbox()] == ["new"]


async def test_a_new_start_does_not_join_an_erased_session_that_a_rollback_brought_back(reading):
    await reading.send(type="start", writer="old", seq=1, task="Erased.")
    await reading.read()
    before = {key: reading.redis.dump(key) for key in reading.redis.scan_iter()}
    await erase_session(reading.store, reading.stream, ADDRESS)
    await reading.read()
    reading.redis.flushall()
    for key, dump in before.items():
        reading.redis.restore(key, 60_000, dump)
    await reading.send(type="start", writer="new", seq=1, task="New.")
    await reading.ingest.catch_up(ADDRESS)
    assert [message.task for message in await reading.inbox()] == ["New."]


async def test_a_recovery_brings_back_a_bar_that_is_older_than_the_idle_expiry(reading):
    await reading.send(type="start", key="0")
    await erase_session(reading.store, reading.stream, ADDRESS, bar=3600)
    await reading.read()
    await reading.outlive_a_short_expiry()
    reading.redis.flushall()
    await reading.read()
    assert await seconds_barred(reading.store, ADDRESS) > 3000
