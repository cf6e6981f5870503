"""Reads the stream in order, for some of the cursors that this worker owns."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import anyio
import structlog

from memcoach.client.connection import Connection
from memcoach.errors import StoreError
from memcoach.server.bus import wakes
from memcoach.server.bus.pull import Puller
from memcoach.server.bus.stream import Stored, Stream
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.ingest.relatives import StoredRelatives
from memcoach.server.store.cursors import Cursor, Entry
from memcoach.server.store.keys import shard_of
from memcoach.telemetry import metrics
from memcoach.wire.subjects import Address

log = structlog.get_logger(__name__)

# A cursor is saved this often even with nothing new, which is how a loss is noticed.
_SAVE_SECONDS = 0.5
# While reading is behind, a tenant with this many messages in one batch is set aside.
_FLOOD = 16
# Such a tenant is ingested so many messages at a time, and other work goes in between.
_TURN = 16

Addressed = tuple[Address, Stored]


@dataclass
class Shared:
    """What a worker's readers have in common."""

    bus: Connection
    stream: Stream
    ingest: Ingest
    relatives: StoredRelatives
    # Lets the reviews get on with their work.
    give_way: Callable[[], Awaitable[None]]
    # The cursors being read, by shard and tenant, and why any shard is failing.
    reading: set[tuple[int, str]] = field(default_factory=set)
    failing: dict[int, Exception] = field(default_factory=dict)
    # Set when there may be a cursor with no reader.
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Reader:
    """It gives up a cursor that has moved or cannot be saved, and a new reader starts from what the
    store has. That one rule covers a change of owner, lost writes and an outage."""

    def __init__(self, shared: Shared, tenant: str, cursors: Sequence[Cursor]) -> None:
        self._shared, self.tenant = shared, tenant
        self._cursors = {cursor.shard: cursor for cursor in cursors}
        shared.reading.update((shard, tenant) for shard in self._cursors)
        self._puller: Puller | None = None
        self._saved_at = 0.0
        self._stopping = self.caught_up = False

    def stop(self) -> None:
        self._stopping = True
        if self._puller:
            self._puller.interrupt()

    async def run(self) -> None:
        try:
            if not self.tenant:
                await self._load_marks()
            places = {cursor.saved for cursor in self._cursors.values()}
            async with self._shared.stream.consumer(places) as consumer:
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

    async def _read(self, consumer: str) -> None:
        puller = self._puller = Puller(self._shared.bus, consumer)
        received = 0
        await puller.open()
        try:
            while self._cursors and not self._stopping:
                deliveries = await puller.pull()
                ordinals = [delivery.ordinal for delivery in deliveries]
                if ordinals != list(range(received + 1, received + len(ordinals) + 1)):
                    return
                received += len(deliveries)
                messages = [(Address.parse(d.message.subject), d.message) for d in deliveries]
                if self.tenant:
                    await self._take_in_turns(messages)
                else:
                    await self._take(messages, _flooding(messages) if puller.behind else set())
                self.caught_up = not puller.behind
                # Silence may also mean that the consumer is gone, or its last message was lost.
                silent = not (deliveries or self._stopping)
                if silent and await self._shared.stream.delivered(consumer) != received:
                    return
        finally:
            with anyio.CancelScope(shield=True):
                await puller.close()

    async def _take_in_turns(self, messages: Sequence[Addressed]) -> None:
        own = [index for index, (address, _) in enumerate(messages) if self._cursor_of(address)]
        for first, end in pairwise([0, *own[_TURN::_TURN], len(messages)]):
            if own:
                await self._shared.give_way()
            await self._take(messages[first:end], set())

    def _cursor_of(self, address: Address) -> Cursor | None:
        return self._cursors.get(shard_of(address)) if self.tenant in ("", address.tenant) else None

    async def _take(self, messages: Sequence[Addressed], flooding: set[str]) -> None:
        began = time.monotonic()
        taken: defaultdict[int, list[Addressed]] = defaultdict(list)
        aside: defaultdict[int, dict[str, Entry]] = defaultdict(dict)
        for address, stored in messages:
            cursor = self._cursor_of(address)
            if cursor is None or cursor.reached.covers(stored):
                continue
            shard, tenant = cursor.shard, address.tenant
            is_aside = tenant in flooding or (shard, tenant) in self._shared.reading
            if is_aside and not self.tenant and address.canonical:
                aside[shard][tenant] = Entry(address, stored, None)
            else:
                taken[shard].append((address, stored))
        if messages:
            await self._shared.relatives.adopt_again(messages, self._cursors)
            for cursor in self._cursors.values():
                cursor.reached = cursor.reached.after(messages[-1][1])

        shards = taken.keys() | aside.keys()
        if began > self._saved_at + _SAVE_SECONDS:
            shards, self._saved_at = set(self._cursors), began
        await asyncio.gather(*(self._save(s, taken[s], list(aside[s].values())) for s in shards))
        if count := sum(map(len, taken.values())):
            # A duplicate wakes a worker too, as a gateway may have stored it.
            await wakes.send(self._shared.bus, (shard for shard in taken if taken[shard]))
            metrics.note_ingest(count, time.monotonic() - began)

    async def _save(self, shard: int, messages: list[Addressed], aside: list[Entry]) -> None:
        shared, cursor = self._shared, self._cursors[shard]
        try:
            status = await shared.ingest.store(cursor, messages, aside)
        except StoreError as error:
            shared.failing[shard] = error
            self._give_up(shard)
            return
        shared.failing.pop(shard, None)
        if status in (b"moved", b"done"):
            self._give_up(shard)
        elif status == b"aside":
            shared.changed.set()
        if (messages or aside) and not self.tenant and cursor.saved.time > cursor.mark.time:
            cursor.mark = cursor.saved
            await shared.stream.save_mark(shard, cursor.mark)

    def _give_up(self, shard: int) -> None:
        if not self._cursors.pop(shard, None):
            return
        self._shared.reading.discard((shard, self.tenant))
        if shard not in self._shared.failing:
            self._shared.changed.set()


def _flooding(messages: Sequence[Addressed]) -> set[str]:
    counts = Counter(address.tenant for address, _ in messages)
    return {tenant for tenant, count in counts.items() if count >= _FLOOD}
