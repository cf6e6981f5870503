"""The store as an operator uses it: a look into one session, and at Redis's set-up."""

import msgspec
from redis.exceptions import ResponseError

from memcoach.core import standing
from memcoach.core.log import Record
from memcoach.core.state import State
from memcoach.core.stored import Packed, unpack
from memcoach.server.store import keys
from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store, read_snapshot
from memcoach.server.views import Detail
from memcoach.wire.messages import Start, Step
from memcoach.wire.subjects import Address


async def show_session(store: Store, address: Address) -> Detail | None:
    fields, (log, tail, inbox), _ = await store.read(
        address,
        "log tail inbox",
        "open",
        "start",
        "steps",
        "snapshot",
        "erased_at",
        "state",
        "bulk",
    )
    is_open, start, steps, snapshot, erased_at, *state = fields
    if not is_open:
        return None
    return Detail(
        msgspec.json.decode(start, type=Start) if start else Start(),
        int(steps or 0),
        await present_state(store, address, Packed(*state)),
        read_snapshot(snapshot),
        [msgspec.json.decode(entry, type=Record) for entry in log],
        [keys.read_step(entry) for entry in tail],
        sorted(child.session_id for child in await children_of(store, address)),
        int(erased_at or 0),
        {
            arrival.number: arrival.position
            for arrival in map(keys.read_arrival, inbox)
            if isinstance(arrival.message, Step) and not arrival.duplicate
        },
    )


async def present_state(store: Store, address: Address, packed: Packed) -> State:
    """With the tenant's mute and standing cues, which a session stores only at its next review."""
    state = unpack(packed)
    if not state.finished:
        standing.follow(state, await store.standings.recent(address.tenant))
    return state


async def children_of(store: Store, address: Address) -> list[Address]:
    with store_errors():
        listed = store.client.hscan_iter(keys.session_key(address), "c:*", count=1000)
        return [address._replace(session=field[2:].decode()) async for field, _ in listed]


async def durability_warnings(store: Store) -> list[str]:
    """What is wrong with the server's configuration, as far as INFO tells."""
    with store_errors():
        try:
            info = await store.client.info()
        except ResponseError:
            # Some managed services forbid it.
            return []
    nodes = [info] if "maxmemory_policy" in info else list(info.values())
    found = []
    if any(node.get("maxmemory_policy", "noeviction") != "noeviction" for node in nodes):
        found.append(
            "Redis may evict keys, and so leases and banks. Set maxmemory-policy noeviction."
        )
    if not all(node.get("aof_enabled", 1) for node in nodes):
        found.append(
            "Redis keeps no append-only file, so a restart loses banks. Set appendonly yes."
        )
    return found
