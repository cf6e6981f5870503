"""`connect`, and the coach that it gives."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from weakref import WeakSet

import anyio
from msgspec.structs import replace

from memcoach.client import forks
from memcoach.client.handle import Handle
from memcoach.client.link import FLUSH_SECONDS, ClosedLink, Link
from memcoach.client.outgoing import make_start
from memcoach.client.session import Session
from memcoach.client.values import ToolLike
from memcoach.engine.embedded import Embedded, Observer
from memcoach.engine.models.base import Model
from memcoach.errors import ConfigError
from memcoach.settings import Settings, load_for_tenant
from memcoach.wire.messages import Sent, Start
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import DEFAULT_TENANT, Address, session_token, tenant_token

log = logging.getLogger(__name__)

_FORKED = "an async coach does not follow a fork. Connect in the child, or use connect_sync"


class Coach:
    """Made by `connect`. One serves any number of sessions."""

    def __init__(
        self, link: Link, tenant: str, masker: Masker, *, may_be_muted: bool = False
    ) -> None:
        self._link, self._tenant, self._masker = link, tenant, masker
        # Whether some sessions are in shadow or held out. If so, none warns before its verdict.
        self._may_be_muted = may_be_muted
        self._sessions: WeakSet[Session] = WeakSet()
        # In a forked child, until the coach is reopened there.
        self._parents_link: Link | None = None
        forks.call_at("in_child", self, Coach._after_fork)

    @property
    def dropped(self) -> int:
        """How many messages were given up on, as when the outbox filled during an outage."""
        return self._link.dropped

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
    ) -> AbstractAsyncContextManager[Session]:
        """Opens a session, or carries on with one that any process opened before.

        Leaving the block only detaches from it; `finish` ends it. `scope` names the surroundings
        that it shares with other sessions. `labels` are for finding and erasing it.
        """
        return self._open(id, make_start(task, instructions, tools, policy, scope, labels))

    @property
    def _closed(self) -> bool:
        return isinstance(self._link, ClosedLink)

    @asynccontextmanager
    async def _open(self, id: str, start: Start | None) -> AsyncIterator[Session]:
        session = await self._open_session(id, start)
        try:
            yield session
        finally:
            await session._close()

    async def _open_session(
        self, id: str, start: Start | None, schedule: Callable[..., None] | None = None
    ) -> Session:
        """`schedule` carries a call over to the event loop, for handles used from other threads."""
        address = Address(self._tenant, session_token(id))
        self._link.check_policy(start.policy if start else None)
        send: Callable[[Sent, int], None] = partial(self._send, address)
        send = partial(schedule, send) if schedule else send
        handle = Handle(address, self._masker, send, warns=not self._may_be_muted)
        session = Session(
            handle, lambda: self._link, partial(self._open_session, schedule=schedule)
        )
        self._sessions.add(session)
        try:
            await session._open(start)
        except BaseException:
            await session._close()
            raise
        self._may_be_muted |= bool(handle.verdict and handle.verdict.muted)
        return session

    def _send(self, address: Address, message: Sent, size: int) -> None:
        self._link.send(address, message, size)

    async def _flush(self, seconds: float) -> bool:
        """Whether all that the sessions have sent reached the coach in time."""
        sessions = list(self._sessions)
        for session in sessions:
            session._handle.pump()
        # What the sync SDK sends reaches the link a turn later.
        await asyncio.sleep(0)
        with anyio.move_on_after(seconds):
            for session in sessions if seconds else ():
                await self._link.flush(session._handle.address)
            return True
        return False

    async def _flush_for_exit(self) -> None:
        if self._closed:
            return
        for session in list(self._sessions):
            if session._channel.in_block:
                session._handle.close()
        if not await self._flush(FLUSH_SECONDS):
            log.warning("Exiting with messages not sent, as the coach was unreachable.")

    async def _close(self) -> None:
        """Also ends the blocks that are still open, and the waits in them."""
        self._parents_link = None
        if self._closed:
            return
        with anyio.CancelScope(shield=True):
            link = self._link
            try:
                for session in list(self._sessions):
                    session._channel.leave_block()
                await self._flush(0)
            finally:
                self._link = closed = ClosedLink()
                for session in list(self._sessions):
                    session._channel.end_waits()
                await link.aclose()
                closed.dropped += link.dropped

    def _abandon_loop(self) -> None:
        if not self._closed:
            self._link = ClosedLink("the interpreter is exiting", self.dropped)

    def _after_fork(self) -> None:
        if not self._closed:
            forks.keep(self._link)
            self._parents_link, self._link = self._link, ClosedLink(_FORKED)
        for session in list(self._sessions):
            session._channel.become_copy()

    async def _reopen(self) -> None:
        if self._parents_link:
            self._link, self._parents_link = self._parents_link.for_child(), None


@asynccontextmanager
async def connect(
    url: str | None = None,
    *,
    tenant: str = DEFAULT_TENANT,
    required: bool = False,
    model: str | Model | None = None,
    secret_patterns: Iterable[str] = (),
    lessons_file: str | os.PathLike[str] | None = None,
) -> AsyncIterator[Coach]:
    """Connects to the coach at a NATS URL. With no URL, runs one in this process.

    Raises for a malformed URL or a rejected credential. A server that cannot be reached is logged
    and tried again, unless `required`. `secret_patterns` are regular expressions to mask, beside
    the built-in ones. `model` is for the embedded coach, and so is `lessons_file`, where it keeps
    lessons across restarts.
    """
    coach = await start_coach(url, tenant, required, model, secret_patterns, lessons_file)
    try:
        yield coach
    finally:
        await coach._close()


@asynccontextmanager
async def open_coach(
    settings: Settings,
    tenant: str,
    *,
    remote: bool,
    required: bool = True,
    model: Model | None = None,
    observer: Observer | None = None,
) -> AsyncIterator[Coach]:
    coach = await _start(settings, tenant, remote, required, model, observer)
    try:
        yield coach
    finally:
        await coach._close()


async def start_coach(
    url: str | None,
    tenant: str,
    required: bool,
    model: str | Model | None,
    secret_patterns: Iterable[str],
    lessons_file: str | os.PathLike[str] | None = None,
) -> Coach:
    """As `connect`, for a caller that closes the coach itself."""
    if url is not None and model is not None:
        raise ConfigError(
            "`model` is for an embedded coach. Over NATS, the workers name the model."
        )
    if url is not None and lessons_file is not None:
        raise ConfigError("`lessons_file` is for an embedded coach. Workers keep lessons in Redis.")
    settings = load_for_tenant(
        tenant,
        nats_url=url,
        model=model if isinstance(model, str) else None,
        lessons_file=lessons_file and os.fspath(lessons_file),
    )
    if url is None:
        settings.check_policies(has_model=model is not None)
    own = [secret_patterns] if isinstance(secret_patterns, str) else secret_patterns
    settings = replace(settings, secret_patterns=(*settings.secret_patterns, *own))
    given = None if isinstance(model, str) else model
    return await _start(settings, tenant, url is not None, required, given, None)


async def _start(
    settings: Settings,
    tenant: str,
    remote: bool,
    required: bool,
    model: Model | None,
    observer: Observer | None,
) -> Coach:
    token, settings = tenant_token(tenant), settings.of(tenant)
    link: Link
    if remote:
        # nats-py is slow to import, and the embedded coach has no use for it.
        from memcoach.client.remote import Remote

        link = Remote(settings, token)
        await link.open(required=required)
    else:
        link = Embedded(settings, model, observer)
    may_be_muted = bool(settings.shadow or settings.experiment)
    return Coach(link, token, settings.masker, may_be_muted=may_be_muted)
