"""An erasure that meets a review, or is cut short. The worker runs here, so it can be held up."""

from contextlib import asynccontextmanager

import anyio
import pytest
from msgspec.structs import replace

import memcoach
from memcoach.errors import ConnectError
from memcoach.server.bus.recordings import Recordings
from memcoach.server.bus.stream import Stream
from memcoach.server.worker.service import Worker
from memcoach.wire.subjects import Address
from tests.rig.waiting import MODEL, forget, publisher, settled, stored, stream_of, until


@asynccontextmanager
async def worker_on(deployment, **settings):
    """Yields a function that waits until a review has been cancelled for its lost lease."""
    chosen = replace(deployment.settings, lease=1.0, **settings)
    worker = Worker(chosen)
    running = worker._reviews._running.values()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(worker.run)
        await until(lambda: worker.why_not_ready() is None)
        yield lambda: until(lambda: any(scope.cancel_called for _, scope in running))
        worker.stop()


async def test_a_review_recorded_just_after_its_sessions_erasure_is_erased(own, model, monkeypatch):
    keep, kept = Recordings.keep, []

    async def late(recordings, address, recording):
        await forget(own, "s")
        await keep(recordings, address, recording)
        kept.extend([found.task async for found in recordings.read("default")])
        await cancelled()
        kept.append("cancelled")

    monkeypatch.setattr(Recordings, "keep", late)
    async with (
        worker_on(own, model=MODEL, record_reviews=True) as cancelled,
        publisher(own) as sender,
    ):
        await sender.send(type="start", writer="w", seq=1, task="A secret.")
        await until(lambda: "cancelled" in kept)
    assert kept == ["A secret.", "cancelled"]
    async with stream_of(own) as stream:
        assert [found async for found in stream.recordings.read("default")] == []


async def test_a_late_childs_erasure_is_finished_though_it_ends_the_lease(own, monkeypatch):
    purge, purged = Recordings.purge, []

    async def slow(recordings, address):
        await cancelled()
        await purge(recordings, address)
        purged.append(address.session_id)

    async with worker_on(own) as cancelled, publisher(own, session="child") as child:
        async with memcoach.connect(own.url) as coach, coach.session("parent", "Go.") as parent:
            await settled(parent)
        await forget(own, "parent")
        monkeypatch.setattr(Recordings, "purge", slow)
        await child.send(type="start", writer="w", seq=1, task="A secret.", parent="parent")
        assert await until(lambda: purged) == ["child"]
    assert await stored(own, "child") is None


async def test_an_erasure_that_was_cut_short_can_be_run_again(shared, tenant, monkeypatch):
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("parent", "Go.") as parent,
        parent.child("child", "A.") as child,
        child.child("grandchild", "A secret.") as last,
    ):
        await settled(child)
        await settled(last)
    purge = Stream.purge

    async def failing(stream, address, **limit):
        if address == Address.of(tenant, "grandchild"):
            raise ConnectError("NATS went down.")
        await purge(stream, address, **limit)

    monkeypatch.setattr(Stream, "purge", failing)
    with pytest.raises(ConnectError):
        await forget(shared, "parent", tenant)
    monkeypatch.undo()
    assert await stored(shared, "child", tenant) is None
    assert await stored(shared, "grandchild", tenant)

    await forget(shared, "parent", tenant)
    assert await stored(shared, "grandchild", tenant) is None
