"""Messages that JetStream has not yet acknowledged: in order for each session, and bounded."""

import logging
from collections import deque
from typing import NamedTuple

from memcoach.telemetry import metrics
from memcoach.wire.messages import Receipt, Sent, Step
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

SESSION_MESSAGES = 10_000
TOTAL_BYTES = 64 * 1024 * 1024
# What a queued message costs beyond its JSON, so that tiny ones are bounded too.
_OVERHEAD = 500


class Queued(NamedTuple):
    message: Sent
    trace: str
    cost: int


class Outbox:
    def __init__(self) -> None:
        self._queues: dict[Address, deque[Queued]] = {}
        self._bytes = 0
        self.dropped = 0

    def add(self, address: Address, message: Sent, trace: str, size: int) -> None:
        """When full, drops the session's oldest steps: the newest matter most to a coach."""
        queue = self._queues.setdefault(address, deque())
        queue.append(Queued(message, trace, size + _OVERHEAD))
        self._bytes += size + _OVERHEAD
        while queue and (len(queue) > SESSION_MESSAGES or self._bytes > TOTAL_BYTES):
            # The first may be in flight, and a start or an end is worth more than any step.
            spare = (
                i for i, item in enumerate(queue) if i and isinstance(item.message, Step | Receipt)
            )
            self._remove(address, next(spare, -1))
            self._count(address, "the outbox is full")

    def first(self, address: Address) -> Queued | None:
        queue = self._queues.get(address)
        return queue[0] if queue else None

    def shown(self, address: Address) -> tuple[str, ...]:
        messages = (item.message for item in self._queues.get(address, ()))
        return tuple(id for m in messages if isinstance(m, Step | Receipt) for id in m.shown)

    def acknowledge(self, address: Address) -> None:
        self._remove(address, 0)

    def give_up(self, address: Address, reason: str) -> None:
        self._remove(address, 0)
        self._count(address, reason)

    def abandon(self) -> None:
        if left := sum(map(len, self._queues.values())):
            self.dropped += left
            metrics.dropped.add(left)
            log.warning("Closed with %d messages not sent, as the coach was unreachable.", left)
        self._queues, self._bytes = {}, 0

    def _remove(self, address: Address, index: int) -> None:
        queue = self._queues[address]
        self._bytes -= queue[index].cost
        del queue[index]
        if not queue:
            del self._queues[address]

    def _count(self, address: Address, reason: str) -> None:
        self.dropped += 1
        metrics.dropped.add(1)
        # The 1st, 2nd, 4th, 8th and so on, so that a long outage cannot flood the host's log.
        if self.dropped.bit_count() == 1:
            log.warning(
                "Dropped a message of session %s: %s. %d so far.", address, reason, self.dropped
            )
