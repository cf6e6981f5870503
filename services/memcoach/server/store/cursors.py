"""The store as a reader uses it: who reads a shard, how far it has come, and what comes next."""

import asyncio
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from memcoach.core.stored import FORMAT
from memcoach.errors import StoreError
from memcoach.server.bus.stream import START, Place, Stored
from memcoach.server.store.keys import SHARDS, shard_of
from memcoach.server.store.scripts import Argument, all_of
from memcoach.server.store.sessions import Store
from memcoach.wire import limits
from memcoach.wire.codec import encode
from memcoach.wire.messages import Erasure, Sent
from memcoach.wire.subjects import Address

# A status and the refusals, each as an index and a reason. See ingest.lua.
Ingested = tuple[bytes, list[tuple[int, bytes]]]


@dataclass
class Cursor:
    """How far a shard is read: of one tenant that is set aside, or with "" of all the others."""

    shard: int
    tenant: str
    # As the store has it, and as far as its reader has come.
    saved: Place
    reached: Place
    # Messages up to here have been ingested before, though the store may have lost them.
    mark: Place = START
    # An empty owner reads a single session, and moves no cursor.
    owner: str = ""


class Entry(NamedTuple):
    """A message to ingest. With none, it sets its tenant aside up to its place."""

    address: Address
    stored: Stored
    message: Sent | Erasure | None


async def share(store: Store, worker: str, seconds: float) -> list[list[Cursor] | StoreError]:
    """Counts the worker as alive for so long. Returns each shard's cursors, if it owns them."""
    lease = round(seconds * 1000)
    found = await all_of([store.run_on_shard("share", s, worker, lease, s) for s in range(SHARDS)])
    return [
        flat if isinstance(flat, StoreError) else _cursors(shard, worker, flat)
        for shard, flat in enumerate(found)
    ]


def _cursors(shard: int, worker: str, flat: list[bytes]) -> list[Cursor]:
    held = {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}
    lost = Place.parse(held.get("lost", b"0 0"))
    return [
        Cursor(shard, name.removeprefix("cursor:"), place := Place.parse(text), place, lost, worker)
        for name, text in held.items()
        if name.startswith("cursor:")
    ]


async def read_through(store: Store, address: Address) -> tuple[Place, bool]:
    """A place up to which the store has all of the session's messages, and whether its reader is
    still making up for lost writes."""
    places = await store.run_on_shard("read_through", shard_of(address), str(address))
    own, cursor, lost = map(Place.parse, places)
    return max(own, cursor, key=lambda place: (place.time, place.position)), cursor.time < lost.time


def ingest(store: Store, cursor: Cursor, entries: Iterable[Entry]) -> asyncio.Future[Ingested]:
    """The entries must be all that the stream has between the cursor's two places."""
    return store.run_on_shard(
        "ingest", cursor.shard, limits.IDENTITIES, FORMAT, store.tombstone_ms,
        cursor.owner, cursor.tenant, str(cursor.saved), str(cursor.reached), str(cursor.mark),
        *(part for entry in entries for part in _frame(*entry)),
    )  # fmt: skip


async def erase(store: Store, address: Address, marker: Stored, erasure: Erasure) -> None:
    """An erasure need not wait for its turn, as it undoes all that comes before it."""
    cursor = Cursor(shard_of(address), address.tenant, START, START)
    await ingest(store, cursor, [Entry(address, marker, erasure)])


def _frame(address: Address, stored: Stored, message: Sent | Erasure | None) -> list[Argument]:
    if message is None:
        what, body = "aside # 1 -", b""
    elif isinstance(message, Erasure):
        what, body = "erasure # 1 -", " ".join(message.writers).encode()
    else:
        key = "-" if message.key is None else _key_identity(message.key)
        identity = f"{message.writer} {message.seq} {key}" if message.writer else f"{key} 1 -"
        what, body = f"{message.__struct_config__.tag} {identity}", encode(message)
    return [f"{address} {what} {stored.seq} {stored.time} {stored.trace or '-'}", body]


def _key_identity(key: str) -> str:
    return "#" + hashlib.blake2s(key.encode(), digest_size=10).hexdigest()
