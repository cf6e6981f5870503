"""Reads any of a session's steps: whole from the stream, or failing that as Redis clipped them."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from memcoach.core.state import Numbered
from memcoach.server.bus.stream import Stream
from memcoach.server.timeline import TimelineStep, timeline_of
from memcoach.server.views import Detail
from memcoach.wire.codec import decode_sent
from memcoach.wire.messages import Problem, Step
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import STEPS, Address

_AT_ONCE = 20


class StepPage(Struct):
    """`next` is the `after` of the next page, or null on the last."""

    steps: list[TimelineStep]
    next: int | None


class Steps:
    def __init__(self, stream: Stream, masker: Masker, address: Address, detail: Detail) -> None:
        self._stream, self._masker, self._detail = stream, masker, detail
        self._subject = address.subject(STEPS)
        self._clipped = {item.number: item.step for item in detail.tail}
        self._positions = {
            number: position
            for record in detail.reviews
            for number, position in enumerate(
                record.positions, record.through + 1 - len(record.positions)
            )
        }

    async def latest(self, after: int, count: int) -> list[Numbered]:
        """Of the steps that were answered."""
        return await self._read(self._known(after)[-count:])

    async def page(self, after: int, count: int) -> StepPage:
        self._positions |= self._detail.unanswered
        if self._positions and after + 1 < min(self._positions):
            self._positions |= await self._earlier_positions()
        wanted = self._known(after)
        steps = timeline_of(await self._read(wanted[:count]), self._detail.state.writes)
        return StepPage(steps, wanted[count - 1] if len(wanted) > count else None)

    def _known(self, after: int) -> list[int]:
        return sorted(n for n in self._positions.keys() | self._clipped.keys() if n > after)

    async def _earlier_positions(self) -> dict[int, int]:
        """A full log forgets where its oldest steps are. They are counted back from the first
        that it knows, as the stream may have lost its own oldest."""
        number = min(self._positions)
        end, found = self._positions[number], []
        counters: set[tuple[str, int]] = set()
        keys: set[str] = set()
        async for stored in self._stream.read(self._subject, 0, end):
            message = decode_sent(stored.data)
            if isinstance(message, Problem) or (message.writer, message.seq) in counters:
                continue
            if isinstance(message, Step) and message.key not in keys and stored.seq < end:
                found.append(stored.seq)
            counters.update([(message.writer, message.seq)] if message.writer else ())
            keys.update(() if message.key is None else [message.key])
        return dict(zip(range(number - 1, 0, -1), reversed(found), strict=False))

    async def _read(self, numbers: Sequence[int]) -> list[Numbered]:
        steps: list[Step | None] = []
        for first in range(0, len(numbers), _AT_ONCE):
            steps += await asyncio.gather(*map(self._masked, numbers[first : first + _AT_ONCE]))
        return [Numbered(number, step) for number, step in zip(numbers, steps, strict=True) if step]

    async def _masked(self, number: int) -> Step | None:
        """The stream holds what other publishers sent, secrets and all."""
        step = await self._whole(number) or self._clipped.get(number)
        return step and scrub(step, self._masker)[0]

    async def _whole(self, number: int) -> Step | None:
        position = self._positions.get(number)
        stored = await self._stream.at(position) if position else None
        # If the stream was deleted and made again, the position may be another session's.
        if stored is None or stored.subject != self._subject:
            return None
        message = decode_sent(stored.data)
        return message if isinstance(message, Step) else None
