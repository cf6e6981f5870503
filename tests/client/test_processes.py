"""The sync SDK in a process that forks, or ends with its blocks open. Each runs as a script."""

import subprocess
import sys
import textwrap

import pytest

from tests.rig.waiting import LONG, answered

PRELUDE = """
import contextlib, multiprocessing, os, sys, threading
import memcoach
url, tenant = sys.argv[1] or None, sys.argv[2]
FAILING = memcoach.Call("bash", {"command": "make"}, "error: stale", failed=True)

def in_child(work, leave=os._exit):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
    else:
        work()
        leave(0)
"""


@pytest.fixture(params=["embedded", "bus"])
def url(request):
    return request.getfixturevalue("shared").url if request.param == "bus" else ""


def run(script, url, tenant):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(script), url, tenant]
    done = subprocess.run(command, capture_output=True, text=True, timeout=LONG, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


async def said(shared, tenant, name, count):
    return [item.step.agent for item in (await answered(shared, name, count, tenant)).tail]


@pytest.mark.parametrize("leave", ["os._exit", "sys.exit"])
async def test_a_forked_child_has_a_working_coach_and_its_parent_is_unharmed(
    request, url, tenant, leave
):
    script = f"""
    def work():
        session.step(agent="child", calls=[FAILING])
        assert "error: stale" in session.reminder(wait=30).text
        with coach.session("new", "Build.") as new:
            new.step(agent="new")
            assert not new.finish().degraded

    with memcoach.connect_sync(url, tenant=tenant) as coach, coach.session("s", "Go.") as session:
        session.step(agent="before", calls=[FAILING])
        in_child(work, {leave})
        session.step(agent="after")
        assert session.reminder(wait=30) is None
        print(session.finish().done[0], coach.dropped)
    """
    assert run(script, url, tenant).startswith(f"Took {3 if url else 2} steps")
    if url:
        shared = request.getfixturevalue("shared")
        assert await said(shared, tenant, "s", 3) == ["before", "child", "after"]
        assert await said(shared, tenant, "new", 1) == ["new"]


async def test_children_that_end_at_once_lose_no_step(shared, tenant):
    script = """
    def step(text):
        session.step(agent=text)

    def leave_open():
        global held
        held = coach.session("left open", "Go.")
        held.__enter__().step(agent="left open")

    with memcoach.connect_sync(url, tenant=tenant) as coach, coach.session("s", "Go.") as session:
        forking = multiprocessing.get_context("fork")
        with forking.Pool(2) as pool:
            pool.map(step, "abcd")
        in_child(lambda: (step("e"), in_child(lambda: step("f"))))
        child = forking.Process(target=leave_open)
        child.start()
        child.join()
    """
    run(script, shared.url, tenant)
    assert sorted(await said(shared, tenant, "s", 6)) == list("abcdef")
    assert await said(shared, tenant, "left open", 1) == ["left open"]


def test_a_lock_held_at_the_fork_and_a_waiting_reminder_stay_with_the_parent(url, tenant):
    script = """
    def work():
        assert session.check("bash", {"command": "make"})
        session.step(agent="child")

    with memcoach.connect_sync(url, tenant=tenant) as coach, coach.session("s", "Go.") as session:
        session.step(calls=[FAILING])
        session.step(calls=[FAILING])
        while not (session.verdict and session.verdict.reminder):
            os.sched_yield()
        in_child(lambda: os._exit(bool(session.reminder())))
        assert session.reminder()
        session._handle._lock.acquire()
        in_child(work)
        session._handle._lock.release()
    """
    run(script, url, tenant)


def test_an_async_coach_says_that_it_does_not_follow_a_fork(url, tenant):
    script = """
    import asyncio, logging
    logging.basicConfig(stream=sys.stdout, format="%(message)s")

    async def main():
        async def work():
            await session.step(agent="child")
            assert (await session.finish()).degraded == "closed"

        async with memcoach.connect(url, tenant=tenant) as coach:
            async with coach.session("s", "Go.") as session:
                in_child(lambda: asyncio.run(work()))
                print((await session.finish()).done[0])

    asyncio.run(main())
    """
    printed = run(script, url, tenant)
    assert "connect_sync" in printed
    assert "Took 0 steps" in printed


@pytest.mark.parametrize("ending", ["", "raise SystemExit", "del half_read"])
async def test_a_script_that_ends_inside_its_blocks_flushes_and_exits(request, url, tenant, ending):
    script = f"""
    def agent():
        connecting = memcoach.connect_sync(url, tenant=tenant)
        with connecting as coach, coach.session("s", "Go.") as session:
            try:
                for number in range(100):
                    session.step(agent=str(number))
                    yield
            finally:
                session.reminder(wait=1)

    half_read = agent()
    for _ in range(20):
        next(half_read)
    {ending}
    """
    run(script, url, tenant)
    if url:
        steps = await said(request.getfixturevalue("shared"), tenant, "s", 20)
        assert steps[-1] == "19"
