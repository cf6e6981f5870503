"""Tells the SDKs that have a session open of a change, as they check calls without asking."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from typing import Any

import anyio
from msgspec.structs import replace

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.core import delivery, muting
from memcoach.core.policies.rules import RULES
from memcoach.core.stored import Packed, unpack
from memcoach.errors import ConnectError
from memcoach.server.store import keys
from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store
from memcoach.wire.codec import encode
from memcoach.wire.messages import Query
from memcoach.wire.subjects import QUERIES, REPLIES, Address

_AT_ONCE = 250
# Workers answer the queries, so they are few and paced. Any other session hears at its next step.
_RECENT_SECONDS, _QUERIES_A_SECOND = 3600, 2000


def in_batches(addresses: Sequence[Address]) -> Iterator[Sequence[Address]]:
    return (addresses[first : first + _AT_ONCE] for first in range(0, len(addresses), _AT_ONCE))


async def latest_first(store: Store, tenant: str, since: float = 0) -> list[Address]:
    """The tenant's sessions that were active after `since`, in seconds since 1970."""
    found: list[Any] = []
    with store_errors():
        for prefix in keys.PREFIXES:
            index = f"{prefix}index:{tenant}"
            found += await store.client.zrangebyscore(index, since * 1000, "+inf", withscores=True)
    return [Address.parse(name.decode()) for name, _ in sorted(found, key=lambda pair: -pair[1])]


async def silence(store: Store, bus: Connection, addresses: Sequence[Address]) -> int:
    """Sends each session a verdict that holds nothing, and counts them. It needs no worker."""
    count = 0
    for batch in in_batches(addresses):
        calls = (store.run_on_shard("supersede", keys.shard_of(a), str(a)) for a in batch)
        for address, found in zip(batch, await asyncio.gather(*calls), strict=True):
            if found:
                revision, *packed = found
                state = unpack(Packed(*packed))
                last = delivery.verdict(
                    state, store.settings.of(address.tenant_name).policies.get(state.policy, RULES)
                )
                verdict = replace(muting.silenced(last), revision=revision)
                await bus.publish(address.subject(REPLIES), encode(verdict))
                count += 1
    return count


async def refresh(store: Store, bus: Connection, tenant: str) -> None:
    """Has the workers send a verdict to each of the tenant's recent sessions."""
    for batch in in_batches(await latest_first(store, tenant, time.time() - _RECENT_SECONDS)):
        for address in batch:
            await bus.publish(address.subject(QUERIES), encode(Query()))
        await anyio.sleep(len(batch) / _QUERIES_A_SECOND)


async def confirm(bus: Connection) -> None:
    """Raises unless NATS has all that was published, as publishing itself never fails."""
    try:
        if bus.up:
            return await bus.client.flush()
    except BUS_ERRORS:
        pass
    raise ConnectError(
        "The change is stored, but NATS is unreachable, so SDKs hear of it only at their next step."
    )
