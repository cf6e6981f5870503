"""The indexes of the sessions that were searched lately. A session that never is has none."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from memcoach.engine.recall.passages import passages_of
from memcoach.errors import MemcoachError
from memcoach.wire.lookups import Passage
from memcoach.wire.messages import Start, Step
from memcoach.wire.subjects import Address

if TYPE_CHECKING:
    from memcoach.engine.recall.index import Index

# An index that nobody has used for this long is dropped, and so are the least recent past the size.
IDLE_SECONDS, MOST_BYTES = 300.0, 256 * 2**20
# Indexing shares the event loop with reviews, and gives way after this many passages.
_PASSAGES_AT_ONCE = 128
_FIRST_READINGS_AT_ONCE = 2


class UnknownSession(MemcoachError):
    """It was never started, or it expired or was erased."""


class Outdated(Exception):
    """What a trajectory gave earlier is no longer the session's, as after an erasure."""


class Trajectory(Protocol):
    """One reader's place in one session's steps."""

    def news(self) -> AsyncIterator[tuple[int, Start | Step]]:
        """The masked messages that it has not given yet, each with its step number.

        Raises `UnknownSession`, `StoreError`, or on a later call `Outdated`.
        """


@dataclass
class _Shelf:
    trajectory: Trajectory | None = None
    index: "Index | None" = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    expiry: asyncio.TimerHandle | None = None


class Library:
    def __init__(self, open_trajectory: Callable[[Address], Trajectory]) -> None:
        self._open_trajectory = open_trajectory
        # The least recently used comes first.
        self._shelves: dict[Address, _Shelf] = {}
        self._first_readings = asyncio.Semaphore(_FIRST_READINGS_AT_ONCE)

    async def search(self, address: Address, query: str, limit: int) -> list[Passage]:
        """Raises `UnknownSession` or `StoreError`."""
        shelf = self._shelves[address] = self._shelves.pop(address, _Shelf())
        try:
            async with shelf.turn:
                return (await self._up_to_date(address, shelf)).search(query, limit)
        finally:
            if shelf.index:
                self._keep(address, shelf)
            else:
                self._drop(address)

    async def _up_to_date(self, address: Address, shelf: _Shelf) -> "Index":
        # An agent that never searches should not have to load SQLite.
        from memcoach.engine.recall.index import Index

        # If the reading fails half way, the shelf is left empty.
        trajectory, index, shelf.index = shelf.trajectory, shelf.index, None
        if trajectory and index:
            try:
                await _read(trajectory, index)
            except Outdated:
                index = None
        if index is None:
            async with self._first_readings:
                shelf.trajectory, index = self._open_trajectory(address), Index()
                await _read(shelf.trajectory, index)
        shelf.index = index
        return index

    def _keep(self, address: Address, shelf: _Shelf) -> None:
        self._drop(address)
        self._shelves[address] = shelf
        shelf.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, address)
        sizes = {key: kept.index.size for key, kept in self._shelves.items() if kept.index}
        excess = sum(sizes.values()) - MOST_BYTES
        for oldest, size in sizes.items():
            if excess <= 0:
                break
            self._drop(oldest)
            excess -= size

    def _drop(self, address: Address) -> None:
        if (shelf := self._shelves.pop(address, None)) and shelf.expiry:
            shelf.expiry.cancel()


async def _read(trajectory: Trajectory, index: "Index") -> None:
    passages: list[Passage] = []
    async for number, message in trajectory.news():
        passages += passages_of(number, message)
        if len(passages) >= _PASSAGES_AT_ONCE:
            index.add(passages)
            passages = []
            await asyncio.sleep(0)
    index.add(passages)
