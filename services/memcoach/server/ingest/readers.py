"""Takes this worker's share of the shards, and keeps a reader on them."""

import secrets

import anyio
import anyio.abc

from memcoach.errors import StoreError
from memcoach.server.ingest.reader import Reader, Shared
from memcoach.server.store import cursors
from memcoach.server.store.cursors import Cursor
from memcoach.server.store.sessions import Store
from memcoach.settings import Settings

# A shard passes on sooner than a review does, as taking one from a live worker wastes nothing.
_LONGEST_LEASE = 3.0
_BEATS_A_LEASE = 6


class Readers:
    def __init__(self, shared: Shared, store: Store, settings: Settings) -> None:
        self._shared, self._store = shared, store
        self._lease = min(settings.lease, _LONGEST_LEASE)
        self._worker = secrets.token_hex(8)
        self._readers: set[Reader] = set()
        self._sharing = anyio.Lock()

    async def keep_reading(self, tasks: anyio.abc.TaskGroup) -> None:
        shared = self._shared
        # A worker that is cut off from NATS lets its shards pass to the others.
        await shared.bus.wait_until_up()
        shared.changed.clear()
        async with self._sharing:
            unread = await self._share()
        if unread:
            self._readers.add(reader := Reader(shared, unread))
            tasks.start_soon(self._run, reader)
        # Shards that came at different times have a reader each, until one can serve them all.
        level = [reader for reader in self._readers if reader.caught_up]
        for reader in level if len(level) > 1 else ():
            reader.stop()
        if shared.failing:
            raise next(iter(shared.failing.values()))
        with anyio.move_on_after(self._lease / _BEATS_A_LEASE):
            await anyio.sleep(0.02)
            await shared.changed.wait()

    async def leave(self) -> None:
        """Lets the other workers take the shards at once."""
        await self._sharing.acquire()
        await cursors.share(self._store, self._worker, 0)

    async def _share(self) -> list[Cursor]:
        """The cursors that this worker owns and is not reading."""
        shared, unread = self._shared, []
        # What the store says of a cursor that is being read may be stale by the time it answers.
        reading = set(shared.reading)
        for shard, owned in enumerate(await cursors.share(self._store, self._worker, self._lease)):
            if isinstance(owned, StoreError):
                shared.failing[shard] = owned
            elif owned is None:
                shared.failing.pop(shard, None)
            elif shard not in reading:
                unread.append(owned)
        return unread

    async def _run(self, reader: Reader) -> None:
        await reader.run()
        self._readers.remove(reader)
