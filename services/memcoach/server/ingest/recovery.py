"""Notices when Redis has lost writes, and ingests them again from the stream."""

import asyncio
import secrets
import time

import anyio
import structlog
from nats.js.errors import NotFoundError

from memcoach.client.connection import Connection
from memcoach.server.bus.pull import Puller
from memcoach.server.bus.stream import Progress, Stream
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.ingest.relatives import StoredRelatives
from memcoach.server.store.keys import SHARDS, shard_of
from memcoach.server.store.sessions import Store
from memcoach.settings import Settings
from memcoach.wire.subjects import Address

log = structlog.get_logger(__name__)

_EVERY = 1.0


class Recovery:
    def __init__(
        self,
        bus: Connection,
        stream: Stream,
        store: Store,
        ingest: Ingest,
        relatives: StoredRelatives,
        settings: Settings,
    ) -> None:
        self._bus, self._stream, self._store, self._ingest = bus, stream, store, ingest
        self._relatives, self._idle_expiry = relatives, settings.idle_expiry
        self._token = secrets.token_hex(8)
        # The checkpoint that this worker last wrote for each shard, and for which consumer.
        self._written: dict[tuple[str, int], int] = {}
        self._lost: dict[int, int] = {}

    async def first_check(self) -> None:
        """Writes a new deployment's first checkpoints. Without them its empty store would look like
        one that lost writes, and the first steps would count as recovered."""
        progress = await self._check()
        if not progress.delivered:
            await self._recover(progress)

    async def watch(self) -> None:
        try:
            if not self._lost:
                await anyio.sleep(_EVERY)
                await self._check()
            # The consumer's position is read after the loss was seen, so that the recovery covers
            # all that was ingested before the loss.
            if self._lost:
                await self._recover(await self._stream.progress())
        except NotFoundError:
            log.warning("the stream or its consumer is gone; setting it up again")
            await self._stream.set_up()

    async def _check(self) -> Progress:
        progress = await self._stream.progress()
        results = await asyncio.gather(*(self._check_shard(s, progress) for s in range(SHARDS)))
        self._lost = {shard: at for shard, at in enumerate(results) if at is not None}
        return progress

    async def _check_shard(self, shard: int, progress: Progress) -> int | None:
        last = self._written.get((progress.id, shard), 0)
        status, *checkpoint = await self._store.checkpoint(
            shard, "check", self._token, progress.id, progress.acked, last
        )
        self._written[progress.id, shard] = progress.acked if status == b"ok" else 0
        return checkpoint[0] if status == b"lost" else None

    async def _recover(self, progress: Progress) -> None:
        lost, self._lost = self._lost, {}
        first = min(lost.values(), default=progress.delivered) + 1
        if first <= progress.delivered:
            log.warning(
                "Redis may have lost writes", shards=len(lost), first=first, last=progress.delivered
            )
            await self._replay(lost, first, progress)
            log.info("recovery done", shards=len(lost))
        await self._report("confirm", lost, progress.id, progress.delivered)

    async def _replay(self, lost: dict[int, int], first: int, progress: Progress) -> None:
        consumer = await self._stream.reader(first)
        puller = Puller(self._bus, consumer)
        await puller.open()
        # Older messages are skipped, so that a recovery does not bring back expired sessions.
        oldest = (time.time() - self._idle_expiry) * 1e6
        position, received = first - 1, 0
        try:
            while lost and position < progress.delivered:
                deliveries = await puller.pull()
                for count, delivery in enumerate(deliveries, received + 1):
                    if delivery.ordinal != count:
                        raise ConnectionError("a message went missing while reading the stream")
                received += len(deliveries)
                if not deliveries and await self._stream.unread(consumer) == (received, 0):
                    return
                if not deliveries:
                    raise ConnectionError("the stream stopped answering")
                recent = [item.message for item in deliveries if item.message.time > oldest]
                wanted = [m for m in recent if shard_of(Address.parse(m.subject)) in lost]
                await self._ingest.reread(wanted, progress.delivered)
                await self._relatives.adopt_again(recent, lost)
                position = min(deliveries[-1].message.seq, progress.delivered)
                await self._report("hold", lost, progress.id, position)
        finally:
            with anyio.CancelScope(shield=True):
                await puller.close()

    async def _report(self, mode: str, lost: dict[int, int], consumer: str, position: int) -> None:
        """Saves the recovery's progress. A shard that has lost writes again is dropped from `lost`,
        and the next check finds it."""
        shards = list(lost)
        results = await asyncio.gather(
            *(self._store.checkpoint(s, mode, self._token, consumer, position) for s in shards)
        )
        for shard, (status,) in zip(shards, results, strict=True):
            if status != b"ok":
                del lost[shard]
