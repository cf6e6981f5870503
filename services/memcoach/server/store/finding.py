"""Finds a tenant's sessions: a page of the list, or all that have a label.

`tenant` is the encoded token throughout.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any

import msgspec

from memcoach.core.stored import Packed, unpack
from memcoach.errors import MemcoachError
from memcoach.server.listing import ListQuery, Place, Sessions, read_cursor, write_cursor
from memcoach.server.store import keys, tags
from memcoach.server.store.operator import present_state
from memcoach.server.store.sessions import Store
from memcoach.server.views import SessionRow, row_of
from memcoach.wire.messages import Start
from memcoach.wire.session_labels import checked_scope, parse_labels
from memcoach.wire.subjects import Address, token
from memcoach.wire.text import as_text

_SHARDS = range(keys.SHARDS)


async def list_sessions(store: Store, tenant: str, query: ListQuery) -> Sessions:
    after, of_state = read_cursor(query), _state_tags(query)
    wanted = [*of_state, *tags.of_start(checked_scope(query.scope), parse_labels(query.label))]
    if of_state or query.sort != "active":
        purpose = "filter" if query.sort == "active" else "sort"
        await asyncio.gather(*(_sweep(store, shard, tenant, purpose) for shard in _SHARDS))
    places: list[Place] = []
    cursor = None
    async with aclosing(_in_order(store, tenant, query, wanted, after)) as found:
        async for place in found:
            if len(places) == query.limit:
                cursor = write_cursor(query, places[-1])
                break
            places.append(place)
    rows = await asyncio.gather(*(_row(store, Address(tenant, at.session)) for at in places))
    return Sessions([row for row in rows if row], cursor)


async def labelled(
    store: Store, tenant: str, labels: Mapping[str, str], *, or_gone: bool = False
) -> list[Address]:
    """The sessions that have all of these labels. With `or_gone`, also those that expired or
    whose erasure was cut short, as the stream may still hold their steps."""
    if not labels:
        raise ValueError("Name at least one label.")
    wanted = tags.of_start(None, labels)
    shards = await asyncio.gather(
        *(store.run_on_shard("tagged", shard, tenant, int(or_gone), *wanted) for shard in _SHARDS)
    )
    return sorted(Address.parse(address.decode()) for shard in shards for address in shard)


async def unlist(store: Store, address: Address, its_tags: Iterable[str]) -> None:
    """For a session that was erased."""
    await store.run_on_shard("unlist", keys.shard_of(address), str(address), *its_tags)


def _state_tags(query: ListQuery) -> list[str]:
    wanted = [
        query.state,
        tags.TROUBLE if query.trouble else "",
        query.policy and tags.of_policy(as_text(query.policy)),
        query.degraded and tags.of_cause(as_text(query.degraded)),
    ]
    return [tag for tag in wanted if tag]


async def _in_order(
    store: Store, tenant: str, query: ListQuery, wanted: list[str], after: Place | None
) -> AsyncGenerator[Place, None]:
    """Merges the shards. Each round goes as far as the shard that stopped first."""
    part, descending = as_text(query.q).casefold(), query.order == "desc"
    search = token(part).lower()
    # About twice a shard's share of the page, so that one round is nearly always enough.
    count = 2 * query.limit // keys.SHARDS + 4
    while True:
        place = (repr(after.score), f"{tenant}.{after.session}") if after else ("", "")
        arguments = (tenant, query.sort, query.order, str(count), *place, search, *wanted)
        shards = await asyncio.gather(
            *(store.run_on_shard("page", shard, *arguments) for shard in _SHARDS)
        )
        stops = sorted((_place(stop) for _, stop in shards if stop), reverse=descending)
        places = sorted((_place(at) for found, _ in shards for at in found), reverse=descending)
        for at in places:
            if stops and (at < stops[0] if descending else at > stops[0]):
                break
            if part in Address(tenant, at.session).session_id.casefold():
                yield at
        if not stops:
            return
        after = stops[0]


def _place(entry: list[bytes]) -> Place:
    return Place(float(entry[0]), Address.parse(entry[1].decode()).session)


async def _row(store: Store, address: Address) -> SessionRow | None:
    fields: list[Any] = await store.run_on_shard("row", keys.shard_of(address), str(address))
    if not fields:
        return None
    active, steps, start, *state = fields
    idle = max(time.time() - float(active) / 1000, 0)
    replayed = msgspec.json.decode(start or b"{}", type=Start).replayed
    present = await present_state(store, address, Packed(*state))
    return row_of(address, present, int(steps), idle, replayed=replayed)


async def _sweep(store: Store, shard: int, tenant: str, purpose: str) -> None:
    """Sorts the sessions that were active since the last sweep, and tags those of release 1."""
    sweep = partial(store.run_on_shard, "sweep", shard, tenant, purpose)
    through, more, stale = b"", True, []
    while more:
        through, more, stale = await sweep(through)
        await asyncio.gather(*(_retag(store, shard, address) for address in stale))
    if stale:
        await sweep(through)


async def _retag(store: Store, shard: int, name: bytes) -> None:
    address = Address.parse(name.decode())
    (commit, *packed), _, _ = await store.read(address, "", "committed", "state", "bulk")
    try:
        state = unpack(Packed(*packed))
    except MemcoachError:
        # A later release stored it, and has tagged it itself.
        return
    await store.run_on_shard("retag", shard, name, commit, *tags.of_session(state))
