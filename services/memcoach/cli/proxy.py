"""`memcoach proxy`."""

from functools import partial
from typing import Annotated

from typer import Option

from memcoach.cli import options
from memcoach.cli.services import Host, load_source, run_service
from memcoach.errors import ConfigError

PORT = 8090

Anthropic = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="Where the proxy sends Anthropic's requests. Default: MEMCOACH_PROXY_ANTHROPIC.",
    ),
]
OpenAi = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="Where the proxy sends OpenAI's requests. Default: MEMCOACH_PROXY_OPENAI.",
    ),
]
Wait = Annotated[
    float | None,
    Option(
        min=0,
        max=600,
        callback=options.number,
        metavar="SECONDS",
        help="The most that the proxy holds a request for its step's verdict. Default: 0.",
    ),
]
Vet = Annotated[
    float | None,
    Option(
        min=0,
        max=600,
        callback=options.number,
        metavar="SECONDS",
        help="Have the proxy hold back calls that the coach objects to within this time.",
    ),
]


def as_settings(anthropic: object, openai: object, wait: object, vet: object) -> dict[str, object]:
    flags = {"anthropic": anthropic, "openai": openai, "wait": wait, "vet": vet}
    return {f"proxy_{name}": value for name, value in flags.items()}


def proxy(
    anthropic: Anthropic = None,
    openai: OpenAi = None,
    wait: Wait = None,
    vet: Vet = None,
    embedded: Annotated[
        bool, Option("--embedded", help="Run the coach in this process, with no NATS or Redis.")
    ] = False,
    model: options.Model = None,
    policy: options.Policy = None,
    nats_url: options.NatsUrl = None,
    config: options.Config = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = PORT,
) -> None:
    """Coach the model calls that pass through. Without MEMCOACH_TOKENS it serves loopback only."""
    if (model or policy) and not embedded:
        raise ConfigError(
            "--model and --policy need --embedded. On the bus, the workers name them."
        )
    if nats_url and embedded:
        raise ConfigError("--embedded uses no bus, so leave out --nats-url.")
    flags = as_settings(anthropic, openai, wait, vet)
    source, settings = load_source(config, model=model, policy=policy, nats_url=nats_url, **flags)
    with options.server_extra("proxy"):
        from memcoach.server.proxy.service import serve
    run_service("proxy", partial(serve, embedded=embedded), source, settings, host, port)
