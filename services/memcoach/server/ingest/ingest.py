"""Checks and masks messages, and puts them into the store. It never waits for a model."""

import time
from collections.abc import Container, Iterable, Mapping

import structlog
from msgspec.structs import replace

from memcoach.client.connection import Connection
from memcoach.errors import StoreError
from memcoach.server.bus.stream import START, Place, Stored, Stream
from memcoach.server.ingest.batch import Batch
from memcoach.server.store import cursors
from memcoach.server.store.cursors import Cursor, ReadThrough
from memcoach.server.store.keys import shard_of
from memcoach.server.store.lessons import RedisLessons
from memcoach.server.store.sessions import Store
from memcoach.telemetry import metrics
from memcoach.wire import limits
from memcoach.wire.codec import decode_erasure, decode_sent, encode
from memcoach.wire.messages import Erasure, Problem, Sent
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import ERASURES, REPLIES, STEPS, Address

log = structlog.get_logger(__name__)

# A session catches up so many messages at a time, and only those are put in their writers' order.
_PORTION = 32

BAD_SUBJECT = Problem(
    "bad_subject",
    "In a subject, percent-encode every byte but A-Z, a-z, 0-9, _ and -, in upper case, and no"
    f" other. A tenant has {limits.TENANT_BYTES} bytes at most, a session {limits.SESSION_BYTES}.",
)
ERASED = Problem(
    "erased", "The session was erased. Unless its id is barred, a new writer can start it again."
)


async def refuse(bus: Connection, address: Address, problem: Problem) -> None:
    metrics.rejected.add(1, problem.code)
    log.warning("refused", address=str(address)[:200], code=problem.code, reason=problem.message)
    # The server closes a connection that publishes on too long a subject.
    if len(subject := address.subject(REPLIES)) < 3_000 and not {"*", ">"} & set(address):
        await bus.publish(subject, encode(problem))


class Ingest:
    def __init__(self, bus: Connection, stream: Stream, store: Store) -> None:
        self._bus, self._stream, self._store = bus, stream, store

    async def take(
        self, cursor: Cursor, messages: Iterable[tuple[Address, Stored]], unread: Container[str]
    ) -> bool:
        """Stores a shard's messages and its cursor as one, and leaves those of the `unread` tenants
        in the stream. False if the cursor was not where its reader left it."""
        with Batch() as batch:
            self._fill(batch, messages, cursor.mark, unread)
            revived = await self._revived(batch, cursor.mark)
            while (
                refusals := await cursors.ingest(self._store, cursor, batch.entries)
            ) is not None:
                await self._refuse(batch, refusals)
                # The cursor has waited for an erased session's messages to be deleted.
                if b"erased" not in refusals.values():
                    cursor.saved = cursor.reached
                    break
        for address in revived:
            await self._stream.recordings.purge(address)
        return refusals is not None

    async def _revived(self, batch: Batch, mark: Place) -> list[Address]:
        """The erased sessions that lost writes have brought back. Erases their lessons again."""
        revived = []
        for address, stored, message in batch.entries:
            if isinstance(message, Erasure) and mark.covers(stored):
                (is_open, erased_at), _, _ = await self._store.read(
                    address, "", "open", "erased_at"
                )
                if int(erased_at or 0) < stored.time:
                    await RedisLessons(self._store).erase(address)
                    revived += [address] * bool(is_open)
        return revived

    async def is_recovering(self, address: Address) -> bool:
        held = await cursors.read_through(self._store, address)
        return held.cursor.time < held.lost.time

    async def catch_up(self, address: Address, *, one_portion: bool = False) -> None:
        """Ingests what the stream has of one session, behind its reader or ahead of it."""
        subject, shard = address.subject(STEPS), shard_of(address)
        # In this order, the cursor trails the mark only if Redis has lost writes.
        mark = await self._stream.mark(shard)
        read, owed, unread, _, lost = await self._read_through(address, mark)
        last = await self._stream.last(subject)
        end = last.seq if last and not read.covers(last) else 0
        position = await self._stream.position_before(read, end)
        while position < end or owed:
            cursor, count = Cursor(shard, read, read, mark), 0
            # The reader reports on every message that it does not leave unread.
            with Batch(reports=unread) as batch:
                # Each is masked as it comes, so that other tenants' work can run in between.
                while position < end and count < _PORTION:
                    stored = await self._stream.next(subject, position)
                    position = stored.seq if stored else end
                    if stored and not read.covers(stored):
                        self._fill(batch, [(address, stored)], lost)
                        cursor.reached, count = cursor.reached.after(stored), count + 1
                batch.put_in_writers_order()
                paid = owed if position >= end else None
                refusals = await cursors.catch_up(self._store, address, cursor, batch.entries, paid)
            if refusals is None:
                raise StoreError("Redis has just lost writes.")
            await self._refuse(batch, refusals)
            if one_portion or position >= end:
                return
            read = cursor.reached

    async def _read_through(self, address: Address, mark: Place) -> ReadThrough:
        """If Redis has lost writes, the session's erasure may be one, and is applied first."""
        held = await cursors.read_through(self._store, address)
        if held.cursor.time >= mark.time:
            return held
        if erasure := await self._stream.last(address.subject(ERASURES)):
            await self.take(Cursor(shard_of(address), START, START, mark), [(address, erasure)], ())
            held = await cursors.read_through(self._store, address)
        return held._replace(lost=mark)

    def _fill(
        self,
        batch: Batch,
        messages: Iterable[tuple[Address, Stored]],
        mark: Place,
        unread: Container[str] = (),
    ) -> None:
        now, settings = time.time(), self._store.settings
        for address, stored in messages:
            again, own = mark.covers(stored), settings.of(address.tenant_name)
            # A recovery must not bring back sessions that have expired.
            expired = again and stored.time < (now - own.idle_expiry) * 1e6
            if not expired or stored.subject.startswith(ERASURES):
                message = _read(address, stored, own.masker, address.tenant in unread)
                batch.add(address, stored, message, is_new=not again)

    async def _refuse(self, batch: Batch, refusals: Mapping[int, bytes]) -> None:
        """Takes what is refused out of the batch. This waits until the batch is stored, so that no
        message is refused twice."""
        for index, reason in sorted(refusals.items(), reverse=True):
            (address, stored, message), problem = batch.entries.pop(index), ERASED
            if reason == b"erased":
                await self._stream.delete(stored.seq)
            else:
                problem = Problem("unavailable", f"The store cannot hold this: {reason.decode()}")
            batch.refused.append((address, replace(problem, writer=getattr(message, "writer", ""))))
        while batch.refused:
            await refuse(self._bus, *batch.refused.pop(0))


def _read(
    address: Address, stored: Stored, masker: Masker, unread: bool
) -> Sent | Erasure | Problem | None:
    if not address.canonical:
        return BAD_SUBJECT
    if stored.subject.startswith(ERASURES):
        return decode_erasure(stored.data)
    if unread:
        return None
    message = decode_sent(stored.data)
    if isinstance(message, Problem):
        return message
    try:
        # Other publishers have not masked their messages, and an SDK may lack some patterns.
        masked = stored.masked_by == masker.name
        return scrub(message, None if masked else masker)[0]
    except Exception:
        log.exception("unreadable message", address=str(address))
        return Problem("malformed", "The message could not be read.", message.writer, message.seq)
