"""A stream that is full, or that nobody reads."""

import re
import subprocess

import pytest
from nats.js.errors import APIError

import memcoach
from memcoach.cli.processes import find_server
from tests.rig.servers import Deployment
from tests.rig.topologies import NatsCluster
from tests.rig.waiting import answered, publisher, until


async def test_a_full_stream_is_logged_and_has_a_figure(own):
    (worker,) = own.add_workers(MEMCOACH_STREAM_BYTES="50000")
    await until(lambda: worker.figure("memcoach_stream_used_ratio") == 0)
    async with publisher(own) as client:
        await client.send(type="start", key="0", task="x " * 24_000)
        with pytest.raises(APIError):
            await client.send(type="step", key="1", agent="x " * 2000)
    await until(lambda: worker.figure("memcoach_stream_used_ratio") > 0.95)
    await until(lambda: "stream is nearly full" in worker.log.read_text())


async def test_a_gateway_reports_what_no_worker_has_read(own):
    (worker,), gateway = own.add_workers(), own.add_gateway()
    worker.stop()
    async with publisher(own) as client:
        for number in range(7):
            await client.send(type="start", key=str(number))
    await until(lambda: gateway.figure("memcoach_stream_unread_messages") == 7)
    worker.restart()
    await until(lambda: gateway.figure("memcoach_stream_unread_messages") == 0)


@pytest.mark.slow
async def test_a_step_that_three_full_replicas_refused_is_sent_again(lab):
    version = subprocess.check_output([find_server("nats-server"), "-v"], text=True)
    if int(re.findall(r"\d+", version)[1]) < 11:
        pytest.skip("only NATS 2.11 and later remember the id of a message that they refused")
    deployment = Deployment(
        lab, MEMCOACH_NATS_URL=NatsCluster(lab).url, MEMCOACH_STREAM_REPLICAS="3"
    )
    deployment.add_workers(MEMCOACH_STREAM_BYTES="5000")
    async with memcoach.connect(deployment.url) as coach, coach.session("s", "Go.") as session:
        for number in range(10):
            await session.step(agent=f"{number} " * 500)
        await until(lambda: not coach._link.up)
        deployment.add_workers()
        assert (await answered(deployment, "s", 10)).ingested == 10
