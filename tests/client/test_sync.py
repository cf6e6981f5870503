import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import memcoach
from memcoach import Call
from tests.rig.waiting import LONG

FAILING = Call("bash", {"command": "make"}, "error: stale", failed=True)


@pytest.fixture(params=["embedded", "bus"])
def coach(request, tenant):
    url = request.getfixturevalue("shared").url if request.param == "bus" else None
    with memcoach.connect_sync(url, tenant=tenant) as coach:
        yield coach


def test_threads_share_a_session_lose_no_step_and_get_a_reminder_once(coach):
    with coach.session("s", task="Build.") as session, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: session.step(agent=str(n)), range(200)))
        session.step(calls=[FAILING])
        assert session.check("bash", {"command": "make"})
        session.step(calls=[FAILING])
        taken = list(pool.map(lambda _: session.reminder(wait=LONG), range(8)))
        assert sum(map(bool, taken)) == 1
        assert session.finish(1).done[0].startswith("Took 202 steps")


def test_the_agents_exception_passes_through_and_no_thread_is_left():
    before = set(threading.enumerate())
    with (
        pytest.raises(KeyboardInterrupt),
        memcoach.connect_sync() as coach,
        coach.session("s", "t"),
    ):
        raise KeyboardInterrupt
    assert set(threading.enumerate()) <= before


def test_a_mistake_in_the_settings_raises_as_itself():
    with (
        pytest.raises(memcoach.ConfigError, match="needs a model"),
        memcoach.connect_sync() as coach,
    ):
        coach.session("s", "t", policy="fleet").__enter__()


@pytest.mark.parametrize(
    ("asynchronous", "synchronous"),
    [
        (memcoach.connect, memcoach.connect_sync),
        (memcoach.Coach.session, memcoach.SyncCoach.session),
        *(
            (getattr(memcoach.Session, name), getattr(memcoach.SyncSession, name))
            for name in ("step", "reminder", "check", "finish")
        ),
    ],
)
def test_both_kinds_take_the_same_arguments(asynchronous, synchronous):
    assert inspect.signature(asynchronous).parameters == inspect.signature(synchronous).parameters
