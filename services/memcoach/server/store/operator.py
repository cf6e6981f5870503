"""The store as an operator uses it: look into a session, or erase it."""

from typing import Any

import msgspec
from redis.exceptions import ResponseError

from memcoach.core.log import Record
from memcoach.core.stored import Packed, unpack
from memcoach.server.bus.stream import Stream
from memcoach.server.store import cursors, keys
from memcoach.server.store.ledger import session_spend_key
from memcoach.server.store.lessons import RedisLessons
from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store, read_snapshot
from memcoach.server.views import Detail
from memcoach.wire import limits
from memcoach.wire.messages import Erasure, Start, Step
from memcoach.wire.subjects import STEPS, Address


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
        unpack(Packed(*state)),
        read_snapshot(snapshot),
        [msgspec.json.decode(entry, type=Record) for entry in log],
        [keys.read_step(entry) for entry in tail],
        sorted(child.session_id for child in await _children(store, address)),
        int(erased_at or 0),
        {
            arrival.number: arrival.position
            for arrival in map(keys.read_arrival, inbox)
            if isinstance(arrival.message, Step) and not arrival.duplicate
        },
    )


async def erase_session(store: Store, stream: Stream, address: Address) -> bool:
    """Erases the session and its descendants from Redis and from the streams. Says whether
    any of these knew of it."""
    family = (await store.parent_link(address)).family
    if not await _erase(store, stream, address):
        return False
    listings = [(address.beside(family.parent), address)] if family else []
    erased, unvisited = {address}, [address]
    while unvisited:
        parent = unvisited.pop()
        for child in await _children(store, parent):
            listings.append((parent, child))
            link = await store.parent_link(child)
            # A listed child's id may since have been used for an unrelated session, which must
            # stay.
            if child not in erased and (not link.started or link.is_child_of(parent.session_id)):
                await _erase(store, stream, child)
                erased.add(child)
                unvisited.append(child)
    # Children are taken off their parents' lists last, and from the bottom up, so that an erasure
    # that was cut short can be run again.
    with store_errors():
        for parent, child in reversed(listings):
            await store.client.hdel(keys.session_key(parent), f"c:{child.session}")
    return True


async def _children(store: Store, address: Address) -> list[Address]:
    with store_errors():
        listed = store.client.hscan_iter(keys.session_key(address), "c:*", count=1000)
        return [address._replace(session=field[2:].decode()) async for field, _ in listed]


async def _erase(store: Store, stream: Stream, address: Address) -> bool:
    """The erasure is itself a message in the stream, so it holds even if Redis is rolled back."""
    with store_errors():
        fields: list[Any] = await store.client.hkeys(keys.session_key(address))
    if not fields and not await stream.last(address.subject(STEPS)):
        # Lessons outlast the session that taught them.
        return await RedisLessons(store).erase(address)
    writers = [f[2:].decode() for f in fields if f.startswith(b"w:") and not f.startswith(b"w:#")]
    # The first purge makes room in a full stream; the second takes what slipped in between.
    await stream.purge(address)
    erasure = Erasure(tuple(writers[: limits.IDENTITIES]))
    marker = await stream.append_erasure(address, erasure)
    await cursors.erase(store, address, marker, erasure)
    await stream.purge(address, before=marker.seq)
    await stream.recordings.purge(address)
    await RedisLessons(store).erase(address)
    with store_errors():
        await store.client.delete(session_spend_key(address))
    return True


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
