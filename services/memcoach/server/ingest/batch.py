"""Messages on their way into the store in one script."""

from collections import defaultdict
from contextlib import ExitStack

from memcoach.server.bus.stream import Stored
from memcoach.server.store.cursors import Entry
from memcoach.telemetry import tracing
from memcoach.wire.messages import Erasure, Problem, Sent
from memcoach.wire.subjects import Address


class Batch(ExitStack):
    """If it `reports`, each new message is refused, or else has a span until the batch is left."""

    def __init__(self, *, reports: bool = True) -> None:
        super().__init__()
        self._reports = reports
        self.entries: list[Entry] = []
        self.refused: list[tuple[Address, Problem]] = []

    def add(
        self, address: Address, stored: Stored, read: Sent | Erasure | Problem | None, is_new: bool
    ) -> None:
        reports = self._reports and is_new
        if isinstance(read, Problem):
            self.refused += [(address, read)] * reports
            return
        if reports and tracing.enabled() and isinstance(read, Sent):
            span = tracing.received(address, stored.trace)
            self.callback(span.end)
            stored = stored._replace(trace=tracing.traceparent(span))
        self.entries.append(Entry(address, stored, read))

    def put_in_writers_order(self) -> None:
        """Each writer keeps its places among the others, and fills them in its counter's order."""
        writers = [getattr(entry.message, "writer", "") for entry in self.entries]
        queues: defaultdict[str, list[Entry]] = defaultdict(list)
        for writer, entry in zip(writers, self.entries, strict=True):
            queues[writer].append(entry)
        for queue in queues.values():
            queue.sort(key=lambda entry: getattr(entry.message, "seq", 0))
        self.entries = [queues[writer].pop(0) for writer in writers]
