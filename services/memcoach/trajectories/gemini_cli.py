"""Gemini CLI's sessions, its saved chats, and what `--output-format stream-json` prints.

A session is one JSON object or, in later releases, a log of changes to one: a header, each message
again whenever it changes, and `$set` and `$rewindTo` lines.
"""

import re
from itertools import takewhile
from typing import Any

from msgspec import Struct, ValidationError
from msgspec.structs import replace

from memcoach.trajectories import chat, gemini
from memcoach.trajectories.run import Run, convert
from memcoach.trajectories.steps import RunBuilder, Turn
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

# Kinds of message and of event that are only for the screen.
_BOOKKEEPING = {"error", "info", "init", "result", "warning"}
_SUMMARY = "<state_snapshot>"
# The CLI answers its own notes in the model's name.
_ACKNOWLEDGEMENT = re.compile(r"Got it\. Thanks for the (?:additional )?context!")
# The files that the user named with `@` follow the user's words.
_ATTACHED = "--- Content from referenced files ---"


class _ToolCall(Struct):
    name: str
    id: str | None = None
    args: Any = None
    result: Any = None


class _Message(Struct, rename="camel"):
    type: str
    id: str = ""
    content: Any = None
    tool_calls: list[_ToolCall] | None = None
    model: str | None = None


class _Changes(Struct):
    messages: list[_Message] = []


class _Content(Struct):
    role: str
    parts: list[Any] | None = None


class _Event(Struct):
    type: str
    role: str | None = None
    content: str = ""
    tool_name: str = ""
    tool_id: str | None = None
    parameters: Any = None
    status: str | None = None
    output: str | None = None
    error: dict[str, Any] | None = None


def is_line(value: Any) -> bool:
    return isinstance(value, dict) and (_is_header(value) or "$set" in value or _is_event(value))


def recognises(document: Any) -> bool:
    lines = _history(document)
    return isinstance(lines, list) and any(is_line(line) or _is_content(line) for line in lines)


def read(document: Any) -> list[Run]:
    lines = _history(document)
    if any(map(_is_event, lines)):
        return [_printed(lines)]
    if any(map(_is_content, lines)):
        builder = RunBuilder()
        for content in convert(lines, list[_Content]):
            _add(
                builder,
                _Message("gemini" if content.role == "model" else "user", "", content.parts),
            )
        return [builder.run]
    sessions: list[_Session] = []
    for line in lines:
        named = line.get("sessionId") if _is_header(line) else None
        if not sessions or named not in (None, sessions[-1].id):
            sessions.append(_Session(named))
        sessions[-1].apply(line)
    return [session.to_run() for session in sessions]


class _Session:
    def __init__(self, session_id: Any) -> None:
        self.id = session_id
        self._builder = RunBuilder()
        self._messages: dict[str, _Message] = {}

    def apply(self, line: Any) -> None:
        fields = line if isinstance(line, dict) else {}
        try:
            if "$rewindTo" in fields:
                self._drop_from(as_text(fields["$rewindTo"]))
            elif "$set" in fields or _is_header(fields):
                self._set_history(convert(fields.get("$set", fields), _Changes).messages)
            else:
                self._put(convert(line, _Message))
        except ValidationError:
            if _is_header(fields):
                raise
            self._builder.unread("malformed line")

    def to_run(self) -> Run:
        for message in self._messages.values():
            _add(self._builder, message)
        return self._builder.run

    def _put(self, message: _Message) -> None:
        self._messages[message.id or f"#{len(self._messages)}"] = message

    def _drop_from(self, message_id: str) -> None:
        while message_id in self._messages:
            self._messages.popitem()

    def _set_history(self, history: list[_Message]) -> None:
        """The CLI shortens its history as it goes. Each step stays here as it first happened."""
        if not any(message.type == "gemini" for message in self._messages.values()):
            for message in history:
                self._put(message)
            return
        self._drop_copies({message.id for message in history})
        for message in history[:2]:
            if _SUMMARY in as_text(message.content):
                self._messages.setdefault(message.id, message)

    def _drop_copies(self, listed: set[str]) -> None:
        """A new history may first be written out under new ids, with no model on its replies."""
        latest = reversed(self._messages.values())
        copies = list(takewhile(lambda message: message.id in listed and not message.model, latest))
        if len(copies) < len(self._messages) and any(copy.type == "gemini" for copy in copies):
            self._drop_from(copies[-1].id)


