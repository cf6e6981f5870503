"""Builds a run from a conversation's events, in the order in which they happened."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from memcoach.trajectories.run import Run, joined
from memcoach.wire.messages import Call, Step
from memcoach.wire.text import as_text

# Endings of the kinds of part that add no text, and of those that are only named, as "[image]".
_NOT_TEXT = ("thinking", "reasoning", "tool_use", "tool_result", "compaction")
_MENTIONED = ("image", "image_url", "audio", "document", "file", "screenshot", "container_upload")
# Some hosts write each of several calls as a reply of its own, and then all their results.
_LATE_RESULT_STEPS = 16


class Result(Struct, frozen=True):
    call_id: str | None
    text: str
    failed: bool | None = None


class Turn(Struct, frozen=True):
    """What one message says, whichever API it was written for.

    A turn that `joins` continues the agent's turn just before it, in one reply. `unread` names the
    parts that were not understood.
    """

    role: Literal["system", "user", "agent"]
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    joins: bool = False
    compacted: bool = False
    unread: tuple[str, ...] = ()


class RunBuilder:
    def __init__(self) -> None:
        self.run = Run()
        self._replying = False

    def add(self, turn: Turn) -> None:
        if turn.role == "agent" and turn.joins and self._replying:
            self.extend_reply(turn.text, turn.calls)
        elif turn.role == "agent":
            self.reply(turn.text, turn.calls)
        for result in turn.results:
            self.result(result.call_id, result.text, result.failed)
        if turn.role == "user":
            self.user(turn.text)
        elif turn.role == "system":
            self.system(turn.text)
        if turn.compacted:
            self.mark_compacted()
        for kind in turn.unread:
            self.unread(kind)
        if turn.role == "agent" or turn.text or turn.results:
            self._replying = turn.role == "agent"

    def extend_reply(self, text: str, calls: Iterable[Call] = ()) -> None:
        """Adds to the latest reply, for a host that writes one reply in several pieces."""
        step = self.run.steps[-1]
        self.amend(agent=joined(step.agent, text), calls=(*step.calls, *calls))

    def mark_compacted(self) -> None:
        if self.run.steps:
            self.amend(compacted=True)

    def unread(self, kind: str) -> None:
        """Counts a payload that was not understood."""
        self.run.unread[kind] = self.run.unread.get(kind, 0) + 1

    def system(self, text: str) -> None:
        if self.run.steps:
            self.observe(text)
        else:
            self.run.instructions = joined(self.run.instructions, text)

    def user(self, text: str) -> None:
        if self.run.steps:
            self.amend(user=joined(self.run.steps[-1].user, text))
        # An agent that greets first learns its task from the answer. A reply with a fenced command
        # is no greeting: what follows it is that command's output.
        greeted = len(self.run.steps) == 1 and "```" not in self.run.steps[0].agent
        if not self.run.steps or (greeted and not self.run.task):
            self.run.task = joined(self.run.task, text)

    def reply(self, text: str, calls: Iterable[Call] = ()) -> None:
        self.run.steps.append(Step(agent=text, calls=tuple(calls)))

    def result(self, call_id: str | None, text: str, failed: bool | None = None) -> None:
        """Gives an open call its result. A result that fits no call is an observation.

        Ids get reused within a run, so the latest reply's calls come first.
        """
        steps = self.run.steps
        for index in reversed(range(max(len(steps) - _LATE_RESULT_STEPS, 0), len(steps))):
            calls = list(steps[index].calls)
            waiting = [at for at, call in enumerate(calls) if call.result is None]
            fitting = [at for at in waiting if calls[at].id == call_id]
            if index == len(steps) - 1:
                fitting += [at for at in waiting if not (call_id and calls[at].id)]
            if fitting:
                calls[fitting[0]] = replace(calls[fitting[0]], result=text, failed=failed)
                steps[index] = replace(steps[index], calls=tuple(calls))
                return
            if not call_id:
                break
        self.observe(text)

    def observe(self, text: str) -> None:
        if self.run.steps:
            self.amend(observation=joined(self.run.steps[-1].observation, text))
        else:
            self.run.task = joined(self.run.task, text)

    def amend(self, **changes: Any) -> None:
        self.run.steps[-1] = replace(self.run.steps[-1], **changes)


def content_text(content: Any) -> str:
    """A string, or the text of a list of parts. An image or a file is only mentioned."""
    if not isinstance(content, list):
        return as_text(content)
    return "\n".join(filter(None, map(_part_text, content)))


def unread_parts(content: Any) -> tuple[str, ...]:
    """The kinds of part that are neither read nor known to hold nothing to read."""
    parts = content if isinstance(content, list) else []
    kinds = (
        as_text(part.get("type"))
        for part in parts
        if isinstance(part, dict) and not ("text" in part or "refusal" in part)
    )
    return tuple(f"part {k}" for k in kinds if k and not k.endswith(_NOT_TEXT + _MENTIONED))


def parse_arguments(arguments: Any) -> Any:
    """Arguments that a model wrote as broken JSON stay text."""
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _part_text(part: Any) -> str:
    if not isinstance(part, dict) or "type" not in part:
        return as_text(part)
    if "text" in part or "refusal" in part:
        return as_text(part.get("text") or part.get("refusal"))
    kind = as_text(part["type"])
    return "" if kind.endswith(_NOT_TEXT) else f"[{kind}]"
