"""Hands a correction to its session, and waits to hear what came of it."""

import secrets
from typing import NamedTuple

import anyio
import msgspec
from msgspec import Struct

from memcoach.core import marks
from memcoach.core.correction import (
    Change,
    ChangeCue,
    ChangeEntry,
    Correction,
    Remove,
    SetMark,
    action_of,
)
from memcoach.core.log import Record
from memcoach.server.control.errors import NotFound, Refused, no_session
from memcoach.server.store import audit, keys
from memcoach.server.store.operator import show_session
from memcoach.server.store.sessions import Store
from memcoach.server.views import Detail
from memcoach.wire.subjects import Address

_POLL = 0.05


class Applied(Struct):
    """`id` is that of the entry, cue or reminder as it now is.

    If `applied` is false the wait ended first, as it does behind a slow review. The change is then
    queued, and the session's log will say what came of it.
    """

    applied: bool
    id: str | None = None


class Queued(NamedTuple):
    id: str
    # How many of the session's messages are answered once it is.
    mark: int
    children: list[Address]


async def correct(
    store: Store, address: Address, author: str, change: Change, wait: float
) -> Applied:
    if (detail := await show_session(store, address)) is None:
        raise no_session(address)
    target = _target(change, detail)
    if (queued := await queue(store, address, author, change)) is None:
        raise no_session(address)
    action, session = action_of(change), address.session_id
    await audit.record(store, address.tenant, author, action, session=session, detail=target)
    with anyio.move_on_after(wait):
        while (progress := await store.marks(address)) and progress.answered < queued.mark:
            await anyio.sleep(_POLL)
        try:
            return await _outcome(store, address, queued.id)
        except Refused as refusal:
            cause = f"{action}: {refusal}"
            await audit.record(
                store, address.tenant, author, "refused", session=session, detail=cause
            )
            raise
    return Applied(False)


async def queue(store: Store, address: Address, author: str, change: Change) -> Queued | None:
    """None if there is no such session."""
    correction = Correction(secrets.token_hex(6), author, change)
    entry, action = keys.write_correction(correction), action_of(change)
    found = await store.run_on_shard("correct", keys.shard_of(address), str(address), entry, action)
    if not found:
        return None
    mark, children = found
    return Queued(correction.id, mark, [address._replace(session=c.decode()) for c in children])


def _target(change: Change, detail: Detail) -> str:
    """What the change is aimed at, for the audit log. Raises if the session has no such thing."""
    state = detail.state
    entries, cues = [e.id for e in state.bank.entries], [cue.id for cue in state.cues]
    match change:
        case ChangeEntry(id) | Remove(id, "entry"):
            kind, known = "entry", entries
        case ChangeCue(id):
            kind, known = "armed cue", cues
        case Remove(id):
            kind, known = "armed cue or ban", [*cues, *(ban.id for ban in state.bans)]
        case SetMark(id):
            kind, known = "reminder or objection", [*marks.markable(detail.reviews), *state.marks]
        case _:
            return ""
    if id not in known:
        raise NotFound(f"The session has no {kind} {id[:80]!r}.")
    return f"{id} {change.mark or 'unmarked'}" if isinstance(change, SetMark) else id


async def _outcome(store: Store, address: Address, id: str) -> Applied:
    (is_open,), (log,), _ = await store.read(address, "log", "open")
    if not is_open:
        raise no_session(address)
    records = (msgspec.json.decode(entry, type=Record) for entry in reversed(log))
    found = next((item for r in records for item in r.corrections if item.id == id), None)
    if found is None:
        raise Refused("The worker passed over this change. Is it still of release 1?")
    if found.refused:
        raise Refused(f"Nothing was changed: {found.refused}.")
    return Applied(True, found.item)
