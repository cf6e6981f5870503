"""A book under many writers, and after an erasure."""

import asyncio
import time

import pytest

import memcoach
from memcoach.core import lesson_book
from memcoach.core.lesson_book import MOST_LESSONS, Seen, Sighting, Subject
from memcoach.core.lessons import curation
from memcoach.engine.lessons import Audience
from memcoach.server.store.keys import session_key
from memcoach.server.store.lessons import RedisLessons
from memcoach.wire.subjects import Address
from tests.rig import fleet
from tests.rig.lessons import NO_NOSE, NO_PYTHON, PYTHON3, SCOPE, check, opening, teach, work
from tests.rig.waiting import forget, settled, store_of, stream_of, until


@pytest.fixture
async def lessons(shared):
    async with store_of(shared) as store:
        yield RedisLessons(store)


def meeting(name, session, now=None):
    edit = Seen(f"l-{name}", Subject("command", name), Sighting("met", 1, "not found"))
    return lambda book: lesson_book.apply(book, [edit], session, session, now or time.time())


def lesson_data(shared, tenant):
    with shared.redis.client() as client:
        keys = list(client.scan_iter(f"memcoach:{{t:{tenant}}}:lessons*"))
        assert all(client.ttl(key) > 0 for key in keys)
        return repr(
            [(key, client.type(key) in (b"hash", "hash") and client.hgetall(key)) for key in keys]
        )


@pytest.mark.slow
async def test_a_thousand_sessions_ending_at_once_leave_a_bounded_set(shared, tenant, lessons):
    def messages(number):
        names = ("jq", f"tool{number}")
        steps = [
            fleet.shell(f"{name} a", f"bash: {name}: command not found", True) for name in names
        ]
        return [fleet.start(scope=SCOPE, policy="rules"), *steps, {"type": "end"}]

    await fleet.send(shared, tenant, {f"s{number}": messages(number) for number in range(1000)})
    book = await lessons.read(Audience(tenant, SCOPE))
    names = [lesson.subject.name for lesson in lesson_book.ranked(book.values())]
    assert len(names) == len(set(names)) == MOST_LESSONS
    assert (names[0], max(lesson.met for lesson in book.values())) == ("jq", 1000)


async def test_processes_that_race_lose_no_change(shared, tenant):
    audience = Audience(tenant, SCOPE)

    async def process(name):
        async with store_of(shared) as store:
            own = RedisLessons(store)
            for turn in range(10):
                await asyncio.gather(
                    *(own.change(audience, meeting("jq", f"{name}-{turn}-{n}")) for n in range(10))
                )
            return await own.read(audience)

    books = await asyncio.gather(*map(process, "abcd"))
    assert max(book["l-jq"].met for book in books) == 400


async def test_lessons_expire_unless_pinned(tenant, lessons):
    audience, long_ago = Audience(tenant, SCOPE), time.time() - 40 * 24 * 3600

    def old_ones(book):
        book = meeting("rg", "s", long_ago)(meeting("jq", "s", long_ago)(book))
        return curation.change(book, "l-jq", "ops", None, True)

    await lessons.change(audience, old_ones)
    assert list(await lessons.read(audience)) == ["l-jq"]


async def test_nothing_of_a_forgotten_session_comes_back(on_bus, shared, tenant, lessons):
    await teach(on_bus, NO_PYTHON, PYTHON3, NO_NOSE, name="private", policy="rules")
    await teach(on_bus, NO_PYTHON, policy="rules")
    editor = lessons.editor(tenant, SCOPE, "ops")
    await editor.change((await editor.list())[1].id, None, True)
    async with on_bus.session("paused", "Go.", scope=SCOPE, policy="rules") as paused:
        assert "nose2" in repr(await settled(paused))

    await forget(shared, "private", tenant)

    assert (await opening(on_bus, policy="rules")).endswith("order.\n- `python` was not found.")
    async with on_bus.session("paused") as paused:
        assert await paused.reminder(wait=30) is None
        assert not check(paused, "python3 -m nose2 a.py")
    left = lesson_data(shared, tenant)
    assert "python" in left
    assert not [word for word in ("private", "nose2", "python3") if word in left]


async def test_forgetting_reaches_the_lessons_of_sessions_that_expired(on_bus, shared, tenant):
    async with (
        on_bus.session("parent", "Go.", scope=SCOPE, policy="rules") as parent,
        parent.child("child", "Look.") as child,
    ):
        await work(child, NO_PYTHON)
    with shared.redis.client() as client:
        client.delete(*(session_key(Address.of(tenant, name)) for name in ("parent", "child")))
    async with stream_of(shared) as stream:
        await stream.purge(Address.of(tenant, "parent"))
    await forget(shared, "parent", tenant)
    assert await opening(on_bus, policy="rules") == ""


async def test_a_session_with_no_scope_and_no_family_leaves_no_key(on_bus, shared, tenant):
    await teach(on_bus, NO_PYTHON, scope=None, policy="rules")
    assert lesson_data(shared, tenant) == "[]"


@pytest.mark.slow
async def test_a_loss_of_redis_loses_no_literal_lesson_and_undoes_no_erasure(own):
    async def names():
        async with store_of(own) as store:
            book = await RedisLessons(store).read(Audience("default", SCOPE))
        return [lesson.subject.name for lesson in book.values()]

    async def only_python():
        return await names() == ["python"]

    (worker,) = own.add_workers()
    async with memcoach.connect(own.url) as coach:
        await teach(coach, NO_NOSE, name="private")
        own.redis.client().config_set("appendonly", "no")
        await forget(own, "private")
        await teach(coach, NO_PYTHON)
    worker.kill()
    own.redis.restart()
    assert await names() == ["nose2"]
    own.add_workers()
    await until(only_python)
    own.redis.client().flushall()
    await until(only_python)
