"""Checks and masks messages, and puts them into the store. It never waits for a model."""

import asyncio
import time
from collections.abc import Sequence

import structlog
from msgspec.structs import replace

from memcoach.client.connection import Connection
from memcoach.errors import StoreError
from memcoach.server.bus.stream import START, Stored, Stream
from memcoach.server.store import cursors
from memcoach.server.store.cursors import Cursor, Entry
from memcoach.server.store.keys import shard_of
from memcoach.server.store.sessions import Store
from memcoach.settings import Settings
from memcoach.telemetry import metrics, tracing
from memcoach.wire import limits
from memcoach.wire.codec import decode_erasure, decode_sent, encode
from memcoach.wire.messages import Erasure, Problem, Sent
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import ERASURES, REPLIES, STEPS, Address

log = structlog.get_logger(__name__)

BAD_SUBJECT = Problem(
    "bad_subject",
    "In a subject, percent-encode every byte but A-Z, a-z, 0-9, _ and -, in upper case, and no"
    f" other. A tenant has {limits.TENANT_BYTES} bytes at most, a session {limits.SESSION_BYTES}.",
)
ERASED = Problem("erased", "The session was erased. Send a start from a new writer to use its id.")


async def refuse(bus: Connection, address: Address, problem: Problem) -> None:
    metrics.rejected.add(1, problem.code)
    log.warning("refused", address=str(address)[:200], code=problem.code, reason=problem.message)
    # The server closes a connection that publishes on too long a subject.
    if len(subject := address.subject(REPLIES)) < 3_000 and not {"*", ">"} & set(address):
        await bus.publish(subject, encode(problem))


class Ingest:
    def __init__(
        self, bus: Connection, stream: Stream, store: Store, masker: Masker, settings: Settings
    ) -> None:
        self._bus, self._stream, self._store, self._masker = bus, stream, store, masker
        self._idle_expiry = settings.idle_expiry

    async def catch_up(
        self, address: Address, through: int = 2**63, *, only_in_recovery: bool = False
    ) -> None:
        """Ingests what the stream has of one session ahead of its reader, in the same order."""
        after, recovering = await cursors.read_through(self._store, address)
        if only_in_recovery and not recovering:
            return
        cursor, position = Cursor(shard_of(address), address.tenant, after, after), after.position
        while batch := await self._stream.next_few(address.subject(STEPS), position, through):
            # The erasure is looked for after the steps were read, so none before them is missed.
            erasure, cursor.mark, there = await asyncio.gather(
                self._stream.last(address.subject(ERASURES)),
                self._stream.mark(cursor.shard),
                self._stream.at(cursor.saved.position),
            )
            if there and 0 < cursor.saved.time < there.time:
                # The stream was made anew, so the position means nothing in it.
                cursor.saved, position = START, 0
                continue
            position = batch[-1].seq
            batch = sorted([*batch, erasure] if erasure else batch, key=lambda stored: stored.seq)
            if await self.store(cursor, [(address, stored) for stored in batch]) == b"moved":
                raise StoreError("Redis has just lost writes.")

    async def store(
        self,
        cursor: Cursor,
        messages: Sequence[tuple[Address, Stored]],
        aside: Sequence[Entry] = (),
    ) -> bytes:
        """Stores the messages and the cursor as one, and returns the status of ingest.lua."""
        entries, spans = [], []
        # A recovery must not bring back sessions that have expired.
        oldest = (time.time() - self._idle_expiry) * 1e6
        for address, stored in messages:
            again = cursor.mark.covers(stored)
            if again and stored.time < oldest:
                continue
            first_reading = bool(cursor.owner) and not again
            message = self._read(address, stored)
            if not isinstance(message, Problem):
                if first_reading and tracing.enabled() and not isinstance(message, Erasure):
                    spans.append(tracing.received(address, stored.trace))
                    stored = stored._replace(trace=tracing.traceparent(spans[-1]))
                entries.append(Entry(address, stored, message))
            elif first_reading:
                await refuse(self._bus, address, message)
        if not (entries or cursor.owner):
            return b"ok"
        try:
            status, refusals = await cursors.ingest(self._store, cursor, [*entries, *aside])
        finally:
            for span in spans:
                span.end()
        for index, reason in refusals:
            await self._refuse_stored(entries[index], reason.decode())
        if not cursor.owner:
            for index, entry in enumerate(entries):
                if index not in dict(refusals):
                    cursor.saved = cursor.saved.after(entry.stored)
        elif status != b"moved" and b"erased" not in dict(refusals).values():
            cursor.saved = cursor.reached
        return status

    async def _refuse_stored(self, entry: Entry, reason: str) -> None:
        problem = ERASED
        if reason == "erased":
            await self._stream.delete(entry.stored.seq)
        else:
            problem = Problem("unavailable", f"The store cannot hold this session: {reason}")
        writer = getattr(entry.message, "writer", "")
        await refuse(self._bus, entry.address, replace(problem, writer=writer))

    def _read(self, address: Address, stored: Stored) -> Sent | Erasure | Problem:
        if not address.canonical:
            return BAD_SUBJECT
        if stored.subject.startswith(ERASURES):
            return decode_erasure(stored.data)
        message = decode_sent(stored.data)
        if isinstance(message, Problem):
            return message
        try:
            # The SDK has masked and clipped its messages already, but other publishers have not.
            return scrub(message, self._masker)[0]
        except Exception:
            log.exception("unreadable message", address=str(address))
            return Problem(
                "malformed", "The message could not be read.", message.writer, message.seq
            )
