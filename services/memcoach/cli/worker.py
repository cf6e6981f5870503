"""`memcoach worker`."""

from typing import Annotated

from typer import Option

from memcoach.cli import options
from memcoach.settings import load_settings


def worker(
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    model: options.Model = None,
    policy: options.Policy = None,
    config: options.Config = None,
    host: Annotated[str, Option(help="The address for --port.")] = "127.0.0.1",
    port: Annotated[
        int,
        Option(min=0, max=65535, help="For /healthz, /readyz and /metrics. 0 takes a free one."),
    ] = 0,
) -> None:
    """Run a worker. SIGTERM or Ctrl-C finishes the reviews under way, then stops."""
    settings = load_settings(
        config, nats_url=nats_url, redis_url=redis_url, model=model, policy=policy
    )
    with options.server_extra("worker"):
        import uvloop

        from memcoach.telemetry.service import configure
        from memcoach.worker.service import serve
    configure(settings.log_level)
    uvloop.run(serve(settings, host, port))
