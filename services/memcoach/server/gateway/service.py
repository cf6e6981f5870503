"""One gateway process."""

import signal
from contextlib import AsyncExitStack
from functools import partial

import anyio

from memcoach.client.connection import Connection
from memcoach.engine.models.ledger import LocalLedger
from memcoach.engine.reviewer import Reviewer
from memcoach.server.bus.stream import Stream
from memcoach.server.gateway import app
from memcoach.server.gateway.access import Access
from memcoach.server.gateway.agents import Agents
from memcoach.server.gateway.audit import Audit
from memcoach.server.gateway.bodies import LONGEST_WAIT
from memcoach.server.gateway.control import Control
from memcoach.server.gateway.erasures import Erasures
from memcoach.server.gateway.identity import Identity
from memcoach.server.gateway.lessons import Lessons
from memcoach.server.gateway.lookups import Memory
from memcoach.server.gateway.mcp import McpEndpoint
from memcoach.server.gateway.operators import Operators
from memcoach.server.gateway.spend import Spend
from memcoach.server.hosting import http
from memcoach.server.hosting.jobs import Jobs, sample_backlog
from memcoach.server.hosting.reload import Reloader
from memcoach.server.hosting.stream_health import StreamHealth
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.ingest.relatives import StoredRelatives
from memcoach.server.store.lessons import RedisLessons
from memcoach.server.store.sessions import Store
from memcoach.settings import Settings, Source


async def serve(source: Source, settings: Settings, host: str, port: int) -> None:
    """Runs until SIGTERM or Ctrl-C, then lets the requests under way end."""
    access = Access(settings)
    access.check_host(host)
    bus, store, jobs = Connection(settings, inbox="gateway"), Store(settings), Jobs()
    stream = Stream(bus, settings)
    ingest = Ingest(bus, stream, store)
    relatives, lessons = StoredRelatives(stream, store, ingest), RedisLessons(store)
    # It only reads states, so it needs no model, whatever the default policy does.
    reviewer = Reviewer(settings, None, LocalLedger(), relatives, store.standings.recent, lessons)
    agents = Agents(bus, stream, store, ingest, reviewer)
    handlers = (
        agents,
        Memory(agents.relay, store),
        Audit(store),
        Control(bus, store),
        Erasures(stream, store),
        Identity(),
        Spend(store),
        Lessons(lessons),
        Operators(stream, store),
    )
    health = http.health_routes(lambda: jobs.why_not_ready if bus.up else "NATS is unreachable")
    served = app.build(access, handlers, [*health, McpEndpoint(access, agents.relay, store).route])

    async def use(new: Settings) -> None:
        new.check_policies(has_model=True)
        access.use(new)
        store.settings = new
        reviewer.use(new)

    async with AsyncExitStack() as stack:
        signals = stack.enter_context(anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT))
        listener = http.listen(host, port)
        stack.push_async_callback(store.aclose)
        await bus.open(required=False)
        stack.push_async_callback(bus.close)
        tasks = await stack.enter_async_context(anyio.create_task_group())
        tasks.start_soon(jobs.repeat, "backlog", partial(sample_backlog, store))
        tasks.start_soon(jobs.repeat, "stream", StreamHealth(stream, store).sample)
        tasks.start_soon(Reloader(source, settings).run, use)
        async with http.serving(served, listener, grace=LONGEST_WAIT + 5):
            await anext(signals)
        tasks.cancel_scope.cancel()
