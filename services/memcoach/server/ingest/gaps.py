"""Fills a session's gaps from the stream, and gives up on what the stream does not hold."""

import anyio
import structlog

from memcoach.server.bus.stream import Stored, Stream
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.store.keys import shard_of
from memcoach.server.store.sessions import Store
from memcoach.wire.subjects import STEPS, Address

log = structlog.get_logger(__name__)

_EVERY = 0.5
_BATCH = 32


class Gaps:
    def __init__(self, stream: Stream, store: Store, ingest: Ingest) -> None:
        self._stream, self._store, self._ingest = stream, store, ingest

    async def repair(self) -> None:
        found = await self._store.take_gaps()
        for address in found:
            await self._repair(address)
        if not found:
            await anyio.sleep(_EVERY)

    async def catch_up(self, address: Address, *, overtaken: bool = False) -> None:
        """Ingests what the stream holds of a session and the store does not yet.

        With `overtaken`, it also rereads the messages that are not yet acked, even those before the
        session's cursor: another worker may be holding one that later messages have overtaken.
        """
        if last := await self._stream.last(address.subject(STEPS)):
            cursor, parked = await self._store.cursor(address)
            if overtaken or parked or cursor != last.seq:
                await self._read(address, cursor, last.seq, or_unacked=overtaken)

    async def _repair(self, address: Address) -> None:
        through = await self._stream.end_of(address.subject(STEPS))
        # What is missing nearly always lies after the last message accepted. If not, read it all.
        cursor, _ = await self._store.cursor(address)
        for after in dict.fromkeys((cursor, 0)):
            await self._read(address, after, through)
            if not (await self._store.cursor(address))[1]:
                return
        log.info("gap given up on", address=str(address))
        # If the stream holds nothing of the session, no gap can be filled, so all of them are
        # closed.
        if await self._store.close_gaps(address, through or 2**52) == b"erased" and through:
            await self._stream.purge(address, before=through + 1)
        self._ingest.wake(shard_of(address))

    async def _read(
        self, address: Address, after: int, through: int, *, or_unacked: bool = False
    ) -> None:
        # A message that was acked and is not in the store was lost from it.
        acked = (await self._stream.progress()).acked
        after = min(after, acked) if or_unacked else after
        batch: list[Stored] = []
        async for message in self._stream.read(address.subject(STEPS), after, through):
            batch.append(message)
            if len(batch) == _BATCH:
                await self._ingest.reread(batch, acked)
                batch = []
        await self._ingest.reread(batch, acked)
