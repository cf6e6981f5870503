"""Cursor's agent transcripts, and what `cursor-agent -p --output-format stream-json` prints.

A transcript holds calls but, as a rule, no results. The printed stream holds both.
"""

import re
from typing import Any

from msgspec import Struct, ValidationError
from msgspec.structs import replace

from memcoach.trajectories import chat, results
from memcoach.trajectories.run import Run, convert, joined
from memcoach.trajectories.steps import RunBuilder, parse_arguments
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

# Lines that add nothing to the conversation.
_BOOKKEEPING = {
    "connection", "interaction_query", "result", "retry", "system", "thinking", "turn_ended",
}  # fmt: skip
# Cursor surrounds the user's words with notes of its own, such as the open files.
_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.S)
# It writes this in the place of the model's thinking.
_REDACTED = re.compile(r"^\[REDACTED\]$", re.M)
# Of a command's many arguments, the others are Cursor's own notes on it.
_SHELL_ARGUMENTS = ("command", "workingDirectory")
_OUTPUTS = ("stdout", "stderr", "content", "errorMessage", "error", "message", "reason")
_DENIALS = ("rejected", "permissionDenied")


class _Message(Struct):
    content: str | list[Any] | None = None


class _Line(Struct):
    role: str | None = None
    type: str | None = None
    subtype: str | None = None
    message: _Message | None = None
    tool_call: dict[str, Any] = {}
    call_id: str | None = None
    model_call_id: str | None = None
    timestamp_ms: int | None = None


class _Use(Struct):
    name: str | None = None
    args: dict[str, Any] | None = None
    arguments: Any = None
    result: dict[str, Any] = {}


def recognises(document: Any) -> bool:
    return isinstance(document, list) and any(map(_is_line, document))


def read(document: Any) -> list[Run]:
    reader = _Reader()
    for value in document:
        kind = as_text(value.get("role") or value.get("type")) if isinstance(value, dict) else ""
        try:
            if kind not in _BOOKKEEPING:
                reader.add(kind, convert(value, _Line))
        except ValidationError:
            reader.builder.unread(f"malformed line {kind}" if kind else "line with no type")
    return [reader.builder.run]


class _Reader:
    def __init__(self) -> None:
        self.builder = RunBuilder()
        self._model_call: str | None = None
        self._replying = False

    def add(self, kind: str, line: _Line) -> None:
        content = line.message.content if line.message else None
        if kind == "assistant":
            # With `--stream-partial-output`, each piece is printed before the whole text.
            if line.model_call_id or not line.timestamp_ms:
                turn = chat.to_turn(chat.Message("assistant", content))
                self._reply(line, _REDACTED.sub("", turn.text).strip(), turn.calls)
                self.builder.add(replace(turn, role="user", text="", calls=()))
        elif kind in ("user", "tool"):
            turn = chat.to_turn(chat.Message("user" if kind == "user" else "tool", content))
            query = _QUERY.match(turn.text, max(turn.text.find("<user_query>"), 0))
            self.builder.add(replace(turn, text=query[1].strip()) if query else turn)
            self._replying = False
        elif kind == "tool_call":
            self._tool_call(line)
        else:
            self.builder.unread(f"line {kind}")

    def _reply(self, line: _Line, text: str, calls: tuple[Call, ...]) -> None:
        same = line.model_call_id == self._model_call if line.model_call_id else self._replying
        # A transcript has no `type`, and gives each reply one line.
        if same and line.type:
            self.builder.extend_reply(text, calls)
        else:
            self.builder.reply(text, calls)
        self._model_call, self._replying = line.model_call_id, True

    def _tool_call(self, line: _Line) -> None:
        """The tool is named by a key, such as `readToolCall`."""
        key = next((k for k in line.tool_call if k.endswith(("ToolCall", "function"))), "")
        use = convert(line.tool_call.get(key), _Use)
        if line.subtype == "started":
            tool = use.name or key.removesuffix("ToolCall")
            self._reply(line, "", (Call(tool, _arguments(tool, use), id=line.call_id),))
            return
        outcome, details = next(
            ((name, value) for name, value in use.result.items() if isinstance(value, dict)),
            ("success", {}),
        )
        output = joined(*(as_text(details.get(name)) for name in _OUTPUTS))
        code = details.get("exitCode")
        failed = code != 0 if isinstance(code, int) else outcome != "success"
        known = any(name in details for name in _OUTPUTS)
        self.builder.result(line.call_id, output if known else as_text(details), failed)
        if outcome in _DENIALS:
            results.deny(self.builder, line.call_id)
        self._replying = False


def _arguments(tool: str, use: _Use) -> Any:
    if use.args is None:
        return parse_arguments(use.arguments)
    kept = _SHELL_ARGUMENTS if tool == "shell" else use.args.keys() - {"toolCallId"}
    return {name: value for name, value in use.args.items() if name in kept}


def _is_line(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "role" in value:
        return isinstance(value.get("message"), dict) and value.keys().isdisjoint(
            ("content", "type")
        )
    return value.get("type") == "tool_call" and isinstance(value.get("tool_call"), dict)
