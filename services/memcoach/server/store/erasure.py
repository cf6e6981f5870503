"""Erases sessions from Redis and from the streams. `tenant` is the encoded token.

Whatever an erasure finds its sessions by is taken away last, so one that was cut short can be run
again.
"""

import math
import time
from collections.abc import Mapping
from typing import Any

import anyio

from memcoach.core.recap import counted
from memcoach.server.bus.stream import Stream
from memcoach.server.store import audit, cursors, finding, keys, rewriting, spend, tags
from memcoach.server.store.ledger import session_spend_key
from memcoach.server.store.lessons import RedisLessons
from memcoach.server.store.operator import children_of
from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store
from memcoach.wire import limits
from memcoach.wire.messages import Erasure
from memcoach.wire.subjects import STEPS, Address


async def forget(
    store: Store, stream: Stream, address: Address, author: str, bar: int | None = None
) -> bool:
    """Erases a session for an operator. Says whether there was one."""
    if erased := await erase_session(store, stream, address, bar):
        session, detail = address.session_id, _in_words(len(erased), bar)
        await audit.record(store, address.tenant, author, "forget", session=session, detail=detail)
    return bool(erased)


async def forget_labelled(
    store: Store,
    stream: Stream,
    tenant: str,
    labels: Mapping[str, str],
    author: str,
    bar: int | None = None,
) -> int:
    """Erases the sessions that have all of these labels, and their descendants. Counts them."""
    erased: set[Address] = set()
    ending = ", and then it was cut short"
    try:
        for address in await finding.labelled(store, tenant, labels, or_gone=True):
            if address not in erased:
                erased |= await erase_session(store, stream, address, bar)
            await finding.unlist(store, address, tags.of_start(None, labels))
        for key, value in labels.items():
            if not await finding.labelled(store, tenant, {key: value}):
                await spend.forget_label(store, tenant, key, value)
        await rewriting.ask(store)
        ending = ""
    finally:
        with anyio.CancelScope(shield=True):
            detail = _in_words(len(erased), bar) + ending
            await audit.record(store, tenant, author, "forget", labels=labels, detail=detail)
    return len(erased)


async def count_labelled(
    store: Store, stream: Stream, tenant: str, labels: Mapping[str, str]
) -> int:
    """How many sessions `forget_labelled` would erase."""
    listed = await finding.labelled(store, tenant, labels, or_gone=True)
    unvisited = [address for address in listed if await _is_known(store, stream, address)]
    found = set(unvisited)
    while unvisited:
        parent = unvisited.pop()
        for child in await children_of(store, parent):
            if child not in found and await _is_child(store, child, parent):
                found.add(child)
                unvisited.append(child)
    return len(found)


async def erase_session(
    store: Store, stream: Stream, address: Address, bar: int | None = None
) -> set[Address]:
    """Erases the session and its descendants. Returns those that any store knew of. `bar` is
    the seconds in which their ids cannot be used again."""
    if not await _is_known(store, stream, address):
        return set()
    family = (await store.parent_link(address)).family
    listings = [(address.beside(family.parent), address)] if family else []
    tags_of, unvisited = {address: await _erase(store, stream, address, bar)}, [address]
    while unvisited:
        parent = unvisited.pop()
        for child in await children_of(store, parent):
            listings.append((parent, child))
            if child not in tags_of and await _is_child(store, child, parent):
                tags_of[child] = await _erase(store, stream, child, bar)
                unvisited.append(child)
    with store_errors():
        for parent, child in reversed(listings):
            await store.client.hdel(keys.session_key(parent), f"c:{child.session}")
    for erased, its_tags in tags_of.items():
        await finding.unlist(store, erased, its_tags)
    await rewriting.ask(store)
    return set(tags_of)


async def seconds_barred(store: Store, address: Address) -> int:
    (until,), _, _ = await store.read(address, "", "barred_until")
    return max(math.ceil(int(until or 0) / 1e6 - time.time()), 0)


async def _is_known(store: Store, stream: Stream, address: Address) -> bool:
    """A tombstone counts, as its erasure may have been cut short."""
    with store_errors():
        if await store.client.exists(keys.session_key(address)):
            return True
    # Steps and lessons may both outlast their session.
    first = await stream.next(address.subject(STEPS), 0)
    return first is not None or await RedisLessons(store).taught_by(address)


async def _is_child(store: Store, child: Address, parent: Address) -> bool:
    """A listed child's id may since have been used for an unrelated session, which must stay."""
    link = await store.parent_link(child)
    return not link.started or link.is_child_of(parent.session_id)


async def _erase(store: Store, stream: Stream, address: Address, bar: int | None) -> list[str]:
    """Returns the session's tags. The erasure is itself a message in the stream, so it holds even
    if Redis is rolled back."""
    # The first purge makes room in a full stream; the second takes what slipped in between.
    await stream.purge(address)
    with store_errors():
        listed: list[Any] = await store.client.hkeys(keys.session_key(address))
    fields = [field.decode() for field in listed]
    writers = [f[2:] for f in fields if f.startswith("w:") and not f.startswith("w:#")]
    erasure = Erasure(tuple(writers[: limits.IDENTITIES]), bar)
    marker = await stream.append_erasure(address, erasure)
    await cursors.erase(store, address, marker, erasure)
    await stream.purge(address, before=marker.seq)
    await stream.recordings.purge(address)
    await RedisLessons(store).erase(address)
    with store_errors():
        await store.client.delete(session_spend_key(address))
    return [field[2:] for field in fields if field.startswith("t:")]


def _in_words(count: int, bar: int | None) -> str:
    return f"{counted(count, 'session')} erased" + ("" if bar is None else f", barred for {bar} s")
