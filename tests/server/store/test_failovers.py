"""Redis moves its data while a worker is using it."""

import anyio
import pytest
from anyio.to_thread import run_sync

import memcoach
from memcoach.server.store.keys import PREFIXES, shard_of
from memcoach.wire.subjects import Address
from tests.rig.servers import Deployment
from tests.rig.topologies import RedisBehindOneAddress, RedisCluster
from tests.rig.waiting import answered, covered, publisher, until


async def test_a_worker_leaves_a_demoted_redis_that_keeps_its_connections(lab):
    pair = RedisBehindOneAddress(lab)
    async with await pair.proxy.start():
        deployment = Deployment(lab, MEMCOACH_REDIS_URL=pair.url)
        await run_sync(deployment.add_workers)
        async with publisher(deployment) as client:
            await client.send(type="start", key="0")
            await client.reply(through=0)
            await run_sync(pair.fail_over)
            await client.send(type="step", key="1")
            await client.reply(through=1)
        pair.proxy.reset()


@pytest.mark.slow
async def test_a_shard_is_moved_to_another_node_under_load(lab):
    cluster = RedisCluster(lab)
    deployment = Deployment(lab, MEMCOACH_REDIS_URL=cluster.url)
    deployment.add_workers()
    sent = 0

    async def keep_stepping():
        nonlocal sent
        while True:
            sent += 1
            await session.step(agent=str(sent))
            await anyio.sleep(0.02)

    async with memcoach.connect(deployment.url) as coach, coach.session("s", "Go.") as session:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_stepping)
            await until(lambda: sent > 5)
            await run_sync(cluster.move, PREFIXES[shard_of(Address("default", "s"))])
            tasks.cancel_scope.cancel()
        assert covered(await answered(deployment, "s", sent)) == list(range(sent + 1))
