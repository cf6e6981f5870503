"""A session open in this process, for the Agent SDK. Hooks call it from worker threads."""

import threading
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, TypeVar

import anyio.from_thread

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.client.values import Call
from memcoach.errors import ConfigError
from memcoach.integrations._conversation.waiting import await_verdict
from memcoach.integrations.claude_code.hooks import Agent, Json, NotStarted
from memcoach.wire.messages import Start

T = TypeVar("T")


class OpenSession:
    def __init__(self, session: Session | SyncSession, instructions: str) -> None:
        if not isinstance(session, Session | SyncSession):
            raise ConfigError(
                f"Expected an open session or a gateway's URL, not {type(session).__name__}."
            )
        self._portal = session._portal if isinstance(session, SyncSession) else None
        self._main = session._session if isinstance(session, SyncSession) else session
        verdict = self._main.verdict
        self._under_way = bool(verdict and max(verdict.ingested or 0, verdict.through) > 0)
        self._children: dict[str, tuple[Session, AsyncExitStack]] = {}
        self._starting = threading.Lock()
        if self._started and instructions:
            self._main._handle.start(Start(instructions=instructions))

    @property
    def _started(self) -> bool:
        """Whether the session has begun, so that a prompt is a user's turn and not the task."""
        return self._under_way or self._main._handle.has_task

    def start(self, agent: Agent, task: str, instructions: str) -> None:
        with self._starting:
            if not (agent.subagent or self._started):
                self._on_loop(partial(self._start_main, task, instructions))
            elif agent.subagent and agent.subagent not in self._children:
                self._on_loop(partial(self._open_child, agent.subagent, task))

    def step(self, agent: Agent, step: Json) -> None:
        fields: Json = step | {"calls": [Call(**call) for call in step.get("calls", ())]}
        self._on_loop(partial(self._session(agent).step, **fields))

    def check(self, agent: Agent, tool: str, arguments: object) -> str | None:
        async def check() -> str | None:
            warning = self._session(agent).check(tool, arguments)
            return warning.text if warning else None

        return self._on_loop(check)

    def vet(self, agent: Agent, text: str, calls: list[Json], wait: float) -> str | None:
        proposed = [Call(**call) for call in calls]
        warnings = self._on_loop(partial(self._session(agent).vet_reply, text, proposed, wait=wait))
        return warnings[0].text if warnings else None

    def reminder(self, agent: Agent, wait: float) -> str | None:
        session = self._session(agent)
        self._on_loop(partial(await_verdict, session, wait))
        reminder = self._on_loop(session.reminder)
        return reminder.text if reminder else None

    def leave(self, subagent: str) -> None:
        """Closes a subagent's session. It is opened again if the subagent gets more to do."""
        if child := self._children.pop(subagent, None):
            self._on_loop(child[1].aclose)

    def _session(self, agent: Agent) -> Session:
        if agent.subagent in self._children:
            return self._children[agent.subagent][0]
        if agent.subagent or not self._started:
            raise NotStarted
        return self._main

    async def _start_main(self, task: str, instructions: str) -> None:
        self._under_way = True
        self._main._handle.start(Start(task=task, instructions=instructions))

    async def _open_child(self, subagent: str, task: str) -> None:
        stack = AsyncExitStack()
        opening = self._main.child(f"{self._main.id}.{subagent}", task)
        self._children[subagent] = await stack.enter_async_context(opening), stack

    def _on_loop(self, function: Callable[[], Coroutine[Any, Any, T]]) -> T:
        return self._portal.call(function) if self._portal else anyio.from_thread.run(function)
