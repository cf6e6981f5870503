"""Serves HTTP beside other work, always with `/healthz`, `/readyz` and `/metrics`."""

import resource
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import anyio
import prometheus_client
import structlog
import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from memcoach.errors import ConfigError

log = structlog.get_logger(__name__)

# Longer than the minute for which proxies keep an idle connection. Were we to close it first, a
# request sent at that moment would get a 502.
_IDLE_SECONDS = 75


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to the service, as the routes must go on answering while it drains."""
        yield


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None
    log.info("listening", host=host, port=listener.getsockname()[1])
    return listener


def allow_many_connections() -> None:
    """The usual limit of 1,024 open files is 500 streams through a proxy."""
    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS may refuse what it gives as the most.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(now, min(most, 2**16)), most))


def health_routes(why_not_ready: Callable[[], str | None]) -> list[Route]:
    async def healthz(_: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readyz(_: Request) -> Response:
        reason = why_not_ready()
        return PlainTextResponse(f"{reason or 'ok'}\n", 503 if reason else 200)

    async def metrics(_: Request) -> Response:
        text = prometheus_client.generate_latest()
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)

    return [Route(f"/{view.__name__}", view) for view in (healthz, readyz, metrics)]


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket, grace: int) -> AsyncIterator[None]:
    """On leaving, requests under way get `grace` seconds to end."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=grace,
    )
    server = _Server(config)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(server.serve, [listener])
        try:
            yield
        finally:
            server.should_exit = True
