"""Answers a client that opens a session or has missed a verdict, and passes other questions on."""

import anyio
import anyio.abc
import structlog
from msgspec.structs import replace
from nats.aio.msg import Msg

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.engine.reviewer import Reviewer
from memcoach.errors import MemcoachError
from memcoach.server.ingest.ingest import BAD_SUBJECT, Ingest, refuse
from memcoach.server.store.sessions import Store
from memcoach.server.worker.lookups import StoredLookups
from memcoach.server.worker.vets import VetServer
from memcoach.telemetry import tracing
from memcoach.wire.codec import decode_query, encode
from memcoach.wire.lookups import Lookup
from memcoach.wire.messages import Answer, Problem, Query, Verdict, Vet
from memcoach.wire.subjects import QUERIES, REPLIES, Address

log = structlog.get_logger(__name__)

_SUBJECT = f"{QUERIES}.*.*"
_AT_ONCE = 64


class Queries:
    def __init__(
        self,
        bus: Connection,
        store: Store,
        ingest: Ingest,
        reviewer: Reviewer,
        vets: VetServer,
        lookups: StoredLookups,
    ) -> None:
        self._vets, self._lookups = vets, lookups
        self._bus, self._store, self._ingest, self._reviewer = bus, store, ingest, reviewer
        self._room = anyio.Semaphore(_AT_ONCE)

    async def open(self, tasks: anyio.abc.TaskGroup, vet_tasks: anyio.abc.TaskGroup) -> None:
        """`vet_tasks` outlives `tasks`, so that a worker that is stopping finishes its vets."""

        async def receive(msg: Msg) -> None:
            address = Address.parse(msg.subject)
            query = decode_query(msg.data) if address.canonical else BAD_SUBJECT
            if isinstance(query, Vet):
                trace = tracing.from_headers(msg.headers)
                vet_tasks.start_soon(self._vets.serve, address, query, trace)
            elif isinstance(query, Lookup):
                tasks.start_soon(self._lookups.serve, address, query)
            else:
                await self._room.acquire()
                tasks.start_soon(self._serve, address, query)

        await self._bus.listen(_SUBJECT, receive, queue="workers")

    async def close(self) -> None:
        await self._bus.stop_listening(_SUBJECT)

    async def _serve(self, address: Address, query: Query | Problem) -> None:
        """The answer goes to the session's own reply subject, never to one that the asker names."""
        try:
            if isinstance(query, Problem):
                await refuse(self._bus, address, query)
            else:
                answer = await self._answer(address, query)
                await self._bus.publish(address.subject(REPLIES), encode(answer))
        except Exception:
            log.exception("query failed", address=str(address))
        finally:
            self._room.release()

    async def _answer(self, address: Address, query: Query) -> Answer:
        try:
            # The last handle's receipt may be in the stream and not yet in the store. And an agent
            # that is at work should not wait for a whole recovery.
            if query.take or await self._ingest.is_recovering(address):
                await self._ingest.catch_up(address)
            verdict = await self._verdict(address, query)
        except (MemcoachError, *BUS_ERRORS):
            return Problem("unavailable", "The coach cannot read its store.", query.writer)
        return verdict

    async def _verdict(self, address: Address, query: Query) -> Verdict:
        asked = query.writer if query.take else None
        current = await self._store.current_state(address, asked or "")
        verdict = await self._reviewer.answer(address, current.state, current.pending, asked)
        return replace(verdict, revision=current.revision, holder=current.holder)
