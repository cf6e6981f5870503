"""`connect`, and the coach that it gives."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

import anyio
from msgspec.structs import replace

from memcoach.client.handle import Handle
from memcoach.client.link import Link
from memcoach.client.session import Session, make_start
from memcoach.client.values import ToolLike
from memcoach.engine.embedded import Embedded, Observer
from memcoach.engine.models import open_model
from memcoach.engine.models.base import Model
from memcoach.errors import ConfigError
from memcoach.settings import Settings, load_settings
from memcoach.wire.messages import Sent, Start
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import DEFAULT_TENANT, Address, session_token, tenant_token


class Coach:
    """Made by `connect`. One serves any number of sessions."""

    def __init__(
        self, link: Link, tenant: str, masker: Masker, *, may_be_muted: bool = False
    ) -> None:
        self._link, self._tenant, self._masker = link, tenant, masker
        # Whether some sessions are in shadow or held out. If so, none warns before its verdict.
        self._may_be_muted = may_be_muted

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
    ) -> AbstractAsyncContextManager[Session]:
        """Opens a session, or carries on with one that any process opened before.

        Leaving the block only detaches from it; `finish` ends it.
        """
        return self._open(id, make_start(task, instructions, tools, policy))

    @asynccontextmanager
    async def _open(
        self,
        id: str,
        start: Start | None,
        schedule: Callable[..., None] | None = None,
    ) -> AsyncIterator[Session]:
        """`schedule` carries a call over to the event loop, for handles used from other threads."""
        address = Address(self._tenant, session_token(id))
        self._link.check_policy(start.policy if start else None)
        send: Callable[[Sent, int], None] = partial(self._link.send, address)
        send = partial(schedule, send) if schedule else send
        handle = Handle(address, self._masker, send, warns=not self._may_be_muted)
        session = Session(handle, self._link, partial(self._open, schedule=schedule))
        try:
            await session._open(start)
            self._may_be_muted |= bool(handle.verdict and handle.verdict.muted)
            yield session
        finally:
            await session._close()


@asynccontextmanager
async def connect(
    url: str | None = None,
    *,
    tenant: str = DEFAULT_TENANT,
    required: bool = False,
    model: str | Model | None = None,
    secret_patterns: Iterable[str] = (),
) -> AsyncIterator[Coach]:
    """Connects to the coach at a NATS URL. With no URL, runs one in this process.

    Raises for a malformed URL or a rejected credential. A server that cannot be reached is logged
    and tried again, unless `required`. `model` is for the embedded coach. `secret_patterns` are
    regular expressions to mask, beside the built-in ones.
    """
    if url is not None and model is not None:
        raise ConfigError(
            "`model` is for an embedded coach. Over NATS, the workers name the model."
        )
    settings = load_settings(nats_url=url, model=model if isinstance(model, str) else None)
    if url is None:
        settings.check_policies(has_model=bool(model or settings.model))
    own = [secret_patterns] if isinstance(secret_patterns, str) else secret_patterns
    settings = replace(settings, secret_patterns=(*settings.secret_patterns, *own))
    given = None if isinstance(model, str) else model
    async with open_coach(
        settings, tenant, remote=url is not None, required=required, model=given
    ) as coach:
        yield coach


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
    token, masker = tenant_token(tenant), Masker(settings.secret_patterns)
    link: Link
    if remote:
        # nats-py is slow to import, and the embedded coach has no use for it.
        from memcoach.client.remote import Remote

        link = Remote(settings, token)
        await link.open(required=required)
    else:
        link = Embedded(settings, model or open_model(settings), observer)
    try:
        own = settings.of(tenant)
        yield Coach(link, token, masker, may_be_muted=bool(own.shadow or own.experiment))
    finally:
        with anyio.CancelScope(shield=True):
            await link.aclose()
