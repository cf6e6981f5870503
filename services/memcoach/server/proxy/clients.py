"""What Claude Code and the Codex CLI already say of their sessions, subagents and side calls."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from memcoach.integrations._conversation.apis import opened
from memcoach.server.proxy.bodies import Body
from memcoach.trajectories.run import joined
from memcoach.trajectories.steps import parse_arguments
from memcoach.wire.messages import Start

# Claude Code asks these on the side, with the agent's own history and tools. It names the kind of
# a request only under CLAUDE_CODE_GATEWAY_HINT_HEADERS=1.
_ASIDES = (
    "CRITICAL: Respond with TEXT ONLY",
    "<system-reminder>This is a side question",
    "This is a side question from the user",
    "The user stepped away and is coming back",
    "You are now acting as the memory extraction",
    "[SUGGESTION MODE",
)
# What each puts before the user's first words, in the user's name.
_NOTES = re.compile(
    r"(?:<(system-reminder|environment_context)>.*?</\1>\s*|# AGENTS\.md .*?</INSTRUCTIONS>\s*)++",
    re.S,
)


class Client(NamedTuple):
    """`subagent` is empty for the main agent, and `parent` for a subagent of the main agent."""

    session: str
    subagent: str = ""
    parent: str = ""
    is_side_call: bool = False


def known_client(headers: Mapping[str, str], body: Body | None) -> Client | None:
    return _claude_code(headers, body) or _codex(headers)


def with_notes_as_instructions(start: Start) -> Start:
    notes = _NOTES.match(start.task)
    if not (notes and (task := start.task[notes.end() :])):
        return start
    return replace(start, task=task, instructions=joined(start.instructions, notes[0].strip()))


def _claude_code(headers: Mapping[str, str], body: Body | None) -> Client | None:
    session = headers.get("x-claude-code-session-id") or (body and _session_in_metadata(body))
    if not session:
        return None
    kind = headers.get("x-claude-code-request-class")
    return Client(
        session,
        headers.get("x-claude-code-agent-id", ""),
        headers.get("x-claude-code-parent-agent-id", ""),
        kind in ("compaction", "auxiliary") or bool(body and _is_an_aside(body)),
    )


def _session_in_metadata(body: Body) -> str:
    """It is there too, for when a gateway in front of us drops the header."""
    match body.options.get("metadata"):
        case {"user_id": str(user)}:
            match parse_arguments(user):
                case {"session_id": str(session)}:
                    return session
            return user.partition("_session_")[2] if "_account_" in user else ""
    return ""


def _is_an_aside(body: Body) -> bool:
    message: Any
    # The client may put a system message after the user's.
    for message in map(opened, reversed(body.messages[-2:])):
        match message:
            case {"role": "user", "content": str(text) | [*_, {"text": str(text)}]}:
                return text.lstrip().startswith(_ASIDES)
    return False


def _codex(headers: Mapping[str, str]) -> Client | None:
    if not (session := headers.get("session-id") or headers.get("session_id")):
        return None
    thread, parent = headers.get("thread-id", ""), headers.get("x-codex-parent-thread-id", "")
    turn = parse_arguments(headers.get("x-codex-turn-metadata"))
    kind = turn.get("request_kind") if isinstance(turn, dict) else None
    return Client(
        session,
        "" if thread == session else thread,
        "" if parent == session else parent,
        kind not in (None, "turn"),
    )
