"""Limits a process's model calls in flight. Vets go first, and waiting tenants take turns."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from memcoach.telemetry import metrics

# How long a vet waits for a slot to come free, before it interrupts a review.
_PATIENCE = 0.025

# The tenants are served in the dict's order, and one that is served goes to the back.
_Queue = dict[str, deque[asyncio.Future[None]]]


class Slots:
    def __init__(self, count: int) -> None:
        self._count, self._free = count, 0
        self._change_free(count)
        self._urgent: _Queue = {}
        self._waiting: _Queue = {}
        # The calls that a vet may interrupt, oldest first.
        self._interruptible: dict[anyio.CancelScope, None] = {}

    async def acquire(self, tenant: str, timeout: float, *, urgent: bool = False) -> bool:
        if self._free:
            self._change_free(-1)
            return True
        loop, queue = asyncio.get_running_loop(), self._urgent if urgent else self._waiting
        turn = loop.create_future()
        queue.setdefault(tenant, deque()).append(turn)
        impatience = loop.call_later(_PATIENCE, self._interrupt) if urgent else None
        try:
            with anyio.move_on_after(timeout):
                await asyncio.shield(turn)
        except BaseException:
            if turn.done():
                self.release()
            raise
        finally:
            if impatience:
                impatience.cancel()
            if not turn.done():
                queue[tenant].remove(turn)
                if not queue[tenant]:
                    del queue[tenant]
        return turn.done()

    def release(self) -> None:
        if not (queue := self._urgent or self._waiting):
            self._change_free(1)
            return
        tenant = next(iter(queue))
        turns = queue.pop(tenant)
        turns.popleft().set_result(None)
        if turns:
            queue[tenant] = turns

    @contextmanager
    def interruptible(self) -> Iterator[anyio.CancelScope]:
        """Goes around a call that nobody waits on. It is cancelled if a vet needs its slot."""
        with anyio.CancelScope() as scope:
            self._interruptible[scope] = None
            try:
                yield scope
            finally:
                self._interruptible.pop(scope, None)

    def _interrupt(self) -> None:
        """The newest call has the least to lose. Half of the slots are never taken this way."""
        if len(self._interruptible) > self._count // 2:
            self._interruptible.popitem()[0].cancel()

    def _change_free(self, change: int) -> None:
        self._free += change
        metrics.slots.set(self._free, "free")
        metrics.slots.set(self._count - self._free, "used")
