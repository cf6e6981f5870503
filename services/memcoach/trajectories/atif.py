"""The Agent Trajectory Interchange Format, as Harbor writes it. It records no exit codes."""

import re
from pathlib import PurePosixPath
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from memcoach.trajectories import chat
from memcoach.trajectories.run import Run, convert
from memcoach.trajectories.steps import RunBuilder, content_text, parse_arguments
from memcoach.wire.messages import Call

_COMPACTED = re.compile(r"(?i)context (?:summariz|compact)")


class _ToolCall(Struct):
    function_name: str
    arguments: Any = None
    tool_call_id: str | None = None


class _Result(Struct):
    content: Any = None
    source_call_id: str | None = None


class _Observation(Struct):
    results: list[_Result] = []


class _Step(Struct):
    source: Literal["system", "user", "agent"]
    message: str | list[Any] | None = None
    tool_calls: list[_ToolCall] | None = None
    observation: _Observation | None = None
    extra: dict[str, Any] | None = None
    is_copied_context: bool | None = None


class _Agent(Struct):
    tool_definitions: list[chat.Definition] | None = None


class _Trajectory(Struct):
    steps: list[_Step]
    agent: _Agent | None = None


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and str(document.get("schema_version")).startswith("ATIF")


def read(document: Any) -> list[Run]:
    trajectory, builder = convert(document, _Trajectory), RunBuilder()
    last_copied = next((step for step in trajectory.steps[::-1] if step.is_copied_context), None)
    for step in trajectory.steps:
        text = content_text(step.message)
        if step.source == "agent":
            builder.reply(text, map(_call, step.tool_calls or ()))
        elif step.source == "user":
            builder.user(text)
        else:
            builder.system(text)
            if _COMPACTED.search(text[:200]) or "context_management" in (step.extra or {}):
                builder.mark_compacted()
        for result in step.observation.results if step.observation else ():
            output = content_text(result.content)
            if result.source_call_id:
                builder.result(result.source_call_id, output)
            else:
                builder.observe(output)
        # Copied context is what was left of the earlier file after a compaction.
        if step is last_copied:
            builder.mark_compacted()
    declared = trajectory.agent.tool_definitions if trajectory.agent else None
    builder.run.declared = tuple(tool.as_tool() for tool in declared or ())
    return [builder.run]


def continuation(document: Any) -> str | None:
    """The name of the file, beside this one, in which the run goes on."""
    ref = document.get("continued_trajectory_ref") if recognises(document) else None
    return PurePosixPath(ref).name if isinstance(ref, str) and ref else None


def read_continuation(run: Run, document: Any) -> None:
    """Adds the steps that are new. The rest retells the run, for an agent that lost its context."""
    (later,) = read(document)
    copied = [step for step in convert(document, _Trajectory).steps if step.is_copied_context]
    if run.steps:
        run.steps[-1] = replace(run.steps[-1], compacted=True)
    run.steps += later.steps[sum(step.source == "agent" for step in copied) :]


def _call(call: _ToolCall) -> Call:
    return Call(call.function_name, parse_arguments(call.arguments), id=call.tool_call_id or None)
