"""A recorded run, whatever format it came in."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from memcoach.wire.messages import Call, Mark, Step, Tool

T = TypeVar("T")


class Unreadable(Exception):
    """What is wrong with a document, and where in it."""


class MarkedAdvice(Struct, frozen=True):
    """What a live coach said after step `after`, and its mark. A host's has no `author`."""

    kind: Literal["reminder", "objection"]
    after: Annotated[int, Meta(ge=0)]
    mark: Mark
    id: str = ""
    text: str = ""
    author: str = ""


class Run(Struct):
    """Step n, `steps[n - 1]`, is the agent's nth reply with all that followed it."""

    task: str = ""
    instructions: str = ""
    declared: tuple[Tool, ...] = ()
    steps: list[Step] = []
    score: float | None = None
    # The benchmark's name for the task, and its ground-truth calls, where the file has them.
    task_id: str | None = None
    expected: tuple[Call, ...] | None = None
    # How many payloads of each kind were not understood.
    unread: dict[str, int] = {}
    marks: list[MarkedAdvice] = []

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The tools that the file declares, or else those that it calls."""
        called = dict.fromkeys(call.tool for step in self.steps for call in step.calls)
        return self.declared or tuple(map(Tool, called))


def convert(value: Any, kind: type[T], *, strict: bool = False) -> T:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except UnicodeEncodeError as error:
        # Free text may hold half a surrogate pair, and a field's name or a keyword may not.
        raise msgspec.ValidationError(f"Invalid name or value {error.object[:60]!a}") from None


def located(error: Exception, path: str) -> str:
    """The message of an error in the value at `path`, with its place in the whole document."""
    said, _, inside = str(error).partition(" - at `$")
    return f"{said} - at `{path}{inside or '`'}"


def joined(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)
