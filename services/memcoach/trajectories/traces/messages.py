"""The messages of a traced model call.

OpenTelemetry's conventions give them one shape, but many instrumentations keep their provider's or
their framework's. Each is turned into the Anthropic blocks that `chat` reads.
"""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import ValidationError
from msgspec.structs import replace

from memcoach.trajectories import chat, gemini, responses
from memcoach.trajectories.run import convert, joined
from memcoach.trajectories.steps import Turn, content_text, parse_arguments
from memcoach.wire.messages import Tool
from memcoach.wire.text import as_text

Role = Literal["system", "user", "assistant", "tool"]

CUT_OFF = "messages that are cut off"

_ROLES: dict[str, Role] = {
    "system": "system", "developer": "system", "user": "user", "human": "user",
    "assistant": "assistant", "ai": "assistant", "model": "assistant",
}  # fmt: skip
# Where a request keeps its system prompt, and where a request or a response keeps its messages.
_INSTRUCTIONS = ("system", "instructions", "system_instruction", "systemInstruction")
_MESSAGES = (
    "messages", "contents", "choices", "candidates", "message", "output", "input", "prompt",
)  # fmt: skip
_CALL_PARTS = ("tool_call", "tool-call", "server_tool_call", "function")
_RESULT_PARTS = ("tool_call_response", "tool-result", "server_tool_call_response")
_FILE_PARTS = ("blob", "uri")


def decoded(value: Any) -> Any:
    """Exports keep JSON as text, and some as text within text."""
    for _ in range(2):
        if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
            value = parse_arguments(value)
    return value


def request_turns(request: Any) -> list[Turn]:
    request = decoded(request)
    fields = request if isinstance(request, dict) else {}
    settings = fields | config if isinstance(config := fields.get("config"), dict) else fields
    return [*instruction_turns(first(settings, *_INSTRUCTIONS)), *_read(request, "user")]


def instruction_turns(instructions: Any) -> list[Turn]:
    return [replace(turn, role="system") for turn in _read(decoded(instructions), "system")]


def reply_turn(response: Any) -> Turn:
    """Whatever role they claim, a response's messages are one reply of the agent's."""
    turns = _read(decoded(response), "assistant")
    text = joined(*(turn.text for turn in turns))
    calls = tuple(call for turn in turns for call in turn.calls)
    results = tuple(result for turn in turns for result in turn.results)
    unread = tuple(kind for turn in turns for kind in turn.unread)
    return Turn("agent", text, calls, results, unread=unread)


def declared_tools(request: Any) -> tuple[Tool, ...]:
    """The tools that a request declares, or those of a bare list."""
    request = decoded(request)
    return tuple(_tools(request.get("tools") if isinstance(request, dict) else request))


def _tools(listed: Any) -> Iterator[Tool]:
    for entry in map(decoded, listed if isinstance(listed, list) else ()):
        if not isinstance(entry, dict) or "call_id" in entry:
            continue
        if "role" in entry:
            # LangChain lists tools among the messages.
            yield from _tools([entry["content"]] if _is_definition(entry.get("content")) else [])
        elif inner := first(entry, "function", "json_schema"):
            yield from _tools([inner])
        elif entry.get("name") and entry.get("type") in (None, "function"):
            yield Tool(as_text(entry["name"]), as_text(entry.get("description")))
        else:
            yield from _tools(entry.get("functionDeclarations"))


def first(fields: dict[str, Any], *names: str) -> Any:
    """The value under the first of these names that has one."""
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _read(value: Any, role: Role) -> list[Turn]:
    if isinstance(value, str) and value.lstrip().startswith(('[{"', '{"')):
        return [Turn("system", unread=(CUT_OFF,))]
    try:
        return list(_turns(value, role))
    except (ValidationError, RecursionError):
        return [Turn("system", unread=("malformed messages",))]


