"""The store as a reader uses it: who reads a shard, how far it has come, and what comes next."""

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


@dataclass
class Cursor:
    """How far a shard, or one of its sessions, is read."""

    shard: int
    # As the store has it, and as far as its reader has come.
    saved: Place
    reached: Place
    # Messages up to here have been ingested before, though the store may have lost them.
    mark: Place = START
    owner: str = ""


class Entry(NamedTuple):
    """A message to ingest. With none, it is left in the stream unread."""

    address: Address
    stored: Stored
    message: Sent | Erasure | None


class ReadThrough(NamedTuple):
    """How far one session is read."""

    # The store has all of its messages up to here.
    read: Place
    # Its last message that the reader left in the stream, and whether it left any unchecked.
    owed: Place | None
    unread: bool
    # Its shard's cursor, and the end of what Redis is known to have lost there.
    cursor: Place
    lost: Place


# Each refused entry's reason, by its index. None if the store lacks what comes before the entries.
Refusals = dict[int, bytes] | None


async def share(store: Store, worker: str, seconds: float) -> list[Cursor | StoreError | None]:
    """Counts the worker as alive for so long. Returns the cursor of each shard that it owns."""

    def cursor(shard: int, place: bytes, lost: bytes | None) -> Cursor:
        return Cursor(shard, Place.parse(place), Place.parse(place), Place.parse(lost), worker)

    lease = round(seconds * 1000)
    found = await all_of([store.run_on_shard("share", s, worker, lease, s) for s in range(SHARDS)])
    return [
        held if isinstance(held, StoreError) else cursor(shard, *held) if held else None
        for shard, held in enumerate(found)
    ]


async def read_through(store: Store, address: Address) -> ReadThrough:
    unread, *places = await store.run_on_shard("read_through", shard_of(address), str(address))
    own, owed, cursor, lost = map(Place.parse, places)
    # The cursor may be from a replica that lacked a message, so the session's own place is surer.
    read = cursor if own == owed == START else own
    return ReadThrough(read, None if owed == START else owed, bool(unread), cursor, lost)


async def ingest(store: Store, cursor: Cursor, entries: Iterable[Entry]) -> Refusals:
    """The entries must be all that the stream has of the shard between the cursor's two places."""
    gap_wait = round(store.settings.gap_wait * 1000)
    return await _run(store, "ingest", cursor, (cursor.owner, gap_wait), entries)


async def catch_up(
    store: Store, address: Address, cursor: Cursor, entries: Iterable[Entry], paid: Place | None
) -> Refusals:
    """As `ingest`, for one session. `paid` is what it was owed, if the stream has no more."""
    return await _run(
        store, "catch_up", cursor, (str(address), str(paid or "")), entries, [address.tenant]
    )


async def erase(store: Store, address: Address, marker: Stored, erasure: Erasure) -> None:
    """An erasure need not wait for its turn, as it undoes all that comes before it."""
    await ingest(store, Cursor(shard_of(address), START, START), [Entry(address, marker, erasure)])


async def _run(
    store: Store,
    script: str,
    cursor: Cursor,
    own: Iterable[Argument],
    entries: Iterable[Entry],
    tenants: Iterable[str] = (),
) -> Refusals:
    entries = list(entries)
    tenants = {*tenants, *(entry.address.tenant for entry in entries)}
    result = await store.run_on_shard(
        script, cursor.shard, limits.IDENTITIES, FORMAT, store.tombstone_ms,
        str(cursor.saved), str(cursor.reached), str(cursor.mark), *own,
        *(part for entry in entries for part in _frame(*entry)), tenants=tenants,
    )  # fmt: skip
    return dict(result[0]) if result else None


def _frame(address: Address, stored: Stored, message: Sent | Erasure | None) -> list[Argument]:
    if message is None:
        what, body = "unread # 1 -", b""
    elif isinstance(message, Erasure):
        bar = "-" if message.bar is None else str(message.bar)
        what, body = "erasure # 1 -", " ".join((bar, *message.writers)).encode()
    else:
        key = "-" if message.key is None else _key_identity(message.key)
        identity = f"{message.writer} {message.seq} {key}" if message.writer else f"{key} 1 -"
        what, body = f"{message.__struct_config__.tag} {identity}", encode(message)
    return [f"{address} {what} {stored.seq} {stored.time} {stored.trace or '-'}", body]


def _key_identity(key: str) -> str:
    return "#" + hashlib.blake2s(key.encode(), digest_size=10).hexdigest()
