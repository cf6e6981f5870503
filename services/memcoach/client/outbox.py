"""Messages that JetStream has not yet acknowledged: in order for each session, and bounded."""

import logging
from collections import Counter, deque
from typing import NamedTuple

from memcoach.telemetry import metrics
from memcoach.wire.messages import End, Receipt, Sent, Step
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
        # How much of that is each session's steps and receipts, which are dropped first.
        self._spare_bytes: Counter[Address] = Counter()
        self.dropped = 0

    def add(self, address: Address, message: Sent, trace: str, size: int) -> None:
        queue = self._queues.setdefault(address, deque())
        queue.append(queued := Queued(message, trace, size + _OVERHEAD))
        self._book(address, queued, 1)
        if len(queue) > SESSION_MESSAGES:
            self._drop_one([address])
        while self._bytes > TOTAL_BYTES:
            # The session with the most steps waiting pays, whichever added the last.
            payer = [address for address, _ in self._spare_bytes.most_common(1)]
            self._drop_one(payer or list(reversed(self._queues)))

    def first(self, address: Address) -> Queued | None:
        queue = self._queues.get(address)
        return queue[0] if queue else None

    def shown(self, address: Address) -> tuple[str, ...]:
        messages = (item.message for item in self._queues.get(address, ()))
        return tuple(id for m in messages if isinstance(m, Step | Receipt) for id in m.shown)

    def acknowledge(self, address: Address, queued: Queued) -> None:
        # The message may have been dropped while it was in flight.
        if self.first(address) is queued:
            self._remove(address, 0)

    def give_up(self, address: Address, queued: Queued, reason: str) -> None:
        if self.first(address) is queued:
            self._remove(address, 0)
            self._count(address, reason)

    def abandon(self) -> None:
        if left := sum(map(len, self._queues.values())):
            self.dropped += left
            metrics.dropped.add(left)
            log.warning("Closed with %d messages not sent, as the coach was unreachable.", left)
        self._queues, self._bytes, self._spare_bytes = {}, 0, Counter()

    def _drop_one(self, addresses: list[Address]) -> None:
        """The oldest step, as the newest matter most to a coach. Failing that an end, and only
        then a start."""
        address, index = next(
            (address, index)
            for kinds in (Step | Receipt, End, object)
            for address in addresses
            for index, queued in enumerate(self._queues[address])
            if isinstance(queued.message, kinds)
        )
        self._remove(address, index)
        self._count(address, "the outbox is full")

    def _book(self, address: Address, queued: Queued, sign: int) -> None:
        self._bytes += sign * queued.cost
        if isinstance(queued.message, Step | Receipt):
            self._spare_bytes[address] += sign * queued.cost
            if not self._spare_bytes[address]:
                del self._spare_bytes[address]

    def _remove(self, address: Address, index: int) -> None:
        queue = self._queues[address]
        self._book(address, queue[index], -1)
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
