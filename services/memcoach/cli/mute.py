"""`memcoach mute` and `unmute`: the kill switch."""

from typing import Annotated

from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.operating import request, with_servers
from memcoach.cli.servers import no_such_sessions
from memcoach.cli.terminal import out, plain
from memcoach.core.recap import counted
from memcoach.errors import ConfigError, MemcoachError
from memcoach.settings import Settings, load_settings
from memcoach.wire.session_labels import parse_labels
from memcoach.wire.subjects import DEFAULT_TENANT, tenant_token

Ids = Annotated[list[str] | None, Argument(metavar="ID", help="Session ids.")]
All = Annotated[bool, Option("--all", help="All of the tenant's, also those that start later.")]


def mute(
    ids: Ids = None,
    labels: options.Labels = None,
    every: All = False,
    tenant: options.Tenant = DEFAULT_TENANT,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Silence live sessions and their children, which go on in shadow."""
    settings = load_settings(config, nats_url=nats_url, redis_url=redis_url)
    _switch(settings, tenant, ids or [], labels or [], every=every, muted=True)


def unmute(
    ids: Ids = None,
    labels: options.Labels = None,
    every: All = False,
    tenant: options.Tenant = DEFAULT_TENANT,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Undo a mute. For each session, the latest mute or unmute that covers it holds."""
    settings = load_settings(config, nats_url=nats_url, redis_url=redis_url)
    _switch(settings, tenant, ids or [], labels or [], every=every, muted=False)


def _switch(
    settings: Settings, tenant: str, ids: list[str], labels: list[str], *, every: bool, muted: bool
) -> None:
    with options.server_extra("mute"):
        from memcoach.server.control import mutes
        from memcoach.server.control.requests import Selection
    if bool(ids) + bool(labels) + every != 1:
        raise ConfigError("Give one of these: session ids, --label KEY=VALUE, or --all.")
    chosen = request(Selection, sessions=ids, labels=parse_labels(labels), all=every)
    token, author = tenant_token(tenant), options.author()
    switched = with_servers(
        settings, lambda store, bus: mutes.switch(store, bus, token, author, chosen, muted=muted)
    )
    later = ", and any that start before `memcoach unmute --all`" if every and muted else ""
    done = f"{'Muted' if muted else 'Unmuted'} {counted(switched.sessions, 'session')}"
    out.print(plain(f"{done} of the tenant {tenant!r}{later}."), soft_wrap=True)
    if switched.unknown:
        raise no_such_sessions(tenant, switched.unknown)
    if labels and not switched.sessions:
        raise MemcoachError(f"The tenant {tenant!r} has no session with {' and '.join(labels)}.")
