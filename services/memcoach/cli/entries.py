"""`memcoach entries`: an operator's edits of a session's bank."""

from typing import Annotated

from typer import Argument, Option, Typer

from memcoach.cli import options
from memcoach.cli.operating import SessionId, Wait, correct, request
from memcoach.core.correction import ChangeEntry, Remove
from memcoach.server.control.requests import EntryChange, NewEntry
from memcoach.settings import load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, Address

app = Typer(help="Correct a session's bank. `show` lists its entries.", no_args_is_help=True)

EntryId = Annotated[str, Argument(metavar="ID", help="An entry's id, such as k3.")]
Content = Annotated[str, Argument(metavar="TEXT")]
Pin = Annotated[bool, Option(help="Keep the coach from changing or dropping it.")]


@app.command()
def add(
    session: SessionId,
    content: Content,
    procedural: Annotated[bool, Option("--procedural", help="Default: knowledge.")] = False,
    requirement: Annotated[
        bool, Option("--requirement", help="Hand it to children, and restate it after compaction.")
    ] = False,
    pin: Pin = True,
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Add an entry."""
    settings, kind = (
        load_settings(config, redis_url=redis_url),
        "procedural" if procedural else "knowledge",
    )
    asked = request(NewEntry, content=content, kind=kind, requirement=requirement, pinned=pin)
    correct(
        settings,
        Address.of(tenant, session),
        asked.change(settings.of(tenant).masker),
        wait,
        "Added",
    )


@app.command()
def change(
    session: SessionId,
    id: EntryId,
    content: Content,
    pin: Pin = True,
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Reword an entry. It gets a new id."""
    settings = load_settings(config, redis_url=redis_url)
    asked = request(EntryChange, content=content, pinned=pin).change(id, settings.of(tenant).masker)
    correct(settings, Address.of(tenant, session), asked, wait, "It is now")


@app.command()
def pin(
    session: SessionId,
    id: EntryId,
    off: Annotated[bool, Option("--off", help="Unpin it.")] = False,
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Keep the coach from changing or dropping an entry."""
    settings, asked = load_settings(config, redis_url=redis_url), ChangeEntry(id, pinned=not off)
    correct(settings, Address.of(tenant, session), asked, wait, "Unpinned" if off else "Pinned")


@app.command()
def delete(
    session: SessionId,
    id: EntryId,
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Delete an entry, even a pinned one or a requirement."""
    settings = load_settings(config, redis_url=redis_url)
    correct(settings, Address.of(tenant, session), Remove(id, "entry"), wait, "Deleted")
