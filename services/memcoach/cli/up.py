"""`memcoach up`: a private NATS, a private Redis, workers and the gateway, on loopback."""

import os
import shlex
import signal
import sys
import threading
import urllib.request
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Annotated

from typer import Option

from memcoach.cli import options, proxy
from memcoach.cli.check_settings import check
from memcoach.cli.processes import HOST, Child, choose_port, find_server, greets
from memcoach.cli.terminal import errors, out, plain
from memcoach.core.recap import counted
from memcoach.errors import ConfigError, MemcoachError
from memcoach.settings import Source
from memcoach.settings.tokens import read_grants

_START_SECONDS = 120
_PORT_HELP = "Default: {} if it is free, else any free port. 0 takes any free port."


def up(
    workers: Annotated[int, Option(min=1, max=64, help="How many worker processes.")] = 1,
    data: Annotated[Path, Option(help="Where data and logs are kept.")] = Path(".memcoach"),
    nats_port: Annotated[int | None, Option(min=0, max=65535, help=_PORT_HELP.format(4222))] = None,
    redis_port: Annotated[
        int | None, Option(min=0, max=65535, help=_PORT_HELP.format(6379))
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"The gateway's. {_PORT_HELP.format(8080)}")
    ] = None,
    model: options.Model = None,
    policy: options.Policy = None,
    config: options.Config = None,
    anthropic: proxy.Anthropic = None,
    openai: proxy.OpenAi = None,
    wait: proxy.Wait = None,
    vet: proxy.Vet = None,
    proxy_port: Annotated[
        int | None, Option(min=0, max=65535, help=_PORT_HELP.format(proxy.PORT))
    ] = None,
) -> None:
    """Run NATS, Redis, workers and the gateway on this machine, until Ctrl-C. Data is kept.

    With --anthropic or --openai, it runs the proxy too.
    """
    with options.server_extra("up"):
        import memcoach.server.worker.service  # noqa: F401
        from memcoach.server.proxy.upstreams import base_urls
    flags = {"model": model, "policy": policy, **proxy.as_settings(anthropic, openai, wait, vet)}
    source = Source(config, **flags)
    settings = source.load()
    settings.check_policies()
    upstreams = {}
    if settings.proxy_anthropic or settings.proxy_openai or wait or vet or proxy_port is not None:
        upstreams = base_urls(settings)
    nats_server, redis_server = find_server("nats-server"), find_server("redis-server")

    stop, reload, on_terminal = threading.Event(), threading.Event(), sys.stdout.isatty()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    # SIGHUP asks for a reload, unless it comes from a terminal that has closed.
    signal.signal(
        signal.SIGHUP,
        lambda *_: (stop if on_terminal and not sys.stdout.isatty() else reload).set(),
    )

    with ExitStack() as stack:
        stack.enter_context(_locked(data))
        nats_port = choose_port(nats_port, usual=4222, flag="--nats-port")
        redis_port = choose_port(redis_port, usual=6379, flag="--redis-port")
        port = choose_port(port, usual=8080, flag="--port")
        if upstreams:
            proxy_port = choose_port(proxy_port, usual=proxy.PORT, flag="--proxy-port")
        if len({nats_port, redis_port, port, proxy_port}) < 4:
            raise ConfigError("--nats-port, --redis-port, --port and --proxy-port must differ.")
        urls = {
            "MEMCOACH_NATS_URL": f"nats://{HOST}:{nats_port}",
            "MEMCOACH_REDIS_URL": f"redis://{HOST}:{redis_port}",
        }
        servers = [
            Child(
                "nats-server",
                [
                    nats_server,
                    "--jetstream",
                    "--store_dir",
                    data,
                    "--addr",
                    HOST,
                    "--port",
                    nats_port,
                ],
                data / "nats.log",
                ready=lambda: greets(nats_port, b"", b"INFO"),
            ),
            Child(
                "redis-server",
                [
                    redis_server,
                    "--bind",
                    HOST,
                    "--port",
                    redis_port,
                    "--dir",
                    data,
                    "--appendonly",
                    "yes",
                    "--save",
                    "",
                ],
                data / "redis.log",
                ready=lambda: greets(redis_port, b"PING\r\n", b"+PONG"),
            ),
        ]
        # The private NATS has no TLS and no accounts, whatever the environment says of another.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MEMCOACH_NATS_")}
        inherited |= {f"MEMCOACH_{k.upper()}": str(v) for k, v in flags.items() if v is not None}
        shared = ["--config", config] if config else []
        services = [
            _service(f"worker-{number}", choose_port(0), shared, data, inherited | urls)
            for number in range(1, workers + 1)
        ]
        services.append(_service("gateway", port, shared, data, inherited | urls))
        if proxy_port:
            services.append(_service("proxy", proxy_port, shared, data, inherited | urls))

        for group in (servers, services):
            # Workers stop first, as they need the servers to drain.
            stack.callback(Child.stop_all, group, settings.drain + 5)
            for child in group:
                child.start()
            if not all(child.wait_until_ready(stop, _START_SECONDS) for child in group):
                return

        coach = settings.policy_name(None)
        out.print(plain(f"memcoach is up: {counted(workers, 'worker')}, policy {coach}.", "bold"))
        # Without the services' settings, a command would not mask with a tenant's patterns.
        settings_file = {"MEMCOACH_CONFIG": str(source.path.absolute())} if source.path else {}
        for name, value in (urls | settings_file).items():
            out.print(plain(f"  export {name}={shlex.quote(value)}"), soft_wrap=True)
        out.print(
            plain(f"The inspector and the HTTP API are at http://{HOST}:{port}"), soft_wrap=True
        )
        out.print(plain(f"Try: memcoach demo --url {urls['MEMCOACH_NATS_URL']}"), soft_wrap=True)
        out.print(plain(f"Data and logs are in {data}. Ctrl-C stops everything."), soft_wrap=True)
        for provider in upstreams:
            base = f"http://{HOST}:{proxy_port}{'/v1' if provider == 'openai' else ''}"
            line = f"To use the proxy: export {provider.upper()}_BASE_URL={base}"
            out.print(plain(line), soft_wrap=True)
        while not stop.wait(0.5):
            if asked := reload.is_set():
                reload.clear()
                for process in filter(None, (child.process for child in services)):
                    process.send_signal(signal.SIGHUP)
            if asked or source.changed():
                _report_reload(source)
            for child in (child for child in servers + services if child.exited):
                errors.print(plain(f"{child.name} exited, and is starting again. See {child.log}."))
                child.start()


def _report_reload(source: Source) -> None:
    """The services judge the files for themselves, but say so only in their logs."""
    try:
        settings = source.load()
        check(settings)
        read_grants(settings)
    except ConfigError as error:
        errors.print(plain(f"The last good settings stay. {error}"), soft_wrap=True)
    else:
        out.print(plain("The settings are reloaded."))


def _service(
    name: str, port: int, flags: Sequence[object], data: Path, environment: dict[str, str]
) -> Child:
    def ready() -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{HOST}:{port}/readyz", timeout=1):
            return True

    command = [sys.executable, "-m", "memcoach", name.partition("-")[0], "--port", port, *flags]
    return Child(name, command, data / f"{name}.log", ready, environment)


def _locked(data: Path) -> IO[str]:
    """Two servers on one folder would corrupt it."""
    import fcntl  # Not on Windows, where the other commands still work.

    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data / "up.lock").open("w")
    except OSError as error:
        raise ConfigError(
            f"Cannot keep data in {data}: {error.strerror}. Choose another --data."
        ) from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise MemcoachError(
            f"Another `memcoach up` is using {data}. Stop it, or choose another --data."
        ) from None
    return lock
