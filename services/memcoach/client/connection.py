"""A NATS connection that keeps trying for as long as it is open, and keeps its subscriptions."""

import asyncio
import logging
import re
import secrets
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import anyio
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import StreamConfig
from nats.js.errors import APIError

from memcoach.client import credentials
from memcoach.errors import ConfigError, ConnectError
from memcoach.settings import Settings
from memcoach.telemetry import tracing

log = logging.getLogger(__name__)

Handler = Callable[[Msg], Awaitable[None]]
# All that an outage can make nats-py raise.
BUS_ERRORS = (nats.errors.Error, OSError)
_NAME_IN_USE = 10058

_CONNECT_SECONDS = 2


def public_url(url: str) -> str:
    """The URL without its credentials, for logs and errors."""
    return re.sub(r"(?i)(password=)[^&]*", r"\1…", re.sub(r"(^|//).*@", r"\1", url))


def servers(urls: str) -> list[str]:
    found = [url.strip() for url in urls.split(",")]
    for url in found:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or re.search(r"\s", url):
            raise ConfigError(
                f"{public_url(urls)!r} is not a NATS URL. Write nats://HOST:PORT or tls://HOST:PORT."
            )
    return found


class Connection:
    def __init__(self, settings: Settings, inbox: str) -> None:
        self.url = public_url(settings.nats_url)
        self.client = Client()
        # Called after each connect and reconnect.
        self.on_connect: Callable[[], Awaitable[None]] | None = None
        self._servers = servers(settings.nats_url)
        self._inbox = f"_INBOX.memcoach.{inbox}"
        self._security = _security(settings)
        self._handlers: dict[str, tuple[Handler, str]] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._up, self._tried = asyncio.Event(), asyncio.Event()
        self._errors: list[Exception] = []
        self._task: asyncio.Task[None] | None = None

    @property
    def up(self) -> bool:
        return self._up.is_set() and self.client.is_connected

    async def open(self, *, required: bool) -> None:
        """Returns once connected, or once every server has been tried."""
        self._task = asyncio.create_task(self._keep_connected())
        try:
            with anyio.move_on_after(_CONNECT_SECONDS * len(self._servers) + 0.5):
                await self._tried.wait()
            cause = repr(self._errors[-1]) if self._errors else "no answer"
            if not self.up and any(map(_is_rejection, self._errors)):
                raise ConnectError(f"NATS at {self.url} rejected the credentials or TLS: {cause}")
            if not self.up and required:
                raise ConnectError(f"Cannot reach NATS at {self.url}: {cause}. Is it running?")
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
        self._up.clear()
        # A client that never connected trips over its own missing parts as it closes.
        with anyio.move_on_after(1, shield=True), suppress(Exception):
            await self.client.close()

    def new_inbox(self) -> str:
        return f"{self._inbox}.{secrets.token_hex(8)}"

    async def wait_until_up(self) -> None:
        await self._up.wait()

    async def listen(self, subject: str, handler: Handler, queue: str = "") -> None:
        self._handlers[subject] = handler, queue
        if self._up.is_set() or self.client.is_reconnecting:
            with suppress(*BUS_ERRORS):
                await self._subscribe(subject)

    async def stop_listening(self, subject: str) -> None:
        self._handlers.pop(subject, None)
        if subscription := self._subscriptions.pop(subject, None):
            with suppress(*BUS_ERRORS):
                await subscription.unsubscribe()

    async def publish(self, subject: str, data: bytes, reply: str = "", trace: str = "") -> None:
        """Best effort. Whoever needs the message has a way to ask again."""
        if self.client.is_connected:
            with suppress(*BUS_ERRORS):
                await self.client.publish(subject, data, reply, tracing.headers(trace) or None)

    async def declare(self, stream: StreamConfig) -> None:
        """Creates the stream, or brings it in line. Many may call it at once."""
        jetstream = self.client.jetstream(timeout=3)
        try:
            await jetstream.add_stream(stream)
        except APIError as error:
            if error.err_code != _NAME_IN_USE:
                raise
            await jetstream.update_stream(stream)

    async def _keep_connected(self) -> None:
        """nats-py reconnects by itself, but a protocol error closes a client for good."""
        while True:
            closed = asyncio.Event()

            async def on_closed(closed: asyncio.Event = closed) -> None:
                closed.set()

            try:
                await self.client.connect(
                    self._servers,
                    name="memcoach",
                    error_cb=self._on_error,
                    disconnected_cb=self._on_disconnected,
                    reconnected_cb=self._on_connected,
                    closed_cb=on_closed,
                    connect_timeout=_CONNECT_SECONDS,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=0.5,  # type: ignore[arg-type]
                    ping_interval=3,
                    flush_timeout=2,
                    inbox_prefix=self._inbox,
                    **self._security,
                )
                await self._on_connected()
                await closed.wait()
            except Exception as error:
                await self._on_error(error)
            self._up.clear()
            await anyio.sleep(0.5)
            self.client, self._subscriptions = Client(), {}

    async def _subscribe(self, subject: str) -> None:
        handler, queue = self._handlers[subject]
        self._subscriptions[subject] = await self.client.subscribe(subject, queue, handler)

    async def _on_connected(self) -> None:
        while missing := next((s for s in self._handlers if s not in self._subscriptions), None):
            await self._subscribe(missing)
        if self._errors:
            log.info("Connected to NATS at %s.", self.url)
        self._errors.clear()
        self._up.set()
        self._tried.set()
        if self.on_connect:
            await self.on_connect()

    async def _on_disconnected(self) -> None:
        self._up.clear()

    async def _on_error(self, error: Exception) -> None:
        if not any(type(error) is type(earlier) for earlier in self._errors) or self.up:
            log.warning("NATS at %s: %r. Trying on.", self.url, error)
        self._errors = [*self._errors[-20:], error]
        if len(self._errors) >= len(self._servers):
            self._tried.set()


def _is_rejection(error: Exception) -> bool:
    return isinstance(error, ssl.SSLError) or bool(re.search("(?i)authoriz|authentic", str(error)))


def _security(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if settings.nats_credentials:
        options |= credentials.connect_options(settings.nats_credentials)
    if settings.nats_ca or settings.nats_cert:
        try:
            options["tls"] = ssl.create_default_context(cafile=settings.nats_ca)
            if settings.nats_cert:
                options["tls"].load_cert_chain(settings.nats_cert, settings.nats_key)
        except OSError as error:
            raise ConfigError(f"Cannot load nats_ca, nats_cert or nats_key: {error}.") from None
    return options
