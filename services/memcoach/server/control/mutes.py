"""The kill switch, for some of a tenant's sessions or for all. `tenant` is the encoded token."""

import asyncio
from collections.abc import Sequence

import anyio
from msgspec import Struct
from msgspec.structs import replace

from memcoach.client.connection import Connection
from memcoach.core.correction import Mute, action_of
from memcoach.core.recap import counted
from memcoach.server.control import announcing
from memcoach.server.control.corrections import queue
from memcoach.server.control.requests import Selection
from memcoach.server.store import audit
from memcoach.server.store.finding import labelled
from memcoach.server.store.sessions import Store
from memcoach.server.store.standing import FRESH_SECONDS
from memcoach.wire.subjects import Address, session_token


class Switched(Struct):
    """`sessions` counts children too. `unknown` are the given ids that name no session."""

    sessions: int
    unknown: list[str] = []


class TenantMute(Struct):
    """Whether the whole tenant is muted, and who last switched that, in seconds since 1970."""

    muted: bool
    author: str | None
    time: float | None


async def of_tenant(store: Store, tenant: str) -> TenantMute:
    standing = await store.standings.read(tenant)
    time = standing.switched_at / 1e6
    return TenantMute(standing.muted, standing.switched_by or None, time or None)


async def switch(
    store: Store, bus: Connection, tenant: str, author: str, selection: Selection, *, muted: bool
) -> Switched:
    action = action_of(Mute(muted))
    if selection.all:
        switched = Switched(await _switch_tenant(store, bus, tenant, author, muted))
    elif selection.labels:
        addresses = await labelled(store, tenant, selection.labels)
        done = await _switch_families(store, bus, addresses, author, muted)
        switched, detail = Switched(len(done)), counted(len(done), "session")
        await audit.record(store, tenant, author, action, labels=selection.labels, detail=detail)
    else:
        named = {Address(tenant, session_token(id)): id for id in selection.sessions}
        done = await _switch_families(store, bus, list(named), author, muted)
        switched = Switched(len(done), [id for address, id in named.items() if address not in done])
        for address in filter(done.__contains__, named):
            await audit.record(store, tenant, author, action, session=address.session_id)
    await announcing.confirm(bus)
    return switched


async def _switch_tenant(
    store: Store, bus: Connection, tenant: str, author: str, muted: bool
) -> int:
    await store.standings.update(
        tenant,
        lambda old: replace(old, muted=muted, switched_at=old.changed_at, switched_by=author),
    )
    # Until every process has read it, one could still send a verdict that undoes the news.
    known_to_all = anyio.current_time() + FRESH_SECONDS
    await audit.record(store, tenant, author, action_of(Mute(muted)), detail="all sessions")
    addresses = await announcing.latest_first(store, tenant)
    await anyio.sleep_until(known_to_all)
    if muted:
        return await announcing.silence(store, bus, addresses)
    await announcing.refresh(store, bus, tenant)
    return len(addresses)


async def _switch_families(
    store: Store, bus: Connection, addresses: Sequence[Address], author: str, muted: bool
) -> set[Address]:
    """A parent goes first. So a new child is either listed by now, or will inherit the switch."""
    done: set[Address] = set()
    while addresses:
        listed: list[tuple[Address, Address]] = []
        for batch in announcing.in_batches(addresses):
            queued = await asyncio.gather(*(queue(store, a, author, Mute(muted)) for a in batch))
            found = {address: item for address, item in zip(batch, queued, strict=True) if item}
            if muted:
                await announcing.silence(store, bus, list(found))
            done |= found.keys()
            listed += [(parent, child) for parent in found for child in found[parent].children]
        addresses = await _still_children(store, [pair for pair in listed if pair[1] not in done])
    return done


async def _still_children(store: Store, listed: list[tuple[Address, Address]]) -> list[Address]:
    """A listed child's id may since have been used for an unrelated session."""
    links = await asyncio.gather(*(store.parent_link(child) for _, child in listed))
    return [
        child
        for (parent, child), link in zip(listed, links, strict=True)
        if not link.started or link.is_child_of(parent.session_id)
    ]
