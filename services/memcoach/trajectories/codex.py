"""Codex's rollouts. `response_item` lines hold the Responses items that the model saw."""

import re
from typing import Any

from msgspec import ValidationError
from msgspec.structs import replace

from memcoach.trajectories import codex_scripts, responses
from memcoach.trajectories.run import Run
from memcoach.trajectories.steps import RunBuilder, Turn, content_text
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

# Lines that add nothing to the conversation. `event_msg` repeats the items for the screen.
_BOOKKEEPING = {
    "event_msg", "ghost_snapshot", "inter_agent_communication_metadata", "turn_context",
    "world_state",
}  # fmt: skip
# Codex sends these in the user's name.
_INJECTED = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|turn_aborted|skill)>|# AGENTS\.md )"
)


def is_line(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    wrapped = "payload" in value and value.get("type") in ("session_meta", "response_item")
    return wrapped or value.get("record_type") == "state"


def recognises(document: Any) -> bool:
    return isinstance(document, list) and any(map(is_line, document))


def read(document: Any) -> list[Run]:
    builder = RunBuilder()
    # What each call ran, by its id. Only the screen's events tell of the commands inside a script.
    ran: dict[str | None, list[Call]] = {}
    for line in document:
        kind, payload = _unwrapped(line)
        if kind == "response_item":
            _add_item(builder, payload)
        elif kind == "event_msg":
            if (command := codex_scripts.command_in(payload)) and (call := _open_call(builder)):
                ran.setdefault(call.id, []).append(command)
        elif kind == "compacted":
            builder.add(Turn("system", compacted=True))
        elif kind == "session_meta":
            # A fork's file goes on with a copy of its parent's first line.
            if not (builder.run.steps or builder.run.instructions):
                given = payload.get("base_instructions") or payload.get("instructions")
                builder.system(as_text(given.get("text") if isinstance(given, dict) else given))
        elif kind not in _BOOKKEEPING:
            builder.unread(f"line {kind}")
    run = builder.run
    for index, step in enumerate(run.steps):
        calls = (c for call in step.calls for c in codex_scripts.calls(call, ran.get(call.id, [])))
        run.steps[index] = replace(step, calls=tuple(calls))
    return [run]


def _open_call(builder: RunBuilder) -> Call | None:
    """The call that is running, unless several are."""
    calls = builder.run.steps[-1].calls if builder.run.steps else ()
    running = [call for call in calls if call.result is None]
    return running[0] if len(running) == 1 else None


def _unwrapped(line: Any) -> tuple[str, dict[str, Any]]:
    """A line's kind and payload. The first releases wrote the payload with no wrapper."""
    if not isinstance(line, dict):
        return "that is no object", {}
    if isinstance(line.get("payload"), dict):
        return as_text(line.get("type")), line["payload"]
    if "record_type" in line:
        return "turn_context", {}
    if "type" in line:
        return "response_item", line
    return "session_meta" if "instructions" in line else "with no type", line


def _add_item(builder: RunBuilder, item: dict[str, Any]) -> None:
    kind = as_text(item.get("type"))
    if kind in _BOOKKEEPING:
        return None
    try:
        turn = responses.to_turn(_standard(kind, item))
    except ValidationError:
        return builder.unread(f"malformed item {kind}")
    if turn.role != "user" or not _INJECTED.match(turn.text):
        builder.add(turn)
    elif not builder.run.steps:
        builder.system(turn.text)
    return None


def _standard(kind: str, item: dict[str, Any]) -> dict[str, Any]:
    """Codex's own kinds of item, as the API's."""
    if kind == "agent_message":
        return {"role": "user", "content": content_text(item.get("content"))}
    if kind == "tool_call" and isinstance(function := item.get("function"), dict):
        return {**item, **function, "type": "function_call"}
    if kind in ("tool_result", "tool_search_output"):
        output = item.get("result", item.get("tools"))
        return item | {"type": "function_call_output", "output": as_text(output)}
    return item
