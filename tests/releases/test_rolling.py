"""The release's own workers beside today's, as in a rolling upgrade."""

import itertools
import subprocess
from pathlib import Path

import anyio
import pytest
from anyio.to_thread import run_sync

from tests.rig.waiting import answered, publisher, stored, until


@pytest.fixture
def old_source(release, tmp_path):
    commit, root = (release / "commit").read_text().strip(), Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", commit, "services"], cwd=root, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {commit}")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return str(tmp_path / "services")


@pytest.mark.slow
async def test_no_step_is_lost_doubled_or_moved_while_workers_are_replaced(own, old_source):
    old = own.add_workers(2, PYTHONPATH=old_source)
    sent, done = dict.fromkeys(map(str, range(8)), 0), False

    async def agent(name):
        async with publisher(own, session=name) as client:
            await client.send(type="start", writer="w", seq=1, task="Go.")
            for number in itertools.count(1):
                await client.send(type="step", writer="w", seq=number + 1, agent=str(number))
                sent[name] = number
                await anyio.sleep(0.05)
                if done:
                    return

    async def work_goes_on():
        target = sent["0"] + 10

        async def reached():
            detail = await stored(own, "0")
            return detail and detail.state.answered >= target

        await until(reached)

    async with anyio.create_task_group() as agents:
        for name in sent:
            agents.start_soon(agent, name)
        await work_goes_on()
        assert not own.redis.client().keys("*:reading")
        for stop in (old[0].kill, old[1].stop):
            await run_sync(own.add_workers)
            await work_goes_on()
            await run_sync(stop)
            await work_goes_on()
        done = True

    for name, count in sent.items():
        detail = await answered(own, name, count)
        assert detail.ingested == detail.state.agent_steps == count
        assert all(item.step.agent == str(item.number) for item in detail.tail)
        assert not any(record.missing or record.late for record in detail.reviews)
