"""Faults on a step's way from the stream into the store, through real workers and gateways."""

import asyncio
import json
import signal

import httpx2
import pytest

from memcoach.server.store.keys import PREFIXES, session_key, shard_of
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import MASKED_BY, Address
from tests.rig.servers import Deployment, Redis
from tests.rig.waiting import answered, publisher, stall_reading, stored, until


def texts(detail):
    return [item.step.agent for item in detail.tail]


async def send_steps(client, numbers):
    """Keyed steps, in order, without waiting for each one's ack."""
    stream = client.client.jetstream()
    steps = (json.dumps({"type": "step", "key": f"k{n}", "agent": str(n)}) for n in numbers)
    await asyncio.gather(*[await stream.publish_async(client.steps, s.encode()) for s in steps])


@pytest.mark.parametrize("frozen", [0, 1])
async def test_keyed_steps_outlive_a_worker_that_froze_with_them(own, frozen):
    worker = own.add_workers(2)[frozen]
    async with publisher(own) as client:
        await client.send(type="start", key="start")
        await client.reply(through=0)
        worker.send(signal.SIGSTOP)
        await send_steps(client, range(1, 2001))
        worker.kill()
    detail = await answered(own, "s", 2000)
    assert detail.ingested == 2000
    assert texts(detail) == [str(item.number) for item in detail.tail]


async def test_the_gateway_keeps_the_order_of_steps_that_redis_had_no_room_for(own):
    (worker,), gateway = own.add_workers(), own.add_gateway()
    async with httpx2.AsyncClient(base_url=f"{gateway.url}/v1/sessions") as http:

        async def post(*numbers):
            for number in numbers:
                (await http.post("/s/steps", json={"agent": str(number)})).raise_for_status()

        await http.post(f"{gateway.url}/v1/sessions", json={"id": "s", "task": "Go."})
        await post(1)
        own.redis.client().config_set("maxmemory", 1)
        await post(2, 3, 4)
        worker.send(signal.SIGSTOP)
        own.redis.client().config_set("maxmemory", 0)
        await post(5, 6)
        worker.send(signal.SIGCONT)
    assert texts(await answered(own, "s", 6)) == list("123456")


async def test_a_gap_is_recorded_without_reading_the_session_again(own):
    own.add_workers()
    async with publisher(own) as client:
        await client.send(type="start", writer="w", seq=1)
        await send_steps(client, range(50))
        await client.reply(through=50)
        reads = await client.client.subscribe("$JS.API.STREAM.MSG.GET.MEMCOACH")
        await client.send(type="step", writer="w", seq=3)
        await client.reply(through=51)
        assert reads.delivered < 10
    assert (await stored(own, "s")).reviews[-1].missing == 1


async def test_a_writers_messages_that_the_stream_has_out_of_order_are_put_in_order(own):
    own.add_workers()
    async with publisher(own) as client:
        for seq in (2, 1, 5, 3, 4):
            fields = {"type": "step", "agent": str(seq)} if seq > 1 else {"type": "start"}
            await client.send(writer="w", seq=seq, **fields)
    detail = await answered(own, "s", 4)
    assert texts(detail) == list("2345")
    assert not any(record.missing or record.late for record in detail.reviews)


@pytest.mark.parametrize("patterns", [(), ("other",)])
async def test_a_step_is_masked_again_unless_the_same_masker_has_seen_it(own, patterns):
    own.add_workers()
    text = "password=hunter2hunter2 " + "x" * 20_000
    async with publisher(own) as client:
        await client.send(type="start", key="start")
        await client.client.jetstream().publish(
            client.steps,
            json.dumps({"type": "step", "key": "1", "agent": text}).encode(),
            headers={MASKED_BY: Masker(patterns).name},
        )
    (kept,) = texts(await answered(own, "s", 1))
    assert ("hunter2" in kept) == (not patterns)
    assert len(kept) <= 16_000


async def test_a_session_whose_key_is_broken_holds_up_no_other(own):
    (worker,) = own.add_workers()
    broken = Address("default", "s")
    beside = next(n for n in range(999) if shard_of(broken.beside(str(n))) == shard_of(broken))
    own.redis.client().set(session_key(broken), "not a hash")
    async with publisher(own) as client, publisher(own, session=beside) as other:
        await client.send(type="start", key="0")
        await until(lambda: "WRONGTYPE" in worker.log.read_text())
        await other.send(type="start", key="0")
        await other.reply(through=0)
        await client.reply(type="error", code="unavailable")


