"""One proxy process."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

import anyio
import prometheus_client
from aiohttp import web
from aiohttp.http import HttpProcessingError

from memcoach.client.coach import Coach
from memcoach.client.link import Link
from memcoach.client.remote import Remote
from memcoach.engine.embedded import Embedded
from memcoach.server.gateway.access import Access
from memcoach.server.hosting import http
from memcoach.server.hosting.jobs import Jobs
from memcoach.server.hosting.reload import Apply, Reloader
from memcoach.server.proxy.app import Proxy
from memcoach.server.proxy.conversations import Conversations
from memcoach.server.proxy.upstreams import Upstreams
from memcoach.settings import Settings, Source
from memcoach.telemetry import metrics
from memcoach.wire.subjects import DEFAULT_TENANT, Address

log = logging.getLogger(__name__)
# What aiohttp logs of a malformed request quotes it, and so may quote a key.
log.addFilter(lambda r: not (r.exc_info and isinstance(r.exc_info[1], HttpProcessingError)))

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class _Front:
    """Answers the probes, and counts the requests under way."""

    def __init__(self, handle: Handler) -> None:
        self._handle, self._under_way = handle, 0
        self._draining, self._drained = False, asyncio.Event()

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path == "/metrics":
            kind = {"Content-Type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4}
            return web.Response(body=prometheus_client.generate_latest(), headers=kind)
        if request.path == "/readyz" and self._draining:
            return web.Response(text="draining\n", status=503)
        # It is ready with the coach down too, as requests still go through.
        if request.path in ("/healthz", "/readyz"):
            return web.Response(text="ok\n")
        self._count(1)
        try:
            response = await self._handle(request)
        finally:
            self._count(-1)
        if self._draining:
            response.force_close()
        return response

    async def drain(self, seconds: float) -> None:
        self._draining = True
        self._count(0)
        with anyio.move_on_after(seconds):
            await self._drained.wait()

    def _count(self, change: int) -> None:
        self._under_way += change
        metrics.proxy_open.set(self._under_way)
        if self._draining and not self._under_way:
            self._drained.set()


async def serve(
    source: Source, settings: Settings, host: str, port: int, *, embedded: bool = False
) -> None:
    """Runs until SIGTERM or Ctrl-C, then lets the streams under way end."""
    http.allow_many_connections()
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with anyio.create_task_group() as tasks:
            async with running(settings, host, port, embedded=embedded) as use:
                tasks.start_soon(Reloader(source, settings).run, use)
                await anext(signals)
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def running(
    settings: Settings, host: str, port: int, *, embedded: bool
) -> AsyncIterator[Apply]:
    """Serves within the block, and gives the function that takes new settings."""
    access = Access(settings)
    access.check_host(host)

    def coach(address: Address) -> Coach:
        own = proxy.settings.of(address.tenant_name)
        return Coach(
            link, address.tenant, own.masker, may_be_muted=bool(own.shadow or own.experiment)
        )

    async def use(new: Settings) -> None:
        if isinstance(link, Embedded):
            new.check_policies()
        proxy.use(new)
        if isinstance(link, Embedded):
            link._reviewer.use(new)

    async with AsyncExitStack() as stack:
        upstreams = Upstreams(settings)
        stack.push_async_callback(upstreams.aclose)
        link = await _open_link(settings, embedded)
        stack.push_async_callback(link.aclose)
        conversations = Conversations(coach)
        stack.push_async_callback(conversations.aclose)
        proxy = Proxy(settings, access, upstreams, conversations)
        front = _Front(proxy.handle)
        server = web.Server(
            front,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=log,
            max_field_size=2**16,
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        site = web.SockSite(runner, http.listen(host, port), backlog=2048)
        await site.start()
        dropping = asyncio.create_task(Jobs().repeat("conversations", conversations.drop_old))
        stack.callback(dropping.cancel)
        yield use
        await site.stop()
        await front.drain(proxy.settings.drain)


async def _open_link(settings: Settings, embedded: bool) -> Link:
    """One link serves all tenants."""
    if embedded:
        return Embedded(settings, None, None)
    link = Remote(settings, DEFAULT_TENANT)
    await link.open(required=False)
    return link
