"""Limits a process's model calls in flight, and serves waiting tenants in turn."""

import asyncio
from collections import deque

import anyio

from memcoach.telemetry import metrics


class Slots:
    def __init__(self, count: int) -> None:
        self._count, self._free = count, 0
        self._change_free(count)
        # The tenants are served in this dict's order, and one that is served goes to the back.
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    async def acquire(self, tenant: str, timeout: float) -> bool:
        if self._free:
            self._change_free(-1)
            return True
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(tenant, deque()).append(turn)
        try:
            with anyio.move_on_after(timeout):
                await asyncio.shield(turn)
        except BaseException:
            if turn.done():
                self.release()
            raise
        finally:
            if not turn.done():
                self._waiting[tenant].remove(turn)
                if not self._waiting[tenant]:
                    del self._waiting[tenant]
        return turn.done()

    def release(self) -> None:
        if not self._waiting:
            self._change_free(1)
            return
        tenant = next(iter(self._waiting))
        queue = self._waiting.pop(tenant)
        queue.popleft().set_result(None)
        if queue:
            self._waiting[tenant] = queue

    def _change_free(self, change: int) -> None:
        self._free += change
        metrics.slots.set(self._free, "free")
        metrics.slots.set(self._count - self._free, "used")
