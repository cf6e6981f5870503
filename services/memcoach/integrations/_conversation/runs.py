"""The tracker for a framework, which runs the tools as well as the model."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, TypeVar

from msgspec.structs import replace

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.integrations._conversation.holds import hold
from memcoach.integrations._conversation.placements import PlacedReminder
from memcoach.integrations._conversation.tracker import Tracker
from memcoach.wire.messages import Step

T = TypeVar("T")
R = TypeVar("R")
Json = dict[str, Any]


class RunTracker(Tracker):
    def __init__(self, session: Session | SyncSession, host: str) -> None:
        super().__init__(session, host)
        # Held and failed calls of the latest reply only, as some models reuse a call's id.
        self._held: dict[tuple[str | None, str, str], str] = {}
        self._failed: set[str] = set()

    def reply(self, messages: Iterable[object]) -> None:
        self._held, self._failed = {}, set()
        super().reply(messages)

    def fail(self, call_id: str) -> None:
        """Marks a call as failed, for a host whose history has no flag for that."""
        self._failed.add(call_id)

    def hold_call(self, call_id: str | None, tool: str, arguments: object) -> str | None:
        """The warning to give in place of running this call, if any.

        A host may run a call again after a pause. It stays held until the model has seen the
        warning.
        """
        with self.guard():
            key = (call_id, tool, repr(arguments))
            if key not in self._held and (warning := hold(self.session, tool, arguments)):
                self._held[key] = warning
            return self._held.get(key)
        return None

    def refine(self, step: Step) -> Step:
        calls = (replace(c, failed=True) if c.id in self._failed else c for c in step.calls)
        return replace(step, calls=tuple(calls))


def unread_on_error(convert: Callable[[T], R]) -> Callable[[T], R | Json]:
    """Makes a converter give a placeholder, counted as not understood, instead of raising.

    A bad message is in every later request too, so raising would leave all of them unread.
    """

    @wraps(convert)
    def tolerant(given: T) -> R | Json:
        try:
            return convert(given)
        except Exception as error:
            return {"type": f"{type(given).__name__} ({type(error).__name__})"}

    return tolerant


def with_reminders(
    messages: Sequence[T], reminders: Sequence[PlacedReminder], user: Callable[[str], T]
) -> list[T]:
    """`user` makes the host's message for a text."""
    edited = list(messages)
    for reminder in reversed(reminders):
        edited.insert(reminder.after + 1, user(reminder.text))
    return edited


def tool_result(call_id: str | None, content: object, *, failed: bool) -> Json:
    """A tool message. Unless `failed`, the outcome is left for the coach to judge, as a tool may
    return an error as its text."""
    return {"role": "tool", "tool_call_id": call_id, "content": content, "is_error": failed or None}


def tool_use(call_id: str | None, tool: str | None, arguments: object) -> Json:
    return {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
