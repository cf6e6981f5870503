"""Builds a run from a conversation's events, in the order in which they happened."""

import json
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from memcoach.trajectories.run import Run, joined
from memcoach.wire.messages import Call, Step
from memcoach.wire.text import as_text


class RunBuilder:
    def __init__(self) -> None:
        self.run = Run()

    def system(self, text: str) -> None:
        if self.run.steps:
            self.observe(text)
        else:
            self.run.instructions = joined(self.run.instructions, text)

    def user(self, text: str) -> None:
        if self.run.steps:
            self.amend(user=joined(self.run.steps[-1].user, text))
        # An agent that greets first learns its task from the answer.
        greeted = len(self.run.steps) == 1 and "```" not in self.run.steps[0].agent
        if not self.run.steps or (greeted and not self.run.task):
            self.run.task = joined(self.run.task, text)

    def reply(self, text: str, calls: Iterable[Call] = ()) -> None:
        self.run.steps.append(Step(agent=text, calls=tuple(calls)))

    def result(self, call_id: str | None, text: str, failed: bool | None = None) -> None:
        """Ids get reused within a run, so only the latest reply's open calls are candidates."""
        calls = list(self.run.steps[-1].calls) if self.run.steps else []
        waiting = [index for index, call in enumerate(calls) if call.result is None]
        by_id = [index for index in waiting if calls[index].id == call_id]
        by_place = [index for index in waiting if not (call_id and calls[index].id)]
        if not (by_id or by_place):
            return self.observe(text)
        index = (by_id or by_place)[0]
        calls[index] = replace(calls[index], result=text, failed=failed)
        return self.amend(calls=tuple(calls))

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
    return "" if kind.endswith(("thinking", "tool_use", "tool_result")) else f"[{kind}]"
