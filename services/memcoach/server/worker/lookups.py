"""Serves recalls and briefs. Any worker takes any of them, whichever holds the session's lease."""

from dataclasses import dataclass
from functools import partial

import anyio
import msgspec

from memcoach.client.connection import Connection
from memcoach.core.stored import Packed
from memcoach.engine.lookups import Lookups
from memcoach.engine.recall.library import UnknownSession
from memcoach.engine.vetter import SessionCopy
from memcoach.errors import StoreError
from memcoach.server.store import keys
from memcoach.server.worker.trajectories import Trajectories
from memcoach.server.worker.vets import MOST_PENDING
from memcoach.telemetry import metrics
from memcoach.wire.codec import encode
from memcoach.wire.lookups import Lookup, Recall
from memcoach.wire.messages import Start
from memcoach.wire.subjects import REPLIES, Address

_BACKLOG_SECONDS = 10


@dataclass
class StoredLookups:
    bus: Connection
    trajectories: Trajectories
    lookups: Lookups

    async def serve(self, address: Address, lookup: Lookup) -> None:
        answer = await self.lookups.answer(address, lookup, partial(self._read, address))
        kind = "recall" if isinstance(lookup, Recall) else "brief"
        metrics.lookups.add(1, kind, answer.skipped or "answered")
        await self.bus.publish(address.subject(REPLIES), encode(answer))

    async def _read(self, address: Address) -> SessionCopy:
        store = self.trajectories.store
        await self.trajectories.catch_up(address)
        await self._await_backlog(address)
        fields = "open", "cursor", "state", "bulk", "start"
        values, (inbox,), _ = await store.read(address, "inbox", *fields)
        is_open, cursor, marks, bulk, start = values
        if not is_open:
            raise UnknownSession
        await self.trajectories.require_not_erased(address, int(cursor or 0))
        return SessionCopy(
            Packed(marks, bulk),
            list(map(keys.read_arrival, inbox)),
            msgspec.json.decode(start, type=Start) if start else None,
            (),
        )

    async def _await_backlog(self, address: Address) -> None:
        """The rules read every unanswered message at one go, so a backlog must shrink first."""
        with anyio.move_on_after(_BACKLOG_SECONDS):
            while marks := await self.trajectories.store.marks(address):
                if marks.ingested - marks.answered <= MOST_PENDING:
                    break
                await anyio.sleep(0.1)
            return
        raise StoreError("The session is too far behind.")
