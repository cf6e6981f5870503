"""`memcoach cues`: a tenant's standing cues, and an operator's edits of a session's cues."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

from msgspec.structs import asdict
from rich.table import Table
from typer import Argument, Option, Typer

from memcoach.cli import options
from memcoach.cli.operating import Wait, correct, request, with_servers
from memcoach.cli.servers import with_store
from memcoach.cli.terminal import out, plain, print_json
from memcoach.core.calls.cues import ANY_TOOL
from memcoach.core.correction import AddCue, ChangeCue, Remove
from memcoach.errors import ConfigError
from memcoach.server.control.requests import CueChange, NewCue
from memcoach.settings import Settings, load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, Address, tenant_token

if TYPE_CHECKING:
    from memcoach.server.control.standing_cues import StandingCues

T = TypeVar("T")

app = Typer(help="Warn before a call, in one session or a whole tenant.", no_args_is_help=True)

CueId = Annotated[str, Argument(metavar="ID", help="A cue's id, such as c2 or s1.")]
Session = Annotated[str | None, Option(help="In this session.")]
Standing = Annotated[bool, Option("--standing", help="In all of the tenant's sessions.")]
Contains = Annotated[
    list[str] | None,
    Option(help="Text in the call's arguments, in any case and spacing. Repeat to narrow."),
]
_TOOL = "A tool's name, or * for any."


@app.command("list")
def list_standing(
    tenant: options.Tenant = DEFAULT_TENANT,
    json: options.Json = False,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """List the tenant's standing cues. `show` lists a session's."""
    with options.server_extra("cues"):
        from memcoach.server.control.standing_cues import listed
    settings, token = load_settings(config, redis_url=redis_url), tenant_token(tenant)
    found = with_store(settings, lambda store: listed(store, token))
    table = Table("Id", "Tool", "Contains", "Warning", "Author", box=None)
    for column in table.columns:
        column.overflow = "fold"
    for cue in found:
        if json:
            print_json(asdict(cue))
        cells = (cue.id, cue.tool, " + ".join(cue.contains), cue.text, cue.author)
        table.add_row(*map(plain, cells))
    if not json:
        out.print(table if found else plain(f"The tenant {tenant!r} has no standing cues."))


@app.command()
def add(
    text: Annotated[str, Argument(help="What the agent is told, in place of the call's result.")],
    contains: Contains = None,
    tool: Annotated[str, Option(help=_TOOL)] = ANY_TOOL,
    session: Session = None,
    standing: Standing = False,
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Add a pinned cue. It holds each matching call once."""
    settings = load_settings(config, nats_url=nats_url, redis_url=redis_url)
    cue = request(NewCue, text=text, tool=tool, contains=contains or []).cue(
        settings.of(tenant).masker
    )
    if address := _session_named(tenant, session, standing=standing):
        correct(settings, address, AddCue(cue), wait, "Added")
    else:
        out.print(f"Added {_for_tenant(settings, tenant, lambda cues: cues.add(cue)).id}")


@app.command()
def change(
    id: CueId,
    text: Annotated[str | None, Option(help="What the agent is told.")] = None,
    contains: Contains = None,
    tool: Annotated[str | None, Option(help=_TOOL)] = None,
    session: Session = None,
    standing: Standing = False,
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Change a cue, and pin it. It gets a new id."""
    settings = load_settings(config, nats_url=nats_url, redis_url=redis_url)
    asked = request(CueChange, text=text, tool=tool, contains=contains or None).change(
        id, settings.of(tenant).masker
    )
    if address := _session_named(tenant, session, standing=standing):
        correct(settings, address, asked, wait, "It is now")
    else:
        out.print(f"It is now {_for_tenant(settings, tenant, lambda cues: cues.change(asked)).id}")


@app.command()
def pin(
    id: CueId,
    session: Annotated[str, Option(help="In this session.")],
    off: Annotated[bool, Option("--off", help="Unpin it.")] = False,
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Keep the coach from withdrawing a cue."""
    settings, asked = load_settings(config, redis_url=redis_url), ChangeCue(id, pinned=not off)
    correct(settings, Address.of(tenant, session), asked, wait, "Unpinned" if off else "Pinned")


@app.command()
def delete(
    id: CueId,
    session: Session = None,
    standing: Standing = False,
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Delete a cue, or lift one of a session's bans by its id."""
    settings = load_settings(config, nats_url=nats_url, redis_url=redis_url)
    if address := _session_named(tenant, session, standing=standing):
        correct(settings, address, Remove(id, "cue"), wait, "Deleted")
    else:
        _for_tenant(settings, tenant, lambda cues: cues.delete(id))
        out.print(plain(f"Deleted {id}"))


def _session_named(tenant: str, session: str | None, *, standing: bool) -> Address | None:
    """A forgotten flag must not reach the whole tenant, so there is no default."""
    if (session is not None) == standing:
        raise ConfigError("Give either --session ID, or --standing for the whole tenant.")
    return None if session is None else Address.of(tenant, session)


def _for_tenant(
    settings: Settings, tenant: str, work: Callable[["StandingCues"], Awaitable[T]]
) -> T:
    with options.server_extra("cues"):
        from memcoach.server.control.standing_cues import StandingCues
    token, author = tenant_token(tenant), options.author()
    return with_servers(settings, lambda store, bus: work(StandingCues(store, bus, token, author)))