def _turns(value: Any, role: Role) -> Iterator[Turn]:
    """`role` is that of whatever does not name its own."""
    if isinstance(value, list):
        for item in value:
            yield from _turns(item, role)
    elif not isinstance(value, dict):
        if value not in (None, ""):
            yield _to_turn({"content": as_text(value)}, role)
    elif _is_responses_item(value):
        yield responses.to_turn(value)
    elif "role" in value or value.keys() & {"parts", "tool_calls", "toolCalls"}:
        if not _is_definition(value.get("content")):
            yield _to_turn(value, role)
    elif value.get("type") in ("human", "ai", "system", "tool"):
        yield _to_turn(value | {"role": value["type"]}, role)
    elif "toolName" not in value and (name := next(filter(value.get, _MESSAGES), None)):
        # Of several choices, the host goes on with the first.
        one = name in ("choices", "candidates") and isinstance(value[name], list)
        yield from _turns(value[name][:1] if one else value[name], role)
    elif isinstance(value.get("content"), dict):
        yield from _turns(value["content"], role)
    elif "content" in value and value.get("type") not in ("reasoning", "thinking"):
        yield _to_turn(value, role)
    elif value.keys() & {"type", "text", "toolName"}:
        yield _to_turn({"content": [value]}, role)
    elif value and role == "assistant":
        # A reply in a structure of the host's own.
        yield Turn("agent", as_text(value))
    elif value:
        yield Turn("system", unread=("input that holds no messages",))


def _to_turn(message: dict[str, Any], default: Role) -> Turn:
    named = as_text(message.get("role")).lower()
    # LangChain gives a result the tool's name as its role.
    role = _ROLES.get(named, "tool") if named else default
    content = first(message, "parts", "content", "contents", "text")
    if isinstance(content, str) and _is_block_list(listed := decoded(content)):
        content = listed
    blocks = [_to_block(part) for part in (content if isinstance(content, list) else [content])]
    extra = message.get("additional_kwargs")
    calls = message.get("tool_calls") or message.get("toolCalls")
    calls = calls or (extra.get("tool_calls") if isinstance(extra, dict) else None)
    # LangChain lists a call that is also among the blocks.
    if not _holds(blocks, "tool_use"):
        blocks += map(_call_block, convert(decoded(calls) or [], list[dict[str, Any]]))
    if _holds(blocks, "tool_use"):
        role = "assistant"
    elif role == "tool" and _holds(blocks, "tool_result"):
        role = "user"
    elif role == "tool":
        call_id = as_text(first(message, "tool_call_id", "id")) or None
        failed = message.get("status") == "error" or None
        return chat.to_turn(chat.Message("tool", output_text(content), None, None, call_id, failed))
    return chat.to_turn(chat.Message(role, blocks))


def _to_block(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    kind = part.get("type")
    if kind in _CALL_PARTS or (kind is None and "toolName" in part):
        return _call_block(part)
    if kind in _RESULT_PARTS:
        return _result_block(part)
    if kind == "text":
        return gemini.to_block({"text": as_text(first(part, "text", "content"))})
    if kind in _FILE_PARTS:
        return {"type": "file"}
    if isinstance(kind, str) and "reasoning" in kind.lower():
        return {"type": "thinking"}
    return part if kind else gemini.to_block(part)


def _call_block(call: dict[str, Any]) -> dict[str, Any]:
    named = call["function"] if isinstance(call.get("function"), dict) else call
    return {
        "type": "tool_use",
        "id": first(call, "id", "toolCallId"),
        "name": first(named, "name", "toolName"),
        "input": parse_arguments(first(named, "arguments", "args", "input")),
    }


def _result_block(part: dict[str, Any]) -> dict[str, Any]:
    output, failed = first(part, "response", "result", "output"), None
    fields = decoded(output)
    if isinstance(fields, dict) and fields.keys() == {"type", "value"}:
        # The AI SDK's wrapper, whose type is such as "json" or "error-text".
        output, failed = fields["value"], as_text(fields["type"]).startswith("error") or None
    elif isinstance(fields, dict) and fields.keys() in ({"output"}, {"error"}):
        return gemini.result_block(first(part, "id", "toolCallId"), fields)
    block = {"type": "tool_result", "tool_use_id": first(part, "id", "toolCallId")}
    return block | {"content": output_text(output), "is_error": failed}


def output_text(output: Any) -> str:
    """A tool's output is a list of parts, or else data of its own."""
    return content_text(output) if _is_block_list(output) else as_text(output)


def _holds(blocks: list[Any], kind: str) -> bool:
    return any(isinstance(block, dict) and block.get("type") == kind for block in blocks)


def _is_block_list(value: Any) -> bool:
    kinds = ("text", "tool_use", "tool_result", *_CALL_PARTS, *_RESULT_PARTS)
    return isinstance(value, list) and any(_holds(value, kind) for kind in kinds)


def _is_definition(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    return "input_schema" in content or (
        content.get("type") == "function" and "function" in content
    )


def _is_responses_item(item: dict[str, Any]) -> bool:
    kind = as_text(item.get("type"))
    return kind.endswith(("_call", "_call_output")) and kind not in _CALL_PARTS
