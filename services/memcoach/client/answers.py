"""Waits for the answers to one session's vets, recalls and briefs."""

import asyncio
from typing import TypeVar

import anyio

from memcoach.wire.lookups import Briefed, Recalled
from memcoach.wire.messages import Answer, Problem, Vetted

A = TypeVar("A", Vetted, Recalled, Briefed)

# The causes that no worker has put in the log, so that the client must report them.
UNVETTED_CAUSES = ("timeout", "unavailable", "internal_error", "unreachable", "old_worker")


class Answers:
    def __init__(self) -> None:
        # Each gets the answer, or the cause for which none will come.
        self._waiting: dict[str, asyncio.Future[Answer | str]] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def expect(self, id: str) -> None:
        """Comes before the question is sent, as the answer may be quicker than the caller."""
        self._waiting[id] = asyncio.get_running_loop().create_future()

    async def wait(self, id: str, kind: type[A], seconds: float) -> A:
        try:
            with anyio.move_on_after(seconds):
                answer = await self._waiting[id]
                return answer if isinstance(answer, kind) else kind(id, skipped=str(answer))
            return kind(id, skipped="timeout")
        finally:
            self.forget(id)

    def forget(self, id: str) -> None:
        self._waiting.pop(id, None)

    def receive(self, answer: Answer) -> None:
        for id, waiting in self._waiting.items():
            if waiting.done():
                continue
            if isinstance(answer, Vetted | Recalled | Briefed) and answer.id == id:
                waiting.set_result(answer)
            elif isinstance(answer, Problem) and (cause := _cause(answer)):
                waiting.set_result(cause)


def _cause(problem: Problem) -> str | None:
    """Every listener on the session hears each problem, and most are about another's message."""
    if problem.writer:
        return None
    if problem.code == "malformed" and "`$.type`" in problem.message:
        return "old_worker"
    return "unreachable" if problem.code == "unavailable" else None