async def test_a_restart_of_nats_reads_nothing_again(own):
    (worker,) = own.add_workers()
    async with publisher(own) as client:
        await client.send(type="start", key="start")
        await send_steps(client, range(20))
        await client.reply(through=20)
    own.nats.stop()
    own.nats.restart()
    async with publisher(own) as client:
        await client.send(type="step", key="last")
        await client.reply(through=21)
    # The check for lost writes comes about once a second, and so does this figure.
    own.redis.client().zadd("memcoach:{00}:leases", {"default.none": 2**50})
    await until(lambda: 'state="leased"} 1' in worker.get("/metrics"))
    assert "lost writes" not in worker.log.read_text()
    assert worker.figure("messaging_client_consumed_messages_total") == 22


async def test_a_stream_that_was_made_anew_is_read_from_its_start(own):
    own.add_workers()
    async with publisher(own) as client:
        await client.send(type="start", key="start")
        await send_steps(client, range(5))
        await client.reply(through=5)
        stream = client.client.jetstream()
        config = (await stream.stream_info("MEMCOACH")).config
        await stream.delete_stream("MEMCOACH")
        await stream.add_stream(config)
        await send_steps(client, range(5, 15))
    assert texts(await answered(own, "s", 15)) == list(map(str, range(15)))


@pytest.mark.parametrize("drift", [1, 3, 500])
async def test_a_cursor_from_a_replica_that_counts_higher_skips_nothing(own, drift):
    (worker,) = own.add_workers()
    async with publisher(own) as client:
        await client.send(type="start", key="start")
        await send_steps(client, range(5))
        await client.reply(through=5)
        worker.stop()
        await send_steps(client, range(5, 15))
    redis = own.redis.client()
    position, time = redis.hget(
        f"{PREFIXES[shard_of(Address('default', 's'))]}reading", "cursor"
    ).split()
    for prefix in PREFIXES:
        redis.hset(f"{prefix}reading", "cursor", f"{int(position) + drift} {time}")
    own.add_workers()
    assert texts(await answered(own, "s", 15)) == list(map(str, range(15)))


async def test_a_redis_that_forbids_info_is_used_and_its_loss_is_noticed(lab):
    server = lab.launch(Redis(lab.folder, "user default on nopass ~* &* +@all -info")).wait()
    deployment = Deployment(lab, MEMCOACH_REDIS_URL=server.url)
    deployment.add_workers()
    async with publisher(deployment) as client:
        await client.send(type="start", key="start")
        await send_steps(client, range(3))
        await client.reply(through=3)
    server.client().flushall()
    assert texts(await answered(deployment, "s", 3)) == list("012")


async def test_a_quiet_tenant_is_read_before_a_flood_that_came_first(own):
    (worker,) = own.add_workers()
    worker.stop()
    async with publisher(own, "flood") as flood, publisher(own, "quiet") as quiet:
        await flood.send(type="start", key="start")
        await send_steps(flood, range(1, 4001))
        await quiet.send(type="start", key="start")
        worker.start()
        await quiet.reply(through=0)
        early = await stored(own, "s", "flood")
        assert early is None or early.ingested < 2000
        await flood.reply(through=4000)
        await until(lambda: worker.figure("memcoach_stream_unread_messages") == 0)
        await flood.send(type="step", key="last", agent="4001")
        detail = await answered(own, "s", 4001, "flood")
    assert texts(detail) == [str(item.number) for item in detail.tail]
    assert not any(record.recovered for record in detail.reviews)


async def test_a_session_that_asks_does_not_wait_for_a_recovery(own):
    own.add_workers()
    reading = f"{PREFIXES[shard_of(Address('default', 's'))]}reading"
    async with publisher(own) as client:
        await client.send(type="start", key="start")
        await client.reply(through=0)
        stall_reading(own, "s")
        with own.redis.client() as store:
            store.hset(reading, mapping={"lost": store.hget(reading, "cursor"), "cursor": "0 0"})
            store.delete(session_key(Address("default", "s")))
        await client.send(type="step", key="new", agent="Live.")
        await client.client.publish("memcoach.v1.queries.default.s", b'{"type": "query"}')
        await client.reply(ingested=1)
