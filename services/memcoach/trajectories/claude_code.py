"""Claude Code's transcripts, and what `claude -p --output-format stream-json` prints.

A reply takes a line for each of its blocks, and results can come between those lines. A subagent's
lines make a run of their own.
"""

import re
from collections import Counter
from typing import Any, Literal

from msgspec import Struct, ValidationError, field
from msgspec.structs import replace

from memcoach.trajectories import chat, results
from memcoach.trajectories.run import Run, convert
from memcoach.trajectories.steps import Result, RunBuilder, Turn, content_text
from memcoach.wire.text import as_text

# Lines that add nothing to the conversation.
_BOOKKEEPING = {
    "agent-name", "ai-title", "api-request", "api-request-blob", "api-request-route",
    "api-request-shape", "atis-latch", "call-started", "cost-state", "custom-title",
    "file-history-snapshot", "last-prompt", "mode", "permission-mode", "pr-link", "progress",
    "queue-operation", "rate_limit_event", "result", "stream_event", "summary", "tag", "tools-used",
}  # fmt: skip
_LOCAL_COMMAND = re.compile(r"\s*<(?:local-command-|command-name>)")
# The end of a background job, and the output of a command that the user ran.
_BY_HOST = ("<task-notification>", "<bash-stdout>")
_NOTE = re.compile(
    r"^<(ide_opened_file|ide_selection|system-reminder)>.*?(?:</\1>|\Z)", re.S | re.M
)
_ERROR_WRAPPER = re.compile(r"\A<tool_use_error>|</tool_use_error>\Z")


class _Message(Struct):
    content: str | list[dict[str, Any]]
    id: str | None = None
    model: str | None = None


class _Line(Struct, rename="camel"):
    type: str
    subtype: str | None = None
    message: _Message | None = None
    attachment: dict[str, Any] = {}
    uuid: str | None = None
    parent_uuid: str | None = None
    agent_id: str | None = None
    parent_tool_use_id: str | None = field(default=None, name="parent_tool_use_id")
    is_sidechain: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False
    tool_denial_kind: str | None = None


def is_line(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "type" in value
        and "role" not in value
        and not value.keys().isdisjoint(("sessionId", "session_id", "parentUuid", "leafUuid"))
    )


def recognises(document: Any) -> bool:
    return isinstance(document, list) and any(map(is_line, document))


def read(document: Any) -> list[Run]:
    main = _Agent()
    agents = {"": main}
    owners: dict[str | None, str] = {}
    for value in _parents_first(document):
        kind = as_text(value.get("type")) if isinstance(value, dict) else ""
        try:
            line = convert(value, _Line)
        except ValidationError:
            if kind not in _BOOKKEEPING:
                main.builder.unread(f"malformed line {kind}" if kind else "line with no type")
            continue
        # A resumed session writes some of its lines again.
        if line.uuid and line.uuid in owners:
            continue
        owner = line.parent_tool_use_id or ""
        if line.is_sidechain:
            # Before subagents had ids and files, only the chain of parents told them apart.
            owner = line.agent_id or owners.get(line.parent_uuid) or line.uuid or "subagent"
        if line.uuid:
            owners[line.uuid] = owner
        agents.setdefault(owner, _Agent()).add(line)
    runs = [agent.builder.run for agent in agents.values()]
    if len(runs) > 1 and not (runs[0].steps or runs[0].task):
        # This is a subagent's own file, so the main agent has no run in it.
        runs[1].unread = dict(Counter(runs[0].unread) + Counter(runs[1].unread))
        del runs[0]
    return runs


def _parents_first(lines: list[Any]) -> list[Any]:
    """Now and then a result is written before its call, which it names as its parent."""
    places: dict[str, int] = {}
    fields = [line if isinstance(line, dict) else {} for line in lines]
    for index, line in enumerate(fields):
        if line.get("type") == "assistant" and line.get("uuid"):
            places.setdefault(as_text(line["uuid"]), index)

    def place(index: int) -> float:
        line = fields[index]
        parent = places.get(as_text(line.get("parentUuid")), -1)
        return max(index, parent + 0.5) if line.get("type") == "user" else index

    return [lines[index] for index in sorted(range(len(lines)), key=place)]


class _Agent:
    def __init__(self) -> None:
        self.builder = RunBuilder()
        self._reply: str | None = None

    def add(self, line: _Line) -> None:
        if line.type == "assistant" and line.message:
            self._assistant(line.message)
        elif line.type == "user" and line.message:
            self._user(line, line.message)
        elif line.type == "system":
            if line.subtype == "compact_boundary":
                self.builder.mark_compacted()
        elif line.type == "attachment":
            # Other attachments are Claude Code's notes to the model, such as the list of skills.
            if line.attachment.get("type") == "queued_command":
                self._add_words(Turn("user", content_text(line.attachment.get("prompt"))))
        elif line.type not in _BOOKKEEPING:
            self.builder.unread(f"line {line.type}")

    def _assistant(self, message: _Message) -> None:
        # Claude Code writes an API error as if the model had said it.
        if message.model == "<synthetic>":
            return
        turn = chat.to_turn(chat.Message("assistant", message.content))
        if message.id and message.id == self._reply:
            self.builder.extend_reply(turn.text, turn.calls)
            turn = Turn("user", results=turn.results, unread=turn.unread)
        self.builder.add(turn)
        self._reply = message.id

    def _user(self, line: _Line, message: _Message) -> None:
        turn, begun = chat.to_turn(chat.Message("user", message.content)), self.builder.run.steps
        # A summary retells old errors, which would pass for new ones.
        if (line.is_compact_summary and begun) or _LOCAL_COMMAND.match(turn.text):
            return
        role: Literal["system", "user"] = "system" if line.is_meta else "user"
        self._add_words(replace(turn, role=role, results=tuple(map(_flagged, turn.results))))
        for result in turn.results if line.tool_denial_kind else ():
            results.deny(self.builder, result.call_id)

    def _add_words(self, turn: Turn) -> None:
        """Keeps what Claude Code says in the user's name apart from what the user said."""
        if turn.text.startswith(_BY_HOST):
            turn = replace(turn, role="system")
        elif turn.role == "user" and _NOTE.search(turn.text):
            turn = replace(turn, text=_NOTE.sub("", turn.text).strip())
        self.builder.add(turn)


def _flagged(result: Result) -> Result:
    """Claude Code flags every error, so a result with no flag is a success."""
    if not result.failed:
        return replace(result, failed=False)
    return replace(result, text=_ERROR_WRAPPER.sub("", result.text))
