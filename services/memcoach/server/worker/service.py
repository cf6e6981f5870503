"""One worker process: its jobs, and how it starts and stops."""

import gc
import signal
from contextlib import AsyncExitStack

import anyio
import anyio.abc
import anyio.to_thread
import structlog
from starlette.applications import Starlette

from memcoach.client.connection import Connection
from memcoach.engine.recall.library import Library
from memcoach.engine.reviewer import Reviewer
from memcoach.server.bus import wakes
from memcoach.server.bus.stream import Stream
from memcoach.server.hosting import http
from memcoach.server.hosting.jobs import Jobs, sample_backlog
from memcoach.server.hosting.reload import Reloader
from memcoach.server.hosting.stream_health import StreamHealth
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.ingest.reader import Shared
from memcoach.server.ingest.readers import Readers
from memcoach.server.ingest.relatives import StoredRelatives
from memcoach.server.store.ledger import RedisLedger
from memcoach.server.store.lessons import RedisLessons
from memcoach.server.store.operator import durability_warnings
from memcoach.server.store.rewriting import rewrite_when_asked
from memcoach.server.store.sessions import Store
from memcoach.server.worker.lookups import StoredLookups
from memcoach.server.worker.queries import Queries
from memcoach.server.worker.reviews import Reviews
from memcoach.server.worker.spend_metrics import SpendMetrics
from memcoach.server.worker.trajectories import Trajectories
from memcoach.server.worker.vets import VetServer
from memcoach.settings import Settings, Source
from memcoach.telemetry import metrics

log = structlog.get_logger(__name__)


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._bus = Connection(settings, inbox="worker")
        self._stream = Stream(self._bus, settings)
        self._store = Store(settings)
        self._ingest = Ingest(self._bus, self._stream, self._store)
        ledger = RedisLedger(self._store)
        relatives = StoredRelatives(self._stream, self._store, self._ingest)
        trajectories = Trajectories(self._bus, self._stream, self._store, self._ingest)
        reviewer = self._reviewer = Reviewer(
            settings,
            None,
            ledger,
            relatives,
            self._store.standings.recent,
            RedisLessons(self._store),
            library=Library(trajectories.open),
        )
        reviewer.use(settings, reviewer.callers.open_all(settings))
        self._reviews = Reviews(
            self._bus, self._stream.recordings, self._store, self._ingest, reviewer, settings
        )
        self._vets = VetServer(
            self._bus,
            self._stream,
            self._store,
            self._ingest,
            reviewer.vetter,
            self._reviews.wake,
        )
        lookups = StoredLookups(self._bus, trajectories, reviewer.lookups)
        self._queries = Queries(self._bus, self._store, self._ingest, reviewer, self._vets, lookups)
        shared = Shared(self._bus, self._stream, self._ingest, relatives)
        self._readers = Readers(shared, self._store, settings)
        self._jobs = Jobs()
        self._running = False
        self._stopping = anyio.Event()

    def stop(self) -> None:
        self._stopping.set()

    async def use(self, settings: Settings) -> None:
        """Takes new settings, or raises and keeps the old ones."""
        callers = self._reviewer.callers
        # In a thread, as a provider's SDK takes seconds to import.
        opened = await anyio.to_thread.run_sync(callers.open_all, settings)
        await self._stream.recordings.set_up(settings)
        self._store.settings = settings
        self._reviewer.use(settings, opened)
        await callers.close_retired()

    def why_not_ready(self) -> str | None:
        """Why the worker is not ready, if it is not. The model provider never counts."""
        if self._stopping.is_set():
            return "draining"
        if not self._bus.up:
            return "NATS is unreachable"
        return self._jobs.why_not_ready or (None if self._running else "starting")

    async def run(self) -> None:
        """Serves until `stop`, then finishes the reviews under way."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._store.aclose)
            stack.push_async_callback(self._reviewer.callers.aclose)
            await self._bus.open(required=False)
            stack.push_async_callback(self._bus.close)
            jobs = await stack.enter_async_context(anyio.create_task_group())
            # Leases are renewed until the last review has drained.
            jobs.start_soon(self._jobs.repeat, "renew", self._reviews.renew_leases)
            async with anyio.create_task_group() as intake:
                intake.start_soon(self._serve, jobs)
                await self._stopping.wait()
                log.info("draining", reviews=self._reviews.active)
                await self._queries.close()
                await wakes.stop_listening(self._bus)
                with anyio.move_on_after(min(self._settings.drain, 2)):
                    await self._readers.leave()
                    await self._reviews.stop_claiming()
                intake.cancel_scope.cancel()
            async with anyio.create_task_group() as draining:
                draining.start_soon(self._reviews.drain, self._settings.drain)
                draining.start_soon(self._vets.drain, self._settings.drain)
            jobs.cancel_scope.cancel()
        log.info("stopped")

    async def _serve(self, reviews: anyio.abc.TaskGroup) -> None:
        await self._jobs.until_done("set-up", self._set_up)
        async with anyio.create_task_group() as jobs:
            await wakes.listen(self._bus, self._reviews.wake)
            await self._queries.open(jobs, reviews)
            jobs.start_soon(self._jobs.repeat, "ingest", lambda: self._readers.keep_reading(jobs))
            jobs.start_soon(self._jobs.repeat, "claim", lambda: self._reviews.claim(reviews))
            jobs.start_soon(self._jobs.repeat, "backlog", lambda: sample_backlog(self._store))
            jobs.start_soon(self._jobs.repeat, "rewrite", lambda: rewrite_when_asked(self._store))
            stream_health = StreamHealth(self._stream, self._store)
            jobs.start_soon(self._jobs.repeat, "stream", stream_health.sample)
            jobs.start_soon(self._jobs.repeat, "spend", SpendMetrics(self._store).sample_and_wait)
            # These counters start at 0, so that an alert on their rise sees the first one too.
            metrics.missing.add(0)
            metrics.rejected.add(0, "malformed")
            self._running = True
            log.info("ready", nats=self._bus.url, model=self._settings.model)

    async def _set_up(self) -> None:
        await self._bus.wait_until_up()
        await self._stream.set_up()
        for warning in await durability_warnings(self._store):
            log.warning(warning)


async def serve(source: Source, settings: Settings, host: str, port: int) -> None:
    """Runs a worker with its health routes. SIGTERM or Ctrl-C drains it."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        listener = http.listen(host, port)
        worker = Worker(settings)
        # Keeps the garbage collector from walking the provider SDK's hundreds of thousands of
        # objects.
        gc.freeze()
        gc.set_threshold(20_000)

        async def stop_on_signal() -> None:
            async for _ in signals:
                worker.stop()

        async with (
            http.serving(
                Starlette(routes=http.health_routes(worker.why_not_ready)), listener, grace=1
            ),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(stop_on_signal)
            tasks.start_soon(Reloader(source, settings).run, worker.use)
            await worker.run()
            tasks.cancel_scope.cancel()
