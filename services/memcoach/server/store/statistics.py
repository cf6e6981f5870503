"""Counts across sessions: the backlog that workers scale on, and a tenant's last day."""

import asyncio
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import Struct

from memcoach.server.store.keys import SHARDS
from memcoach.server.store.sessions import Store

_LIVE_MS = 15 * 60 * 1000


class Backlog(NamedTuple):
    due: int
    leased: int
    oldest_seconds: float


class Hour(Struct):
    """`hour` is when it began, in seconds since 1970."""

    hour: int
    steps: int
    verdicts: int
    reminders: int
    degraded: int
    cost: float
    priced: bool = True


class Fleet(Struct):
    """One tenant. `live` counts the sessions that sent something in the last 15 minutes."""

    tenant: str
    sessions: int
    live: int
    due: int
    leased: int
    oldest_due_seconds: float
    hours: list[Hour]


async def backlog(store: Store, tenant: str = "") -> Backlog:
    """Of one tenant, by its token, or else of all."""
    calls = (store.run_on_shard("backlog", shard, tenant) for shard in range(SHARDS))
    due, leased, oldest = zip(*await asyncio.gather(*calls), strict=True)
    return Backlog(sum(due), sum(leased), max(oldest) / 1000)


async def least_read(store: Store) -> int:
    """The position in the stream up to which every shard has every message."""
    positions: list[int] = await asyncio.gather(
        *(store.run_on_shard("least_read", shard) for shard in range(SHARDS))
    )
    return min(positions)


async def fleet(store: Store, tenant: str) -> Fleet:
    calls = (
        store.run_on_shard("activity", shard, tenant, _LIVE_MS, tenants=[tenant])
        for shard in range(SHARDS)
    )
    sessions, live, shards = zip(*await asyncio.gather(*calls), strict=True)
    hours = []
    for rows in zip(*shards, strict=True):
        _, steps, verdicts, reminders, degraded, micros, unknown = map(sum, zip(*rows, strict=True))
        counts = (steps, verdicts, reminders, degraded)
        hours.append(Hour(rows[0][0] * 3600, *counts, micros / 1e6, priced=not unknown))
    return Fleet(unquote(tenant), sum(sessions), sum(live), *await backlog(store, tenant), hours)
