"""The stream that holds every session's trajectory, and the one consumer that workers share."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from memcoach.client.connection import Connection
from memcoach.server.bus.recordings import Recordings
from memcoach.settings import Settings
from memcoach.telemetry import tracing
from memcoach.wire.subjects import ERASURES, STEPS, Address

STREAM = "MEMCOACH"
CONSUMER = "ingest"

_EPOCH = datetime.fromtimestamp(0, UTC)


class Stored(NamedTuple):
    """A message in the stream. `time` is the server's, in microseconds."""

    subject: str
    data: bytes
    seq: int
    time: int
    trace: str = ""


class Progress(NamedTuple):
    """How far the shared consumer has come. `id` changes if it is ever made anew."""

    id: str
    acked: int
    delivered: int


class Stream:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection, self._settings = connection, settings
        self.recordings = Recordings(connection, settings)

    @property
    def _js(self) -> JetStreamContext:
        return self._connection.client.jetstream(timeout=3)

    async def set_up(self) -> None:
        """Creates the stream and the consumer, or brings them in line. Many may call it at once."""
        settings = self._settings
        stream = api.StreamConfig(
            name=STREAM,
            subjects=[f"{STEPS}.*.*", f"{ERASURES}.*.*"],
            storage=api.StorageType.FILE,
            num_replicas=settings.stream_replicas,
            max_age=settings.stream_retention,
            max_bytes=settings.stream_bytes or -1,
            # Well under what one pull may hold, whatever the server's own limit is.
            max_msg_size=2 * 1024 * 1024,
            discard=api.DiscardPolicy.NEW,
            duplicate_window=min(120.0, settings.stream_retention),
        )
        await self._connection.declare(stream)
        await self.recordings.set_up()
        await self._js.add_consumer(
            STREAM,
            api.ConsumerConfig(
                durable_name=CONSUMER,
                ack_policy=api.AckPolicy.EXPLICIT,
                ack_wait=min(5.0, settings.lease),
                # The default of 1,000 would let a few dead workers stall everyone.
                max_ack_pending=100_000,
                max_waiting=10_000,
            ),
        )

    async def progress(self) -> Progress:
        info = await self._js.consumer_info(STREAM, CONSUMER)
        acked, delivered = (m.stream_seq if m else 0 for m in (info.ack_floor, info.delivered))
        return Progress(str(info.created), acked, delivered)

    async def reader(self, first: int) -> str:
        """Makes a short-lived consumer of the stream from `first` on, and returns its name."""
        config = api.ConsumerConfig(
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=first,
            ack_policy=api.AckPolicy.NONE,
            inactive_threshold=30,
            mem_storage=True,
        )
        return (await self._js.add_consumer(STREAM, config)).name

    async def unread(self, consumer: str) -> tuple[int, int]:
        """How many messages the consumer has delivered, and how many it has left."""
        info = await self._js.consumer_info(STREAM, consumer)
        return info.delivered.consumer_seq if info.delivered else 0, info.num_pending or 0

    async def last(self, subject: str) -> Stored | None:
        with suppress(NotFoundError):
            return _stored(await self._js.get_msg(STREAM, subject=subject))
        return None

    async def end_of(self, subject: str) -> int:
        """The position of the subject's last message, or 0.

        Slower than `last` but reliable: NATS 2.9 finds no last message once the latest was deleted,
        which happens to an erased writer's messages.
        """
        if last := await self.last(subject):
            return last.seq
        return max([message.seq async for message in self.read(subject, 0, 2**63)], default=0)

    async def read(self, subject: str, after: int, through: int) -> AsyncIterator[Stored]:
        while after < through:
            try:
                message = _stored(await self._js.get_msg(STREAM, after + 1, subject, next=True))
            except NotFoundError:
                return
            yield message
            after = message.seq

    async def at(self, seq: int) -> Stored | None:
        with suppress(NotFoundError):
            return _stored(await self._js.get_msg(STREAM, seq))
        return None

    async def append(self, subject: str, data: bytes, trace: str = "") -> Stored:
        ack = await self._js.publish(subject, data, headers=tracing.headers(trace) or None)
        return _stored(await self._js.get_msg(STREAM, ack.seq))

    async def delete(self, seq: int) -> None:
        with suppress(APIError):
            await self._js.delete_msg(STREAM, seq)

    async def purge(self, address: Address, before: int | None = None) -> None:
        await self._js.purge_stream(STREAM, before, address.subject(STEPS))


def _stored(raw: api.RawStreamMsg) -> Stored:
    time = ((raw.time or _EPOCH) - _EPOCH) // timedelta(microseconds=1)
    return Stored(
        raw.subject or "", raw.data or b"", raw.seq or 0, time, tracing.from_headers(raw.headers)
    )
