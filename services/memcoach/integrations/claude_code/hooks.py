"""What the coach does at each of Claude Code's events, for the command and the Agent SDK alike.

A step is one batch of tool calls. The only decision ever given is `deny`: an `allow` would skip the
user's permission prompt. Context given at a stop forces another model call, so the only thing said
there is a vet's objection to a claim that the task is done.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar
from zlib import crc32

from memcoach.errors import ConfigError
from memcoach.integrations.claude_code import transcript
from memcoach.integrations.claude_code.unsent import Store, Unsent, masked
from memcoach.wire.labels import wrap_objection, wrap_reminder, wrap_warning

T = TypeVar("T")
Json = dict[str, Any]

# Seconds to wait for a verdict: enough for the rules. A model's reminder comes a step later.
WAIT = 0.25
_LONGEST_WAIT = 60
# The wait after a compaction is longer: the agent needs its requirements back before it goes on,
# and a compaction is slow anyway.
_COMPACTION_WAIT = 5.0
# After a time-out, the hook skips the coach for the rest of this period and all of the next.
_BACKOFF_SECONDS = 15
# Claude Code replaces longer context with a preview. It counts in UTF-16 units, as JavaScript does.
_CONTEXT_UNITS = 10_000
_REFUSED, _REFUSED_END = "<tool_use_error>", "</tool_use_error>"


class Agent(NamedTuple):
    """`subagent` is empty for the main agent."""

    session: str
    subagent: str = ""


class NotStarted(Exception):
    """The coach has no session for this agent."""


class _Postponed(ConnectionError):
    """The coach is being left alone after a time-out, or has older steps to get first."""


class NotUnderstood(Exception):
    """A payload that cannot be read. The message names its kind, never its content."""


class Coach(Protocol):
    """The gateway, or a session open in this process. A step has the fields of `Session.step`.

    An `OSError` means that the request may work later, and a `ValueError` that it never will.
    """

    def start(self, agent: Agent, task: str, instructions: str) -> None: ...
    def step(self, agent: Agent, step: Json) -> None: ...
    def check(self, agent: Agent, tool: str, arguments: object) -> str | None: ...
    def vet(self, agent: Agent, text: str, calls: list[Json], wait: float) -> str | None: ...
    def reminder(self, agent: Agent, wait: float) -> str | None: ...


class Notes(Protocol):
    """What one event leaves for later ones."""

    def add(self, note: str, /) -> None: ...
    def __contains__(self, note: str, /) -> bool: ...


def events(*, hold: bool) -> dict[str, str | None]:
    """The events to listen to, each with its matcher."""
    wanted = (event for event in _HANDLERS if hold or event != "PreToolUse")
    return {event: "compact" if event == "SessionStart" else None for event in wanted}


def time_limit(wait: float, vet: float | None = None) -> int:
    """When the host should give up on a hook. Ours give up sooner."""
    if not 0 <= wait <= _LONGEST_WAIT:
        raise ConfigError(f"The wait must be 0 to {_LONGEST_WAIT} seconds.")
    if not 0 <= (vet or 0) <= _LONGEST_WAIT:
        raise ConfigError(f"The wait for a vet must be 0 to {_LONGEST_WAIT} seconds.")
    return round(max(wait, vet or 0, _COMPACTION_WAIT)) + 10


def field(payload: object, name: str, kind: type[T]) -> T:
    if isinstance(payload, dict) and isinstance(value := payload.get(name), kind):
        return value
    raise NotUnderstood(f"payload with no {kind.__name__} `{name}`")


class Event:
    """One call of a hook.

    `instructions` is asked for only if a session has to be started. `unread` is told of a part that
    was not understood, where the rest can still be used.
    """

    def __init__(
        self,
        payload: Json,
        coach: Coach,
        notes: Notes,
        unsent: Store,
        *,
        wait: float,
        vet: float | None = None,
        instructions: Callable[[], str],
        unread: Callable[[str], None],
    ) -> None:
        self._payload, self._coach, self._notes = payload, coach, notes
        self._wait, self._vet = wait, vet
        self._instructions, self._unread = instructions, unread
        self._name = self._text("hook_event_name")
        self._agent = Agent(self._text("session_id"), self._optional("agent_id"))
        self._unsent = Unsent(unsent, self._agent.session)

    def answer(self) -> Json:
        if self._name not in _HANDLERS:
            raise NotUnderstood(f"event {self._name[:50]}")
        try:
            output = _HANDLERS[self._name](self)
        except _Postponed:
            return {}
        except TimeoutError:
            self._notes.add(f"slow {int(time.time() / _BACKOFF_SECONDS)}")
            raise
        return {"hookSpecificOutput": {"hookEventName": self._name, **output}} if output else {}

    def _on_prompt(self) -> Json | None:
        prompt = self._text("prompt")
        # News of a background task comes as a prompt, but has none of the user's authority.
        speaker = "observation" if prompt.startswith("<task-notification>") else "user"
        self._report({speaker: prompt, "key": self._key(prompt)})
        return self._reminder(self._wait)

    def _before_call(self) -> Json | None:
        """Claude Code may run a call before its reply has ended, so each is vetted by itself."""
        tool, arguments = self._text("tool_name"), self._payload.get("tool_input")
        if self._vet:
            warning = self._vetted("", [{"tool": tool, "arguments": arguments}], self._vet)
        else:
            warning = self._ask(lambda: self._coach.check(self._agent, tool, arguments))
        if warning:
            return {
                "permissionDecision": "deny",
                "permissionDecisionReason": _within_cap(wrap_warning, warning),
            }
        return None

    def _after_call(self) -> None:
        """Notes how a call ended, as the batch's event does not say which failed or never ran."""
        outcome = "succeeded" if self._name == "PostToolUse" else "failed"
        outcome = "interrupted" if self._payload.get("is_interrupt") else outcome
        self._notes.add(f"{outcome} {self._text('tool_use_id')}")

    def _after_batch(self) -> Json | None:
        calls = [self._call(call) for call in field(self._payload, "tool_calls", list)]
        if not calls:
            return None
        first = calls[0]["id"]
        words = self._read(self._agent, lambda path: transcript.words_with(path, first))
        self._report({"agent": words, "calls": calls, "key": first})
        return self._reminder(self._wait)

    def _after_compaction(self) -> Json | None:
        if self._text("source") != "compact":
            return None
        self._report({"compacted": True})
        return self._reminder(max(self._wait, _COMPACTION_WAIT))

    def _on_stop(self) -> Json | None:
        # Claude Code's own side calls, such as the one that writes a summary, have no type.
        side_call = self._agent.subagent and not self._optional("agent_type")
        if side_call or not (words := self._optional("last_assistant_message")):
            return None
        # An agent that a hook has kept going once is not stopped again.
        may_object = not self._payload.get("stop_hook_active")
        try:
            objection = self._vet and self._vetted(words, [], self._vet if may_object else 0)
        finally:
            self._report({"agent": words, "key": self._key(words)})
        return (
            {"additionalContext": _within_cap(wrap_objection, objection)}
            if objection and may_object
            else None
        )

    def _vetted(self, text: str, calls: list[Json], wait: float) -> str | None:
        return self._ask(lambda: self._coach.vet(self._agent, text, calls, wait))

    def _call(self, made: Json) -> Json:
        id, result = field(made, "tool_use_id", str), transcript.text_of(made.get("tool_response"))
        tool = field(made, "tool_name", str)
        call: Json = {"id": id, "tool": tool, "arguments": made.get("tool_input"), "result": result}
        for outcome, failed in (("succeeded", False), ("failed", True), ("interrupted", None)):
            if f"{outcome} {id}" in self._notes:
                return call | {"failed": failed}
        if result.startswith(_REFUSED):
            reason = result.removeprefix(_REFUSED).removesuffix(_REFUSED_END)
            return call | {"result": reason, "failed": True}
        # A call with no note never ran: we held it, or permission was denied. But if notes cannot
        # be written, a missing one proves nothing.
        return call | {"held": self._can_write_notes()}

    def _can_write_notes(self) -> bool:
        try:
            self._notes.add("batch")
        except OSError:
            return False
        return True

    def _report(self, step: Json) -> None:
        try:
            self._catch_up()
            self._send(self._agent.subagent, step)
        except OSError:
            self._unsent.add(self._agent.subagent, step)
            raise

    def _ask(self, ask: Callable[[], T]) -> T:
        self._catch_up()
        return self._with_session(self._agent, ask)

    def _catch_up(self) -> None:
        period = int(time.time() / _BACKOFF_SECONDS)
        backing_off = any(f"slow {p}" in self._notes for p in (period - 1, period))
        if backing_off or not self._unsent.resend(self._send):
            raise _Postponed

    def _send(self, subagent: str, step: Json) -> None:
        agent = Agent(self._agent.session, subagent)
        if not (prompt := step.get("user") or step.get("observation")):
            return self._with_session(agent, lambda: self._coach.step(agent, step))
        try:
            self._coach.step(agent, step)
        except NotStarted:
            task = transcript.first_prompt(self._transcript(agent)) or prompt
            self._coach.start(agent, task, self._instructions())
            # A prompt that waited out an outage was masked.
            if task != prompt and masked({"user": task})["user"] != prompt:
                self._coach.step(agent, step)

    def _reminder(self, wait: float) -> Json | None:
        text = self._coach.reminder(self._agent, wait)
        return {"additionalContext": _within_cap(wrap_reminder, text)} if text else None

    def _with_session(self, agent: Agent, ask: Callable[[], T]) -> T:
        """Calls `ask`, and starts the session first if the coach has none: at a subagent's first
        event, or when the coach missed the start."""
        try:
            return ask()
        except NotStarted:
            main = Agent(agent.session)
            self._coach.start(main, self._read(main, transcript.first_prompt), self._instructions())
            if agent.subagent:
                self._coach.start(agent, self._read(agent, transcript.first_prompt), "")
            return ask()

    def _read(self, agent: Agent, find: Callable[[Path], str | None]) -> str:
        path = self._transcript(agent)
        absent = f"no transcript {agent}"
        if absent in self._notes and not path.exists():
            return ""
        found = transcript.once_written(lambda: find(path))
        if found is None and path.exists():
            self._unread("transcript without the prompt or reply that an event is about")
        elif found is None:
            self._notes.add(absent)
        return found or ""

    def _transcript(self, agent: Agent) -> Path:
        main = Path(self._optional("transcript_path") or "no-transcript")
        sub = main.with_suffix("") / "subagents" / f"agent-{agent.subagent}.jsonl"
        return sub if agent.subagent else main

    def _key(self, text: str) -> str | None:
        """A step's idempotency key. With the hook in two settings files, each event comes twice."""
        turn = self._optional("prompt_id")
        return f"{self._name} {turn} {crc32(ascii(text).encode())}" if turn else None

    def _text(self, name: str) -> str:
        return field(self._payload, name, str)

    def _optional(self, name: str) -> str:
        return "" if self._payload.get(name) is None else self._text(name)


def _within_cap(wrap: Callable[[str], str], text: str) -> str:
    """Cuts the middle out of a text that would not fit once wrapped."""
    wrapped, limit = wrap(text), min(len(text), _CONTEXT_UNITS)
    while len(wrapped.encode("utf-16-le", "surrogatepass")) > 2 * _CONTEXT_UNITS:
        # Imported here, as it is slow to load and seldom needed.
        from memcoach.wire.text import clip

        limit = limit * 9 // 10
        wrapped = wrap(clip(text, limit))
    return wrapped


_HANDLERS: dict[str, Callable[[Event], Json | None]] = {
    "UserPromptSubmit": Event._on_prompt,
    "PreToolUse": Event._before_call,
    "PostToolUse": Event._after_call,
    "PostToolUseFailure": Event._after_call,
    "PostToolBatch": Event._after_batch,
    "SessionStart": Event._after_compaction,
    "Stop": Event._on_stop,
    "SubagentStop": Event._on_stop,
}
