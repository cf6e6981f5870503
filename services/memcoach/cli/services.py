"""`memcoach worker` and `memcoach gateway`."""

import signal
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Annotated

from typer import Option

from memcoach.cli import options
from memcoach.settings import Settings, Source

Host = Annotated[str, Option(help="The address to listen on.")]
Serve = Callable[[Source, Settings, str, int], Coroutine[None, None, None]]


def worker(
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    model: options.Model = None,
    policy: options.Policy = None,
    config: options.Config = None,
    host: Host = "127.0.0.1",
    port: Annotated[
        int,
        Option(min=0, max=65535, help="For /healthz, /readyz and /metrics. 0 takes a free one."),
    ] = 0,
) -> None:
    """Run a worker. SIGTERM or Ctrl-C finishes the reviews under way, then stops.

    It reloads its settings when their files change, and on SIGHUP.
    """
    source, settings = load_source(
        config, nats_url=nats_url, redis_url=redis_url, model=model, policy=policy
    )
    with options.server_extra("worker"):
        from memcoach.server.worker.service import serve
    run_service("worker", serve, source, settings, host, port)


def gateway(
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8080,
) -> None:
    """Run the HTTP API and the inspector. Without MEMCOACH_TOKENS it serves loopback only."""
    source, settings = load_source(config, nats_url=nats_url, redis_url=redis_url)
    with options.server_extra("gateway"):
        from memcoach.server.gateway.service import serve
    run_service("gateway", serve, source, settings, host, port)


def load_source(config: Path | None, **flags: object) -> tuple[Source, Settings]:
    if sys.platform != "win32":
        # Until the service listens for it, a request to reload must not end the process.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    source = Source(config, **flags)
    return source, source.load()


def run_service(
    name: str, serve: Serve, source: Source, settings: Settings, host: str, port: int
) -> None:
    with options.server_extra(name):
        import uvloop

        from memcoach.telemetry.service import configure
    configure(f"memcoach-{name}", settings.log_level)
    uvloop.run(serve(source, settings, host, port))
