"""Fetching any step of a session."""

import anyio

from memcoach.server.steps import Steps
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import Address
from tests.rig.commands import run
from tests.rig.fleet import send, shell, start
from tests.rig.waiting import publisher, stored, stream_of

SECRET = "ghp_" + "a1B2" * 9


async def test_steps_that_a_full_log_forgot_keep_their_numbers_and_are_masked(shared, tenant):
    async with publisher(shared, tenant) as sender:
        await sender.send(type="start", writer="w", seq=1)
        for number in range(1, 11):
            step = {"type": "step", "agent": f"{number} {SECRET}", "key": f"k{number}"}
            await sender.send(**step, writer="w", seq=number + 1)
            await sender.send(**step, writer="w", seq=number + 1)
            await sender.send(**step)
            await sender.send(b"not JSON")
            await sender.reply(through=number)
    detail, address = await stored(shared, "s", tenant), Address.of(tenant, "s")
    detail.reviews, detail.tail = [r for r in detail.reviews if r.first > 8], []

    async def page(after):
        found = await Steps(stream, Masker(), address, detail).page(after, 4)
        assert all(item.step.agent.split()[0] == str(item.number) for item in found.steps)
        assert SECRET not in repr(found)
        return [item.number for item in found.steps], found.next

    async with stream_of(shared) as stream:
        assert await page(0) == ([1, 2, 3, 4], 4)
        assert await page(6) == ([7, 8, 9, 10], None)
        await stream.purge(address, before=detail.reviews[0].positions[0] - 8)
        assert await page(0) == ([7, 8, 9, 10], None)


def test_the_command_prints_a_step_older_than_the_latest_200(shared, tenant):
    steps = [shell(f"echo {number}", f"[red]said {number}.") for number in range(1, 211)]
    anyio.run(send, shared, tenant, {"s": [start(), *steps]})
    done = run("steps", "s", "--tenant", tenant, "--after", 2, "--limit", 1, **shared.variables)
    assert ("step 3" in done.stdout, "[red]said 3." in done.stdout) == (True, True)
    assert "--after 3" in done.stderr
