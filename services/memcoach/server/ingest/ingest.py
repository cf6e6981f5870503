"""Moves messages from the stream into the store. It never waits for a model."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

import anyio
import structlog
from msgspec.structs import replace
from opentelemetry.trace import Span

from memcoach.client.connection import Connection
from memcoach.errors import StoreError
from memcoach.server.bus.pull import Delivery, Puller
from memcoach.server.bus.stream import CONSUMER, Stored, Stream
from memcoach.server.store.keys import shard_of
from memcoach.server.store.scripts import all_of
from memcoach.server.store.sessions import Store
from memcoach.telemetry import metrics, tracing
from memcoach.wire import limits
from memcoach.wire.codec import decode_erasure, decode_sent, encode
from memcoach.wire.messages import Erasure, Problem, Sent
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import ERASURES, REPLIES, Address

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
        self,
        bus: Connection,
        stream: Stream,
        store: Store,
        masker: Masker,
        wake: Callable[[int], None],
    ) -> None:
        self._bus, self._stream, self._store, self._masker = bus, stream, store, masker
        self.wake = wake
        self._puller = Puller(bus, CONSUMER)
        self._unstored: list[Delivery] = []
        self._closing = False
        self._closed: anyio.Event | None = None

    def behind(self) -> bool:
        return self._puller.behind

    async def open(self) -> None:
        self._closed = anyio.Event()
        await self._puller.open()

    async def close(self) -> None:
        """Stores what was already delivered, so that no step waits for a redelivery."""
        self._closing = True
        self._puller.interrupt()
        if self._closed:
            await self._closed.wait()

    async def take_batch(self) -> None:
        """A message is acked only once stored. While Redis is down, no more are fetched."""
        closing = self._closing
        if closing:
            self._unstored += await self._puller.close()
        elif not self._unstored:
            self._unstored = await self._puller.pull()
        began = time.monotonic()
        failures = await self._store_all([item.message for item in self._unstored], None)
        held, self._unstored = self._unstored, []
        for delivery, failure in zip(held, failures, strict=True):
            if failure:
                self._unstored.append(delivery)
            else:
                await self._bus.publish(delivery.ack_subject, b"")
        if held:
            metrics.note_ingest(len(held) - len(self._unstored), time.monotonic() - began)
        if self._unstored:
            raise next(filter(None, failures))
        if closing and self._closed:
            self._closed.set()
            await anyio.sleep_forever()

    async def reread(self, messages: Sequence[Stored], lost_through: int) -> None:
        """Ingests messages read back from the stream. Those up to `lost_through` were ingested once
        before, so they are marked as recovered."""
        if failure := next(filter(None, await self._store_all(messages, lost_through)), None):
            raise failure

    async def _store_all(
        self, messages: Sequence[Stored], lost_through: int | None
    ) -> list[StoreError | None]:
        calls: dict[int, asyncio.Future[Any]] = {}
        writers: dict[int, str] = {}
        spans: list[Span] = []
        first_delivery = lost_through is None
        addresses = [Address.parse(stored.subject) for stored in messages]
        for index, (address, stored) in enumerate(zip(addresses, messages, strict=True)):
            message = self._read(address, stored)
            if isinstance(message, Erasure):
                calls[index] = self._store.erase(address, stored.time, message.writers)
            elif not isinstance(message, Problem):
                writers[index] = message.writer
                if first_delivery and tracing.enabled():
                    spans.append(tracing.received(address, stored.trace))
                    stored = stored._replace(trace=tracing.traceparent(spans[-1]))
                calls[index] = self._store.ingest(address, message, stored, lost_through)
            elif first_delivery:
                await refuse(self._bus, address, message)

        failures: list[StoreError | None] = [None] * len(messages)
        results = await all_of(list(calls.values()))
        for span in spans:
            span.end()
        for index, result in zip(calls, results, strict=True):
            # A duplicate wakes the worker too: a gateway stores its messages itself, so the
            # stream's copy is how a worker hears of them.
            if result in (b"accepted", b"duplicate"):
                self.wake(shard_of(addresses[index]))
            elif result == b"erased":
                await self._stream.delete(messages[index].seq)
                await refuse(self._bus, addresses[index], replace(ERASED, writer=writers[index]))
            elif isinstance(result, StoreError):
                failures[index] = result
        return failures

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
