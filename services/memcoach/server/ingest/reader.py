"""Reads the stream in order, for some of the shards that this worker owns."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import anyio
import structlog

from memcoach.client.connection import Connection
from memcoach.errors import StoreError
from memcoach.server.bus import wakes
from memcoach.server.bus.consumer import Consumer, consumer_after, delivered
from memcoach.server.bus.pull import Puller
from memcoach.server.bus.stream import Place, Stored, Stream
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.ingest.relatives import StoredRelatives
from memcoach.server.store.cursors import Cursor
from memcoach.server.store.keys import shard_of
from memcoach.telemetry import metrics
from memcoach.wire.subjects import Address

log = structlog.get_logger(__name__)

# A cursor is saved this often even with nothing new, which is how a loss is noticed.
_SAVE_SECONDS = 0.5
# A tenant's messages are left unread if one batch has so many of them while reading is behind, or
# so many that have yet to be masked.
_FLOOD, _UNMASKED_FLOOD = 16, 32
# After a batch of this size, the next is let grow, as each costs some round trips to Redis.
_BUSY_BATCH, _BUSY_PAUSE = 8, 0.03

Addressed = tuple[Address, Stored]


@dataclass
class Shared:
    """What a worker's readers have in common."""

    bus: Connection
    stream: Stream
    ingest: Ingest
    relatives: StoredRelatives
    # The shards being read, and why any is failing.
    reading: set[int] = field(default_factory=set)
    failing: dict[int, Exception] = field(default_factory=dict)
    # Set when there may be a cursor with no reader.
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Reader:
    """It gives up a cursor that has moved or cannot be saved, and a new reader starts from what the
    store has. That one rule covers a change of owner, lost writes and an outage."""

    def __init__(self, shared: Shared, cursors: Sequence[Cursor]) -> None:
        self._shared = shared
        self._cursors = {cursor.shard: cursor for cursor in cursors}
        shared.reading.update(self._cursors)
        self._puller: Puller | None = None
        self._saved_at, self._end_at_start = 0.0, 0
        self._unmarked: set[int] = set()
        self._stopping = self.caught_up = False

    def stop(self) -> None:
        self._stopping = True
        if self._puller:
            self._puller.interrupt()

    async def run(self) -> None:
        try:
            await self._load_marks()
            self._end_at_start = await self._shared.stream.end()
            positions, times = zip(*(c.saved for c in self._cursors.values()), strict=True)
            earliest = Place(min(positions), min(times))
            async with consumer_after(self._shared.bus, earliest, self._end_at_start) as consumer:
                await self._read(consumer)
        except Exception as error:
            self._shared.failing |= dict.fromkeys(self._cursors, error)
        finally:
            for shard in list(self._cursors):
                self._give_up(shard)

    async def _load_marks(self) -> None:
        marks = await asyncio.gather(*map(self._shared.stream.mark, self._cursors))
        for cursor, mark in zip(self._cursors.values(), marks, strict=True):
            cursor.mark = mark
        # Release 1's checkpoint, which has no time, always trails a little.
        own = (c for c in self._cursors.values() if c.saved.time or not c.saved.position)
        if lost := [c for c in own if c.mark.position > c.saved.position]:
            first, last = min(c.saved for c in lost), max(c.mark for c in lost)
            log.warning(
                "Redis has lost writes", shards=len(lost), first=first.position, last=last.position
            )

    async def _read(self, consumer: Consumer) -> None:
        puller = self._puller = Puller(self._shared.bus, consumer.name)
        received = consumer.taken
        await puller.open()
        try:
            while self._cursors and not self._stopping:
                deliveries = await puller.pull()
                ordinals = [delivery.ordinal for delivery in deliveries]
                if ordinals != list(range(received + 1, received + len(ordinals) + 1)):
                    return
                received += len(deliveries)
                messages = [(Address.parse(d.message.subject), d.message) for d in deliveries]
                await self._take(messages, puller.behind)
                self.caught_up = not puller.behind
                if self.caught_up and len(deliveries) >= _BUSY_BATCH:
                    await asyncio.sleep(_BUSY_PAUSE)
                # Silence may also mean that the consumer is gone, or its last message was lost.
                silent = not (deliveries or self._stopping)
                if silent and await delivered(self._shared.bus, consumer.name) != received:
                    return
        finally:
            with anyio.CancelScope(shield=True):
                await puller.close()

    async def _take(self, messages: Sequence[Addressed], behind: bool) -> None:
        began = time.monotonic()
        taken: defaultdict[int, list[Addressed]] = defaultdict(list)
        for address, stored in messages:
            cursor = self._cursors.get(shard_of(address))
            if cursor and not cursor.reached.covers(stored):
                taken[cursor.shard].append((address, stored))
        if messages:
            if earlier := [pair for pair in messages if pair[1].seq <= self._end_at_start]:
                await self._shared.relatives.adopt_again(earlier, self._cursors)
            for cursor in self._cursors.values():
                cursor.reached = cursor.reached.after(messages[-1][1])

        periodic = began > self._saved_at + _SAVE_SECONDS
        if periodic:
            self._saved_at = began
        unread = _flooding(chain(*taken.values()), behind)
        saving = [self._cursors[shard] for shard in (self._cursors if periodic else taken)]
        await asyncio.gather(*(self._save(c, taken.get(c.shard, ()), unread) for c in saving))
        if taken:
            # A duplicate wakes a worker too, as a gateway may have stored it.
            await wakes.send(self._shared.bus, taken)
            metrics.note_ingest(sum(map(len, taken.values())), time.monotonic() - began)
        self._unmarked.update(taken)
        # Under load the marks may trail by a moment, to save a message for each shard and batch.
        if periodic or len(self._unmarked) <= 2:
            await self._save_marks()

    async def _save(self, cursor: Cursor, messages: Sequence[Addressed], unread: set[str]) -> None:
        try:
            saved = await self._shared.ingest.take(cursor, messages, unread)
            self._shared.failing.pop(cursor.shard, None)
        except StoreError as error:
            saved, self._shared.failing[cursor.shard] = False, error
        if not saved:
            self._give_up(cursor.shard)

    async def _save_marks(self) -> None:
        while self._unmarked:
            cursor = self._cursors.get(self._unmarked.pop())
            if cursor and cursor.saved.time > cursor.mark.time:
                cursor.mark = cursor.saved
                await self._shared.stream.save_mark(cursor.shard, cursor.mark)

    def _give_up(self, shard: int) -> None:
        if self._cursors.pop(shard, None):
            self._shared.reading.discard(shard)
            if shard not in self._shared.failing:
                self._shared.changed.set()


def _flooding(messages: Iterable[Addressed], behind: bool) -> set[str]:
    counts = Counter(a.tenant for a, stored in messages if behind or not stored.masked_by)
    least = _FLOOD if behind else _UNMASKED_FLOOD
    return {tenant for tenant, count in counts.items() if count >= least}
