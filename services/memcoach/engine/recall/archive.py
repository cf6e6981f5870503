"""An embedded coach has no stream, so it keeps its sessions' steps here, compressed."""

import zlib
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import msgspec

from memcoach.engine.recall.library import Outdated, UnknownSession
from memcoach.wire.codec import encode
from memcoach.wire.messages import Start, Step
from memcoach.wire.subjects import Address

# For all sessions together. Past it, the one that was quiet for longest loses its oldest steps.
MOST_BYTES = 64 * 2**20
_OVERHEAD = 100
_STEP = msgspec.json.Decoder(Step)


@dataclass
class _Kept:
    task: str = ""
    instructions: str = ""
    steps: deque[tuple[int, bytes]] = field(default_factory=deque)


class Archive:
    def __init__(self) -> None:
        self._sessions: dict[Address, _Kept] = {}
        self._bytes = 0

    def add(self, address: Address, number: int, message: Start | Step) -> None:
        kept = self._sessions[address] = self._sessions.pop(address, _Kept())
        if isinstance(message, Start):
            kept.task = kept.task or message.task
            kept.instructions = kept.instructions or message.instructions
            return
        kept.steps.append((number, packed := zlib.compress(encode(message), 1)))
        self._bytes += len(packed) + _OVERHEAD
        while self._bytes > MOST_BYTES:
            quietest = next(other for other in self._sessions.values() if other.steps)
            self._bytes -= len(quietest.steps.popleft()[1]) + _OVERHEAD

    def forget(self, address: Address) -> None:
        if kept := self._sessions.pop(address, None):
            self._bytes -= sum(len(packed) + _OVERHEAD for _, packed in kept.steps)

    def open(self, address: Address) -> "_Reader":
        return _Reader(self._sessions, address)


class _Reader:
    def __init__(self, sessions: dict[Address, _Kept], address: Address) -> None:
        self._sessions, self._address = sessions, address
        self._kept = sessions.get(address)
        self._start, self._through = Start(), 0

    async def news(self) -> AsyncIterator[tuple[int, Start | Step]]:
        if (kept := self._sessions.get(self._address)) is None:
            raise UnknownSession
        if kept is not self._kept:
            raise Outdated
        if (start := Start(task=kept.task, instructions=kept.instructions)) != self._start:
            self._start = start
            yield 0, start
        for self._through, packed in [step for step in kept.steps if step[0] > self._through]:
            yield self._through, _STEP.decode(zlib.decompress(packed))
