"""Waits for the answers to one session's vets."""

import asyncio

import anyio

from memcoach.wire.messages import Answer, Problem, Vetted

# What a problem that names no writer means for a vet: no worker listens, or it cannot read one.
_CAUSES = {"unavailable": "unreachable", "malformed": "old_worker"}
# The causes that no worker has put in the log, so that the client must report them.
UNVETTED_CAUSES = ("timeout", "unavailable", "internal_error", *_CAUSES.values())


class VetAnswers:
    def __init__(self) -> None:
        self._waiting: dict[str, asyncio.Future[Vetted]] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def expect(self, vet_id: str) -> None:
        """Comes before the vet is sent, as the answer may be quicker than the caller."""
        self._waiting[vet_id] = asyncio.get_running_loop().create_future()

    async def wait(self, vet_id: str, seconds: float) -> Vetted:
        try:
            with anyio.move_on_after(seconds):
                return await self._waiting[vet_id]
            return Vetted(vet_id, skipped="timeout")
        finally:
            self.forget(vet_id)

    def forget(self, vet_id: str) -> None:
        self._waiting.pop(vet_id, None)

    def receive(self, answer: Answer) -> None:
        for vet_id, waiting in self._waiting.items():
            if waiting.done():
                continue
            if isinstance(answer, Vetted) and answer.id == vet_id:
                waiting.set_result(answer)
            elif isinstance(answer, Problem) and not answer.writer and answer.code in _CAUSES:
                waiting.set_result(Vetted(vet_id, skipped=_CAUSES[answer.code]))
