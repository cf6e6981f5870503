"""A family's other sessions, as the store has them."""

import asyncio
from collections.abc import Iterable, Mapping

import anyio

from memcoach.core.state import Arrival
from memcoach.core.stored import Packed
from memcoach.server.bus.stream import Stored, Stream
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.store.cursors import Cursor
from memcoach.server.store.erasure import erase_session
from memcoach.server.store.keys import shard_of
from memcoach.server.store.sessions import Store
from memcoach.wire.codec import decode_sent
from memcoach.wire.messages import Start
from memcoach.wire.subjects import Address


class StoredRelatives:
    def __init__(self, stream: Stream, store: Store, ingest: Ingest) -> None:
        self._stream, self._store, self._ingest = stream, store, ingest

    async def adopt(self, parent: Address, child: Address, started: int) -> bool:
        # The parent's start may be with another worker, and not yet in the store.
        await self._ingest.catch_up(parent)
        if await self._store.adopt(parent, child, started):
            return True
        # The parent was erased, so the child is too. That ends the child's lease, which would
        # cancel the review that is running this, so it is shielded.
        with anyio.CancelScope(shield=True):
            await erase_session(self._store, self._stream, child)
        return False

    async def adopt_again(
        self, messages: Iterable[tuple[Address, Stored]], cursors: Mapping[int, Cursor]
    ) -> None:
        """Lists children with their parents again after a recovery. A parent's shard can lose the
        list while the children, on another node, lose nothing and so are not reviewed again."""
        starts = []
        for child, stored in messages:
            # Most messages are steps, and not worth decoding.
            if b'"parent"' not in stored.data:
                continue
            start = decode_sent(stored.data)
            if isinstance(start, Start) and start.parent and child.canonical:
                parent = child.beside(start.parent)
                cursor = cursors.get(shard_of(parent))
                if cursor and parent != child and not cursor.reached.covers(stored):
                    starts.append((parent, child, stored.time))
        listed = await asyncio.gather(*(self._store.adopt(*start) for start in starts))
        for (parent, child, started), alive in zip(starts, listed, strict=True):
            if not alive and (await self._store.parent_link(child)).is_child_of(parent.session_id):
                await self.adopt(parent, child, started)

    async def current_state(self, address: Address) -> tuple[Packed, list[Arrival]]:
        current = await self._store.current_state(address, "")
        return current.state, current.pending

    async def changed_at(self, root: Address) -> int:
        (time,), _, _ = await self._store.read(root, "", "changed")
        return int(time or 0)

    async def note_change(self, root: Address, time: int) -> None:
        await self._store.raise_mark(root, "changed", time)
