"""Figures of the stream: how full it is, and how much of it no worker has read."""

from collections import deque

import anyio
import structlog

from memcoach.client.connection import BUS_ERRORS
from memcoach.errors import StoreError
from memcoach.server.bus.stream import Stream
from memcoach.server.store.sessions import Store
from memcoach.server.store.statistics import least_read
from memcoach.telemetry import metrics

log = structlog.get_logger(__name__)

_NEARLY_FULL = 0.9


class StreamHealth:
    def __init__(self, stream: Stream, store: Store) -> None:
        self._stream, self._store = stream, store
        # An idle cursor is saved about once a second, so only older messages count as unread.
        self._ends: deque[int] = deque(maxlen=3)
        self._used = 0.0

    async def sample(self) -> None:
        try:
            await self._sample()
        except (StoreError, *BUS_ERRORS):
            # Other jobs report the outage. No figure is better than a stale one.
            metrics.unread_steps.clear()
        await anyio.sleep(1)

    async def _sample(self) -> None:
        info = await self._stream.state()
        limit = info.config.max_bytes or -1
        used = info.state.bytes / limit if limit > 0 else 0
        if used >= _NEARLY_FULL > self._used:
            log.warning("the stream is nearly full, and will refuse steps", stream_bytes=limit)
        self._used = used
        metrics.stream_used.set(used)
        self._ends.append(info.state.last_seq)
        read = max(await least_read(self._store), info.state.first_seq - 1)
        metrics.unread_steps.set(max(min(self._ends) - read, 0))
