"""The tracker for a framework, which runs the tools as well as the model."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, TypeVar

from msgspec.structs import replace

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.integrations._conversation.holds import hold
from memcoach.integrations._conversation.placements import Note
from memcoach.integrations._conversation.tracker import Tracker
from memcoach.wire.messages import Step

T = TypeVar("T")
R = TypeVar("R")
Json = dict[str, Any]


class RunTracker(Tracker):
    def __init__(self, session: Session | SyncSession, host: str) -> None:
        super().__init__(session, host)
        # Both are about the latest reply alone, as some models use a call's id again.
        self._held: dict[tuple[str | None, str, str], str] = {}
        self._failed: set[str] = set()

    def reply(self, messages: Iterable[object]) -> None:
        self._held, self._failed = {}, set()
        super().reply(messages)

    def fail(self, call_id: str) -> None:
        """For a host whose history has no flag on a failed call."""
        self._failed.add(call_id)

    def hold_call(self, call_id: str | None, tool: str, arguments: object) -> str | None:
        """A host may replay a call after a pause. It stays held until the model has seen why."""
        with self.guard():
            key = (call_id, tool, repr(arguments))
            if key not in self._held and (warning := hold(self.session, tool, arguments)):
                self._held[key] = warning
            return self._held.get(key)
        return None

    def refine(self, step: Step) -> Step:
        calls = (replace(c, failed=True) if c.id in self._failed else c for c in step.calls)
        return replace(step, calls=tuple(calls))


def or_unread(convert: Callable[[T], R]) -> Callable[[T], R | Json]:
    """A message or part that cannot be converted is in every later request too. So it alone is
    counted as not understood, and the rest of the history is still read."""

    @wraps(convert)
    def tolerant(given: T) -> R | Json:
        try:
            return convert(given)
        except Exception as error:
            return {"type": f"{type(given).__name__} ({type(error).__name__})"}

    return tolerant


def with_notes(messages: Sequence[T], notes: Sequence[Note], user: Callable[[str], T]) -> list[T]:
    """`user` makes the host's message for a text."""
    noted = list(messages)
    for note in reversed(notes):
        noted.insert(note.after + 1, user(note.text))
    return noted


def tool_result(call_id: str | None, content: object, *, failed: bool) -> Json:
    """A tool that returned may still have returned an error, so success is left for the coach."""
    return {"role": "tool", "tool_call_id": call_id, "content": content, "is_error": failed or None}


def tool_use(call_id: str | None, tool: str | None, arguments: object) -> Json:
    return {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
