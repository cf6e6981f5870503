"""The Claude Agent SDK: Claude Code's hooks, as callbacks in this process."""

import dataclasses
import logging
import os
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.errors import ConfigError, missing_extra
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.waiting import in_own_thread
from memcoach.integrations.claude_code.gateway import TOKEN_VARIABLE, Gateway, labelling
from memcoach.integrations.claude_code.hooks import WAIT, Event, NotUnderstood, events, time_limit
from memcoach.integrations.claude_code.open_session import OpenSession
from memcoach.trajectories.unread import note_unread

try:
    from claude_agent_sdk import ClaudeAgentOptions, HookMatcher
except ImportError as error:
    raise missing_extra("claude-agent-sdk", "memcoach.integrations.claude_agent_sdk") from error

__all__ = ["coached"]

log = logging.getLogger(__name__)
_unread = partial(note_unread, "claude-agent-sdk")
# A note is needed until its batch of calls ends.
_MOST_NOTES = 20_000


def coached(
    options: ClaudeAgentOptions,
    session: Session | SyncSession | str,
    *,
    wait: float = WAIT,
    hold: bool = True,
    vet: float | None = None,
    token: str | None = None,
    scope: str | None = None,
    labels: Mapping[str, object] | None = None,
) -> ClaudeAgentOptions:
    """A copy of `options` with the coach's hooks beside its own.

    `session` is an open session, or a gateway's URL, whose `token` defaults to
    MEMCOACH_GATEWAY_TOKEN. Each step waits up to `wait` seconds for its verdict. With `hold`, a
    call that the coach warns of is held back once. A consequential call, or a claim that the task
    is done, first waits up to `vet` seconds for the coach to read it. `scope` and `labels` are for
    the sessions that a gateway starts.
    """
    check_vet(vet, hold=hold)
    if (scope or labels) and not isinstance(session, str):
        raise ConfigError("An open session has its scope and labels from `coach.session(...)`.")
    instructions = _instructions(options)
    coach = (
        Gateway(session, token or os.environ.get(TOKEN_VARIABLE, ""), labelling(scope, labels))
        if isinstance(session, str)
        else OpenSession(session, instructions)
    )
    event = partial(
        Event,
        coach=coach,
        notes=_Notes(),
        unsent=dict[str, str](),
        wait=wait,
        vet=vet,
        instructions=lambda: instructions,
        unread=_unread,
    )

    def respond(payload: dict[str, Any]) -> dict[str, Any]:
        try:
            answer = event(payload).answer()
            stops = payload["hook_event_name"] == "SubagentStop" and not answer
            if stops and isinstance(coach, OpenSession):
                coach.leave(payload["agent_id"])
            return answer
        except NotUnderstood as error:
            _unread(str(error))
        except Exception as error:  # Whatever it is, the agent goes on uncoached.
            log.warning("The coach missed an event of the Claude Agent SDK: %r", error)
        return {}

    async def callback(payload: Any, _call: object, _context: object) -> Any:
        return await in_own_thread(respond, payload)

    hooks = dict(cast(dict[Any, list[HookMatcher]], options.hooks or {}))
    for name, matcher in events(hold=hold).items():
        hooks[name] = [
            *hooks.get(name, []),
            HookMatcher(matcher, [callback], time_limit(wait, vet)),
        ]
    return dataclasses.replace(options, hooks=hooks)


class _Notes:
    """Keeps only the latest notes, as one set of options may serve any number of conversations."""

    def __init__(self) -> None:
        self._notes: dict[str, None] = {}
        self._lock = threading.Lock()

    def add(self, note: str) -> None:
        with self._lock:
            self._notes[note] = None
            if len(self._notes) > _MOST_NOTES:
                del self._notes[next(iter(self._notes))]

    def __contains__(self, note: str) -> bool:
        return note in self._notes


def _instructions(options: ClaudeAgentOptions) -> str:
    """The user's own part of the system prompt."""
    match options.system_prompt:
        case str(text) | {"append": str(text)} | {"prompt": str(text)}:
            return text
    return ""
