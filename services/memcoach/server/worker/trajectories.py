"""A session's steps for a search, read back from the stream and numbered as ingest numbered them.

The stream has no step numbers, and may have lost its oldest messages or hold those of an earlier
session with the same id. So steps are counted back from the last, whose number the store knows.
"""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import cast

import msgspec

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.engine.recall.library import Outdated, UnknownSession
from memcoach.errors import StoreError
from memcoach.server.bus.stream import Stored, Stream
from memcoach.server.bus.subject import read_subject
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.store import keys
from memcoach.server.store.sessions import Store
from memcoach.wire import limits
from memcoach.wire.codec import decode_sent
from memcoach.wire.messages import Problem, Sent, Start, Step
from memcoach.wire.scrub import scrub
from memcoach.wire.subjects import ERASURES, STEPS, Address

# Of a longer trajectory, only the latest steps are searched.
MOST_BYTES = 64 * 2**20
# Up to this many steps are asked for one by one, which is cheaper than making a consumer.
_FEW_STEPS = 16


@dataclass
class Trajectories:
    bus: Connection
    stream: Stream
    store: Store
    ingest: Ingest

    def open(self, address: Address) -> "_Reader":
        return _Reader(self, address)

    async def catch_up(self, address: Address) -> None:
        try:
            await self.ingest.catch_up(address)
        except BUS_ERRORS as error:
            raise StoreError(repr(error)) from error

    async def require_not_erased(self, address: Address, cursor: int) -> None:
        """A store that was rolled back may hold a session that the stream knows to be erased."""
        try:
            erasure = await self.stream.last(address.subject(ERASURES))
        except BUS_ERRORS as error:
            raise StoreError(repr(error)) from error
        if erasure and erasure.seq > cursor:
            raise UnknownSession


class _Reader:
    def __init__(self, source: Trajectories, address: Address) -> None:
        self._source, self._address = source, address
        self._settings = source.store.settings.of(address.tenant_name)
        self._masker, self._seen = self._settings.masker.remembering(), _Seen()
        # All that was given so far: the start, and the steps up to this number and position.
        self._start: Start | None = None
        self._steps = self._position = 0

    async def news(self) -> AsyncIterator[tuple[int, Start | Step]]:
        source, address, is_first = self._source, self._address, self._start is None
        patterns = source.store.settings.of(address.tenant_name).secret_patterns
        if not is_first and patterns != self._settings.secret_patterns:
            raise Outdated
        await source.catch_up(address)
        is_open, count, cursor, start = await self._extent()
        if not is_open:
            raise UnknownSession
        await source.require_not_erased(address, cursor)
        try:
            steps, read = await self._read(cursor, count - self._steps)
        except BUS_ERRORS as error:
            raise StoreError(repr(error)) from error
        if not is_first and (start != self._start or self._steps + read != count):
            raise Outdated
        self._start, self._steps, self._position = start, count, cursor
        if is_first:
            yield 0, start
        for number in range(count - len(steps) + 1, count + 1):
            step = cast(Step, decode_sent(steps.popleft()))
            if number > 0:
                # The stream holds other publishers' text as they sent it.
                yield number, scrub(step, self._masker)[0]

    async def _extent(self) -> tuple[bool, int, int, Start]:
        """Whether the session is open, its last step's number, its last position, and its start."""
        store, fields = self._source.store, ("open", "steps", "cursor", "start")
        (is_open, count, cursor, start), _, _ = await store.read(self._address, "", *fields)
        pending: list[bytes] = []
        if not start:
            # Until the first review, the start is in the inbox.
            (start,), (pending,), _ = await store.read(self._address, "inbox", "start")
        starts = (a.message for a in map(keys.read_arrival, pending) if type(a.message) is Start)
        found = msgspec.json.decode(start, type=Start) if start else next(starts, Start())
        return bool(is_open), int(count or 0), int(cursor or 0), found

    async def _read(self, through: int, expected: int) -> tuple[deque[bytes], int]:
        """The latest of the new steps as sent, and how many there were in all."""
        steps: deque[bytes] = deque()
        count = size = 0
        async for stored in self._messages(through, expected):
            message = decode_sent(stored.data)
            if isinstance(message, Problem) or not self._seen.is_new(message):
                continue
            if isinstance(message, Step):
                steps.append(stored.data)
                count, size = count + 1, size + len(stored.data)
                while size > MOST_BYTES:
                    size -= len(steps.popleft())
        return steps, count

    async def _messages(self, through: int, expected: int) -> AsyncIterator[Stored]:
        source, subject = self._source, self._address.subject(STEPS)
        if self._position and expected <= _FEW_STEPS:
            async for stored in source.stream.read(subject, self._position, through):
                if stored.seq <= through:
                    yield stored
        else:
            messages = read_subject(source.bus, subject, self._position, through)
            async with aclosing(messages):
                async for stored in messages:
                    yield stored


class _Seen:
    """Tells the messages that ingest dropped as duplicates."""

    def __init__(self) -> None:
        self._counters: set[tuple[str, int]] = set()
        self._keys: dict[str, None] = {}

    def is_new(self, message: Sent) -> bool:
        if message.writer:
            if (message.writer, message.seq) in self._counters:
                return False
            self._counters.add((message.writer, message.seq))
        if message.key in self._keys:
            return False
        if message.key:
            self._keys[message.key] = None
            if len(self._keys) > limits.IDENTITIES:
                del self._keys[next(iter(self._keys))]
        return True
