"""Serves vets. Any worker takes any vet, whichever holds the session's lease."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import anyio
import msgspec

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.core.state import Numbered
from memcoach.core.stored import Packed
from memcoach.core.vet_result import VetResult
from memcoach.engine.vetter import SessionCopy, Vetter
from memcoach.errors import StoreError
from memcoach.server.bus.stream import Stream
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.store import keys
from memcoach.server.store.sessions import Store
from memcoach.wire.codec import decode_sent, encode
from memcoach.wire.messages import Start, Step, Vet, Vetted
from memcoach.wire.scrub import scrub, scrub_vet
from memcoach.wire.subjects import REPLIES, STEPS, Address

# The rules read every unanswered message before a vet, and a longer backlog would stall the worker.
MOST_PENDING = 512


@dataclass
class VetServer:
    bus: Connection
    stream: Stream
    store: Store
    ingest: Ingest
    vetter: Vetter
    wake: Callable[[int], None]
    active: int = 0

    async def serve(self, address: Address, vet: Vet, trace: str) -> None:
        settings = self.store.settings.of(address.tenant_name)
        # The SDK has masked it already, but other publishers have not.
        vet = scrub_vet(vet, settings.masker)
        recording = bool(settings.record_reviews)
        case = _StoredCase(self, address, vet)
        self.active += 1
        try:
            await self.vetter.vet(address, vet, case, trace=trace, keep_exchange=recording)
        finally:
            self.active -= 1

    async def drain(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while self.active:
                await anyio.sleep(0.02)


class _StoredCase:
    def __init__(self, vets: VetServer, address: Address, vet: Vet) -> None:
        self._vets, self._store, self._address, self._vet = vets, vets.store, address, vet
        self._erased_at = b""

    async def read(self) -> SessionCopy:
        await self._catch_up()
        fields = "state", "bulk", "start", "erased_at"
        values, (inbox, tail), _ = await self._store.read(self._address, "inbox tail", *fields)
        marks, bulk, start, self._erased_at = values
        return SessionCopy(
            Packed(marks, bulk),
            list(map(keys.read_arrival, inbox)),
            msgspec.json.decode(start, type=Start) if start else None,
            list(map(keys.read_step, tail)),
        )

    async def read_whole(self, clipped: Sequence[Numbered]) -> list[Numbered]:
        found = await asyncio.gather(*(self._whole(step) for step in clipped if step.position))
        return [step for step in found if step]

    async def keep(self, result: VetResult) -> None:
        if await self._store.keep_vet(self._address, self._erased_at, result):
            self._vets.wake(keys.shard_of(self._address))

    async def answer(self, vetted: Vetted) -> None:
        await self._vets.bus.publish(self._address.subject(REPLIES), encode(vetted))

    async def _catch_up(self) -> None:
        """Ingests the messages that the vet has overtaken."""
        address, vet = self._address, self._vet
        (next_seq,), _, _ = await self._store.read(address, "", f"w:{vet.writer}")
        if int(next_seq or 0) < 0:
            raise StoreError("The session was erased.")
        if not vet.writer or int(next_seq or 1) <= vet.seq:
            try:
                await self._vets.ingest.catch_up(address)
            except BUS_ERRORS as error:
                raise StoreError(repr(error)) from error
        marks = await self._store.marks(address)
        if not marks or marks.ingested - marks.answered > MOST_PENDING:
            raise StoreError("The session is unknown, or too far behind.")

    async def _whole(self, clipped: Numbered) -> Numbered | None:
        try:
            stored = await self._vets.stream.at(clipped.position)
        except BUS_ERRORS:
            return None
        # A stream that was made anew has another message in that place.
        if not stored or stored.subject != self._address.subject(STEPS):
            return None
        step = decode_sent(stored.data)
        if not isinstance(step, Step):
            return None
        masker = self._store.settings.of(self._address.tenant_name).masker
        return Numbered(clipped.number, scrub(step, masker)[0])
