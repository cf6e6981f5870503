"""The SDK without `await`. An event loop in a background thread does the I/O."""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import BlockingPortal

from memcoach.client.background import Background, LoopThread
from memcoach.client.coach import Coach, start_coach
from memcoach.client.lookups import LOOKUP_SECONDS, Brief, Passages
from memcoach.client.outgoing import make_start, make_step
from memcoach.client.session import VET_SECONDS, Session
from memcoach.client.values import (
    Call,
    CallWarning,
    ToolLike,
    checked_mark,
    proposed_calls,
    seconds,
)
from memcoach.engine.models.base import Model
from memcoach.wire.lookups import BRIEF_CHARS, RECALL_PASSAGES
from memcoach.wire.messages import Mark, Recap, Reminder, Verdict
from memcoach.wire.subjects import DEFAULT_TENANT

# Long enough for the agent's thread to go on to its model call, and so let go of the interpreter.
_PUMP_AFTER = 0.002


class SyncSession:
    """As `Session`, and safe to use from several threads."""

    def __init__(self, session: Session, background: Background) -> None:
        self._session, self._handle, self._portal = session, session._handle, background

    @property
    def id(self) -> str:
        return self._session.id

    @property
    def verdict(self) -> Verdict | None:
        return self._session.verdict

    def step(
        self,
        *,
        agent: object = None,
        calls: Iterable[Call] = (),
        observation: object = None,
        user: object = None,
        failed: bool = False,
        compacted: bool = False,
        review: bool = False,
        key: str | None = None,
    ) -> None:
        self._handle.step(
            make_step(agent, calls, observation, user, failed, compacted, review, key)
        )
        self._soon(self._handle.pump)

    def reminder(self, wait: float | None = 0) -> Reminder | None:
        if most := seconds(wait):
            return self._portal.call(self._session.reminder, most)
        return self._handle.take_reminder()

    def check(self, tool: str, arguments: object = None) -> CallWarning | None:
        return self._handle.check(tool, arguments)

    def vet(
        self, tool: str, arguments: object = None, *, wait: float | None = VET_SECONDS
    ) -> CallWarning | None:
        return next(iter(self.vet_reply(None, [Call(tool, arguments)], wait=wait)), None)

    def vet_reply(
        self, text: object = None, calls: Iterable[Call] = (), *, wait: float | None = VET_SECONDS
    ) -> list[CallWarning]:
        proposal = self._handle.propose(text, proposed_calls(text, calls))
        if proposal.vet is None:
            return proposal.warnings
        return self._portal.call(self._session._vet, proposal, wait)

    def mark(self, reminder: Reminder | str, mark: Mark) -> None:
        self._handle.mark(*checked_mark(reminder, mark))
        self._soon(self._handle.pump)

    def recall(
        self, query: object, *, limit: int = RECALL_PASSAGES, wait: float | None = LOOKUP_SECONDS
    ) -> Passages:
        return self._portal.call(partial(self._session.recall, query, limit=limit, wait=wait))

    def brief(self, *, max_chars: int = BRIEF_CHARS, wait: float | None = LOOKUP_SECONDS) -> Brief:
        return self._portal.call(partial(self._session.brief, max_chars=max_chars, wait=wait))

    @contextmanager
    def child(
        self,
        id: str,
        task: object = None,
        *,
        instructions: object = None,
        tools: Iterable[ToolLike] = (),
        scope: str | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> Iterator["SyncSession"]:
        start = make_start(task, instructions, tools, None, scope, labels)
        yield from _block(self._portal.call(self._session._open_child, id, start), self._portal)

    def finish(self, score: float | None = None, *, wait: float | None = None) -> Recap:
        return self._portal.call(partial(self._session.finish, score, wait=wait))

    def _soon(self, pump: Callable[[], None]) -> None:
        if self._session._channel.inherited:
            # No block ends in the child to flush this session, and a pool kills its children.
            self._portal.settle(self._session._channel.send_now, starts_loop=True)
        else:
            self._portal.soon(pump, delay=_PUMP_AFTER)


class SyncCoach:
    """As `Coach`, and safe to use from several threads."""

    def __init__(self, coach: Coach, runner: LoopThread | BlockingPortal) -> None:
        self._coach = coach
        if isinstance(runner, LoopThread):
            self._background = Background(coach, runner.loop, runner)
        else:
            self._background = Background(coach, runner.call(asyncio.get_running_loop))

    @property
    def dropped(self) -> int:
        return self._coach.dropped

    @contextmanager
    def session(
        self,
        id: str,
        task: object = None,
        *,
        instructions: object = None,
        tools: Iterable[ToolLike] = (),
        policy: str | None = None,
        scope: str | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> Iterator[SyncSession]:
        start = make_start(task, instructions, tools, policy, scope, labels)
        background = self._background
        session = background.call(self._coach._open_session, id, start, background.soon)
        yield from _block(session, background)


@contextmanager
def connect_sync(
    url: str | None = None,
    *,
    tenant: str = DEFAULT_TENANT,
    required: bool = False,
    model: str | Model | None = None,
    secret_patterns: Iterable[str] = (),
    lessons_file: str | os.PathLike[str] | None = None,
) -> Iterator[SyncCoach]:
    """As `connect`, without `await`."""
    thread = LoopThread()
    try:
        coach = SyncCoach(
            thread.run(start_coach(url, tenant, required, model, secret_patterns, lessons_file)),
            thread,
        )
    except BaseException:
        thread.stop()
        raise
    try:
        yield coach
    finally:
        coach._background.close()


def _block(session: Session, background: Background) -> Iterator[SyncSession]:
    try:
        yield SyncSession(session, background)
    finally:
        background.settle(session._close)
