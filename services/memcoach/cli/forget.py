"""`memcoach forget`: erases sessions, by id or by label."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Abort, Argument, Option, confirm

from memcoach.cli import options
from memcoach.cli.servers import each_session, with_stream
from memcoach.cli.terminal import errors, out, plain
from memcoach.core.recap import counted
from memcoach.errors import ConfigError, MemcoachError
from memcoach.settings import load_settings
from memcoach.wire.session_labels import parse_labels
from memcoach.wire.subjects import DEFAULT_TENANT, Address, tenant_token

if TYPE_CHECKING:
    from memcoach.server.bus.stream import Stream
    from memcoach.server.store.sessions import Store


def forget(
    ids: Annotated[list[str] | None, Argument(metavar="ID", help="Session ids.")] = None,
    label: options.Labels = None,
    yes: Annotated[bool, Option("--yes", help="Erase by label without asking.")] = False,
    bar: Annotated[
        int | None,
        Option(
            min=0, max=10**9, metavar="SECONDS", help="Refuse the ids for so long. 0 lifts a bar."
        ),
    ] = None,
    rewrite: Annotated[
        bool, Option(help="Have Redis rewrite its files now, or leave that to a worker.")
    ] = True,
    tenant: options.Tenant = DEFAULT_TENANT,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Erase sessions and their descendants from Redis and NATS, and from their data files.

    Backups, exports and a NATS cluster's Raft log keep their copies: see docs/running/erasure.md.
    """
    with options.server_extra("forget"):
        from memcoach.server.store import erasure, rewriting
    settings = load_settings(config, nats_url=nats_url, redis_url=redis_url)
    labels, token, author = parse_labels(label or ()), tenant_token(tenant), options.author()
    if bool(ids) == bool(labels):
        raise ConfigError("Name the sessions to erase, either by their ids or with --label.")

    async def erase(store: "Store", stream: "Stream") -> None:
        erased = 0

        async def erase_one(store: "Store", address: Address) -> bool:
            nonlocal erased
            if known := await erasure.forget(store, stream, address, author, bar):
                erased += 1
                _say(f"Erased {address.session_id}")
            return known

        try:
            if ids:
                await each_session(store, tenant, ids, erase_one)
            else:
                erased = await erasure.forget_labelled(store, stream, token, labels, author, bar)
                _say(f"Erased {counted(erased, 'session')}.")
        finally:
            for problem in await rewriting.rewrite(store) if erased and rewrite else ():
                errors.print(plain(f"Erased text may remain. {problem}", "yellow"), soft_wrap=True)

    if labels and not yes:
        count = with_stream(settings, partial(erasure.count_labelled, tenant=token, labels=labels))
        which = " and ".join(f"{key}={value}" for key, value in labels.items())
        _say(f"The tenant {tenant!r} has {counted(count, 'session')} with {which}.")
        if not count:
            return
        _ask()
    with_stream(settings, erase)


def _ask() -> None:
    try:
        agreed = confirm("Erase them? This cannot be undone.")
    except Abort:
        agreed = False
    if not agreed:
        raise MemcoachError("Nothing was erased. Answer y, or add --yes.")


def _say(text: str) -> None:
    out.print(plain(text), soft_wrap=True)
