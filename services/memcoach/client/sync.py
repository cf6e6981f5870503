"""The SDK without `await`. An event loop in a background thread does the I/O."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from functools import partial
from typing import TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from memcoach.client.coach import Coach, connect
from memcoach.client.session import VET_SECONDS, Session, make_start, make_step
from memcoach.client.values import Call, CallWarning, ToolLike, proposed_calls
from memcoach.engine.models.base import Model
from memcoach.wire.messages import Recap, Reminder, Verdict
from memcoach.wire.subjects import DEFAULT_TENANT

T = TypeVar("T")

# Long enough for the agent's thread to go on to its model call, and so let go of the interpreter.
_PUMP_AFTER = 0.002


class SyncSession:
    """As `Session`, and safe to use from several threads."""

    def __init__(
        self, session: Session, portal: BlockingPortal, soon: Callable[[Callable[[], None]], None]
    ) -> None:
        self._session, self._handle, self._portal = session, session._handle, portal
        self._soon = soon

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
        if wait:
            return self._portal.call(self._session.reminder, wait)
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

    @contextmanager
    def child(
        self,
        id: str,
        task: object = None,
        *,
        instructions: object = None,
        tools: Iterable[ToolLike] = (),
    ) -> Iterator["SyncSession"]:
        opening = self._session.child(id, task, instructions=instructions, tools=tools)
        with _entered(self._portal, opening) as child:
            yield SyncSession(child, self._portal, self._soon)

    def finish(self, score: float | None = None, *, wait: float | None = None) -> Recap:
        return self._portal.call(partial(self._session.finish, score, wait=wait))


class SyncCoach:
    """As `Coach`, and safe to use from several threads."""

    def __init__(self, coach: Coach, portal: BlockingPortal) -> None:
        self._coach, self._portal = coach, portal
        self._loop = portal.call(asyncio.get_running_loop)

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
    ) -> Iterator[SyncSession]:
        opening = self._coach._open(
            id, make_start(task, instructions, tools, policy), self._schedule
        )
        with _entered(self._portal, opening) as session:
            yield SyncSession(
                session, self._portal, partial(self._schedule, self._loop.call_later, _PUMP_AFTER)
            )

    def _schedule(self, function: Callable[..., object], *arguments: object) -> None:
        # A thread of the agent may still be stepping as the coach is closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(function, *arguments)


@contextmanager
def connect_sync(
    url: str | None = None,
    *,
    tenant: str = DEFAULT_TENANT,
    required: bool = False,
    model: str | Model | None = None,
    secret_patterns: Iterable[str] = (),
) -> Iterator[SyncCoach]:
    """As `connect`, without `await`."""
    connecting = connect(
        url, tenant=tenant, required=required, model=model, secret_patterns=secret_patterns
    )
    with start_blocking_portal() as portal, _entered(portal, connecting) as coach:
        yield SyncCoach(coach, portal)


@contextmanager
def _entered(portal: BlockingPortal, manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
    """The agent's own exception, Ctrl-C above all, must not be thrown into the loop's thread."""
    wrapped = portal.wrap_async_context_manager(manager)
    value = wrapped.__enter__()
    try:
        yield value
    finally:
        wrapped.__exit__(None, None, None)
