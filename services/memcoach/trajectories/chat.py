"""Plain OpenAI or Anthropic message lists: bare, or under `messages` as in a request."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from memcoach.trajectories.run import Run, Unreadable, convert
from memcoach.trajectories.steps import (
    Result,
    RunBuilder,
    Turn,
    content_text,
    parse_arguments,
    unread_parts,
)
from memcoach.wire.messages import Call, Tool
from memcoach.wire.text import as_text


class _Function(Struct):
    name: str
    arguments: Any = None
    description: str | None = None


class _Custom(Struct):
    name: str
    input: Any = None
    description: str | None = None


class _ToolCall(Struct):
    function: _Function | None = None
    id: str | None = None
    custom: _Custom | None = None

    def __post_init__(self) -> None:
        if not (self.function or self.custom):
            raise ValueError("A tool call needs a `function`")


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function", "exit"]
    content: str | list[Any] | dict[str, Any] | None = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    refusal: str | None = None


class Definition(Struct):
    """A tool as OpenAI's or Anthropic's API declares it."""

    name: str | None = None
    description: str | None = None
    writes: bool | None = None
    consequential: bool | None = None
    function: _Function | None = None
    type: str | None = None
    custom: _Custom | None = None

    def __post_init__(self) -> None:
        if not (self.name or self.function or self.type):
            raise ValueError("A tool needs a `name`")

    def as_tool(self) -> Tool:
        named = self.function or self.custom or self
        name, description = named.name or self.type or "", named.description or ""
        return Tool(name, description, self.writes, self.consequential)


class _Choice(Struct):
    message: Message


class _Completion(Struct):
    choices: list[_Choice] = []


class _Request(Struct):
    messages: list[Message]
    system: str | list[Any] | None = None
    tools: list[Definition] | None = None
    # A completion log keeps the last reply outside `messages`.
    response: _Completion | None = None


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value


def recognises(document: Any) -> bool:
    if isinstance(document, list):
        return any(map(is_message, document))
    return isinstance(document, dict) and "messages" in document


def read(document: Any) -> list[Run]:
    messages, tools = messages_and_tools(document)
    run = to_run(messages)
    run.declared = tools
    return [run]


def messages_and_tools(document: Any) -> tuple[list[Message], tuple[Tool, ...]]:
    """The whole conversation, from the system prompt to the last reply."""
    if isinstance(document, list):
        request = _Request(convert(document, list[Message]))
    else:
        request = convert(document, _Request)
    if not request.messages:
        raise Unreadable("there are no messages - at `$.messages`")
    last = [choice.message for choice in request.response.choices[:1]] if request.response else []
    messages = [Message("system", request.system), *request.messages, *last]
    return messages, tuple(tool.as_tool() for tool in request.tools or ())


def to_run(messages: Iterable[Message]) -> Run:
    builder = RunBuilder()
    for message in messages:
        builder.add(to_turn(message))
    return builder.run


def to_turn(message: Message) -> Turn:
    text, unread = content_text(message.content), unread_parts(message.content)
    if message.role in ("tool", "function"):
        result = Result(message.tool_call_id, text, message.is_error)
        return Turn("user", results=(result,), unread=unread)
    parts = message.content if isinstance(message.content, list) else []
    blocks = [part for part in parts if isinstance(part, dict)]
    results = tuple(
        Result(
            _id(block.get("tool_use_id")), content_text(block.get("content")), block.get("is_error")
        )
        for block in blocks
        if as_text(block.get("type")).endswith("tool_result")
    )
    if message.role != "assistant":
        role: Literal["user", "system"] = "user" if message.role == "user" else "system"
        return Turn(role, text, results=results, unread=unread)
    compacted = any(block.get("type") == "compaction" for block in blocks)
    calls = tuple(_calls(message, blocks))
    said = text or message.refusal or ""
    return Turn("agent", said, calls, results, compacted=compacted, unread=unread)


def _calls(message: Message, blocks: list[dict[str, Any]]) -> Iterable[Call]:
    for block in blocks:
        if as_text(block.get("type")).endswith("tool_use"):
            yield Call(as_text(block.get("name")), block.get("input"), id=_id(block.get("id")))
    legacy = [_ToolCall(message.function_call)] if message.function_call else []
    for call in message.tool_calls or legacy:
        if call.function:
            arguments = parse_arguments(call.function.arguments)
            yield Call(call.function.name, arguments, id=call.id or None)
        elif call.custom:
            yield Call(call.custom.name, call.custom.input, id=call.id or None)


def _id(value: Any) -> str | None:
    return as_text(value) or None