def _add(builder: RunBuilder, message: _Message) -> None:
    if message.type == "gemini":
        _add_reply(builder, message)
    elif message.type == "user":
        turn = _to_turn("user", message.content)
        if _SUMMARY in turn.text and builder.run.steps:
            # A summary retells old errors, which would pass for new ones.
            return builder.mark_compacted()
        # Later releases record a result twice: with its call, and as the next message.
        calls = builder.run.steps[-1].calls if builder.run.steps else ()
        results = turn.results if any(call.result is None for call in calls) else ()
        builder.add(replace(turn, text=turn.text.partition(_ATTACHED)[0].strip(), results=results))
    elif message.type not in _BOOKKEEPING:
        builder.unread(f"message {message.type}")
    return None


def _add_reply(builder: RunBuilder, message: _Message) -> None:
    turn, recorded = _to_turn("assistant", message.content), message.tool_calls or []
    calls = tuple(Call(call.name, call.args, id=call.id) for call in recorded) or turn.calls
    if not calls and (not turn.text or _ACKNOWLEDGEMENT.fullmatch(turn.text)):
        return
    builder.add(replace(turn, calls=calls))
    for call in recorded:
        answer = _to_turn("user", call.result)
        # A call may hold the results of the calls beside it too.
        own = [r for r in answer.results if r.call_id in (call.id, None)] or answer.results
        if own:
            builder.result(call.id, own[0].text, own[0].failed)
        elif call.result is not None:
            builder.result(call.id, answer.text)


def _to_turn(role: Any, content: Any) -> Turn:
    parts = content if isinstance(content, list) else [content]
    return chat.to_turn(chat.Message(role, [gemini.to_block(part) for part in parts]))


def _printed(lines: list[Any]) -> Run:
    builder, replying = RunBuilder(), False
    for event in convert(lines, list[_Event]):
        if event.type == "tool_use" or event.role == "assistant":
            if not replying:
                builder.reply("")
            # Text comes in pieces that may end in mid-word.
            builder.amend(agent=builder.run.steps[-1].agent + event.content)
            if event.type == "tool_use":
                builder.extend_reply(
                    "", [Call(event.tool_name, event.parameters, id=event.tool_id)]
                )
            replying = True
        elif event.type == "tool_result":
            text = as_text((event.error or {}).get("message") or event.output)
            # A command that exits with an error still has the status "success".
            builder.result(event.tool_id, text, event.status == "error" or None)
            replying = False
        elif event.role == "user":
            builder.user(event.content)
            replying = False
        elif event.type not in _BOOKKEEPING:
            builder.unread(f"line {event.type}")
    return builder.run


def _history(document: Any) -> Any:
    """`/chat save` keeps the messages under `history`, and a request under `contents`."""
    if isinstance(document, dict):
        return document.get("history", document.get("contents"))
    return document


def _is_header(value: Any) -> bool:
    if not isinstance(value, dict) or "sessionId" not in value or "type" in value:
        return False
    return "projectHash" in value or "startTime" in value


def _is_event(value: Any) -> bool:
    return isinstance(value, dict) and (
        (value.get("type") == "init" and "session_id" in value)
        or (value.get("type") == "tool_use" and "tool_id" in value)
    )


def _is_content(value: Any) -> bool:
    parts = value.get("parts") if chat.is_message(value) and "content" not in value else None
    return isinstance(parts, list) and not any(isinstance(p, dict) and "type" in p for p in parts)
