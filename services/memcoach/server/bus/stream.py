"""The stream that holds every session's trajectory, and how far it has been read."""

from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from memcoach.client.connection import Connection
from memcoach.server.bus.overwriting import overwrite
from memcoach.server.bus.recordings import Recordings
from memcoach.settings import Settings
from memcoach.telemetry import tracing
from memcoach.wire.codec import encode
from memcoach.wire.messages import Erasure
from memcoach.wire.subjects import ERASURES, MASKED_BY, STEPS, Address

STREAM = "MEMCOACH"
# Each shard's mark is kept outside Redis, so that it tells what Redis has lost.
_MARKS, _MARK = "MEMCOACH_MARKS", "memcoach.v1.marks"
_RELEASE_1_CONSUMER = "ingest"

_EPOCH = datetime.fromtimestamp(0, UTC)


class Stored(NamedTuple):
    """A message in the stream. `time` is the server's, in microseconds."""

    subject: str
    data: bytes
    seq: int
    time: int
    trace: str = ""
    # The name of the masker that its publisher used, if it says so.
    masked_by: str = ""


class Place(NamedTuple):
    """A message's position and time. Release 1 left positions only, so their time is 0.

    Neither can be trusted alone. A stream that is made anew repeats positions, a replica that was
    killed may number its messages differently, and a new leader's clock may repeat times.
    """

    position: int
    time: int

    @classmethod
    def parse(cls, text: bytes | None) -> Self:
        return cls(*map(int, (text or b"0 0").split()))

    def covers(self, stored: Stored) -> bool:
        """Whether both parts say that the message is at or before this place."""
        return stored.seq <= self.position and stored.time <= self.time

    def after(self, stored: Stored) -> "Place":
        return self if self.covers(stored) else Place(stored.seq, max(stored.time, self.time))

    def __str__(self) -> str:
        return f"{self.position} {self.time}"


START = Place(0, 0)


class Stream:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection, self._settings = connection, settings
        self.recordings = Recordings(connection)

    @property
    def _js(self) -> JetStreamContext:
        return self._connection.client.jetstream(timeout=3)

    async def set_up(self) -> None:
        """Creates the streams, or brings them in line. Many may call it at once."""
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
        await self.recordings.set_up(settings)
        await self._connection.declare(
            api.StreamConfig(
                name=_MARKS,
                subjects=[f"{_MARK}.*"],
                storage=api.StorageType.FILE,
                num_replicas=settings.stream_replicas,
                max_msgs_per_subject=1,
                max_bytes=1024 * 1024,
            )
        )

    async def state(self) -> api.StreamInfo:
        return await self._js.stream_info(STREAM)

    async def mark(self, shard: int) -> Place:
        """How far the shard has ever been ingested."""
        with suppress(NotFoundError):
            raw = await self._js.get_msg(_MARKS, subject=f"{_MARK}.{shard}")
            return Place.parse(raw.data)
        with suppress(NotFoundError):
            info = await self._js.consumer_info(STREAM, _RELEASE_1_CONSUMER)
            if info.ack_floor and info.ack_floor.stream_seq:
                last = await self.at(info.ack_floor.stream_seq)
                return Place(info.ack_floor.stream_seq, last.time if last else _micros(None))
        return START

    async def save_mark(self, shard: int, place: Place) -> None:
        await self._connection.publish(f"{_MARK}.{shard}", str(place).encode())

    async def end(self) -> int:
        """The last position. A stream that has gone is made again."""
        try:
            return (await self.state()).state.last_seq
        except NotFoundError:
            await self.set_up()
            return 0

    async def position_before(self, place: Place, at_most: int) -> int:
        """Where to read on from, so as to miss nothing that follows the place."""
        position, back = min(place.position, at_most), 1
        while place.time and position > 0:
            if (there := await self.at(position)) and place.covers(there):
                break
            position, back = position - back, back * 2
        return max(position, 0)

    async def last(self, subject: str) -> Stored | None:
        with suppress(NotFoundError):
            return _stored(await self._js.get_msg(STREAM, subject=subject))
        return None

    async def read(self, subject: str, after: int, through: int) -> AsyncIterator[Stored]:
        while after < through and (stored := await self.next(subject, after)):
            yield stored
            after = stored.seq

    async def next(self, subject: str, after: int) -> Stored | None:
        with suppress(NotFoundError):
            return _stored(await self._js.get_msg(STREAM, after + 1, subject, next=True))
        return None

    async def at(self, seq: int) -> Stored | None:
        with suppress(NotFoundError):
            return _stored(await self._js.get_msg(STREAM, seq)) if seq else None
        return None

    async def append(self, subject: str, data: bytes, headers: dict[str, str] | None = None) -> int:
        return (await self._js.publish(subject, data, headers=headers)).seq

    async def append_erasure(self, address: Address, erasure: Erasure) -> Stored:
        seq = await self.append(address.subject(ERASURES), encode(erasure))
        return _stored(await self._js.get_msg(STREAM, seq))

    async def delete(self, seq: int) -> None:
        with suppress(APIError):
            await self._js.delete_msg(STREAM, seq)

    async def purge(self, address: Address, before: int | None = None) -> None:
        await overwrite(self._js, STREAM, address.subject(STEPS), before)


def _micros(time: datetime | None) -> int:
    return ((time or datetime.now(UTC)) - _EPOCH) // timedelta(microseconds=1)


def stored_message(
    subject: str, data: bytes, seq: int, time: int, headers: Mapping[str, str] | None
) -> Stored:
    masked_by = headers.get(MASKED_BY, "") if headers else ""
    return Stored(subject, data, seq, time, tracing.from_headers(headers), masked_by)


def _stored(raw: api.RawStreamMsg) -> Stored:
    seq, time = raw.seq or 0, _micros(raw.time)
    return stored_message(raw.subject or "", raw.data or b"", seq, time, raw.headers)
