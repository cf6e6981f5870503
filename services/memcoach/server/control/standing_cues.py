"""Cues that stand in every session of a tenant. `tenant` is the encoded token."""

from collections.abc import Callable

import anyio
from msgspec import Struct
from msgspec.structs import replace

from memcoach.client.connection import Connection
from memcoach.core.calls.cues import STANDING
from memcoach.core.correcting import changed_cue
from memcoach.core.correction import ChangeCue
from memcoach.core.standing import Standing, StandingCue
from memcoach.server.control import announcing
from memcoach.server.control.errors import NotFound, Refused
from memcoach.server.store import audit
from memcoach.server.store.sessions import Store
from memcoach.server.store.standing import FRESH_SECONDS
from memcoach.wire.messages import Cue

# Each is in every verdict, and is matched against every call.
MOST_STANDING = 16


class ListedCue(Struct):
    id: str
    tool: str
    contains: tuple[str, ...]
    text: str
    author: str


class StandingCues:
    def __init__(self, store: Store, bus: Connection, tenant: str, author: str) -> None:
        self._store, self._bus, self._tenant, self._author = store, bus, tenant, author

    async def add(self, cue: Cue) -> ListedCue:
        standing = await self._update("add_standing_cue", "", lambda old: self._with(old, cue))
        return _listed(standing.cues[-1])

    async def change(self, change: ChangeCue) -> ListedCue:
        if change.pinned is False:
            raise Refused("A standing cue is always pinned. Delete it instead.")

        def changed(old: Standing) -> Standing:
            cue, rest = _without(old, change.id)
            return self._with(rest, changed_cue(cue, change))

        return _listed((await self._update("change_standing_cue", change.id, changed)).cues[-1])

    async def delete(self, id: str) -> None:
        await self._update("delete_standing_cue", id, lambda old: _without(old, id)[1])

    def _with(self, standing: Standing, cue: Cue) -> Standing:
        if len(standing.cues) >= MOST_STANDING:
            raise Refused(f"A tenant may have {MOST_STANDING} standing cues. Delete one first.")
        for other in (item.cue for item in standing.cues):
            if (other.tool, other.contains) == (cue.tool, cue.contains):
                raise Refused(f"The standing cue {other.id} matches the same calls. Change that.")
        number = standing.cues_issued + 1
        added = StandingCue(replace(cue, id=f"{STANDING}{number}"), self._author)
        return replace(standing, cues=(*standing.cues, added), cues_issued=number)

    async def _update(
        self, action: str, old_id: str, change: Callable[[Standing], Standing]
    ) -> Standing:
        store, tenant = self._store, self._tenant
        standing = await store.standings.update(tenant, change)
        new_id = "" if action == "delete_standing_cue" else standing.cues[-1].cue.id
        detail = " to ".join(filter(None, (old_id, new_id)))
        await audit.record(store, tenant, self._author, action, detail=detail)
        await anyio.sleep(FRESH_SECONDS)
        await announcing.refresh(store, self._bus, tenant)
        await announcing.confirm(self._bus)
        return standing


async def listed(store: Store, tenant: str) -> list[ListedCue]:
    return [_listed(item) for item in (await store.standings.read(tenant)).cues]


def _listed(item: StandingCue) -> ListedCue:
    return ListedCue(item.cue.id, item.cue.tool, item.cue.contains, item.cue.text, item.author)


def _without(standing: Standing, id: str) -> tuple[Cue, Standing]:
    """The cue with this id, and what is left."""
    for item in standing.cues:
        if item.cue.id == id:
            rest = tuple(other for other in standing.cues if other is not item)
            return item.cue, replace(standing, cues=rest)
    raise NotFound(f"The tenant has no standing cue {id[:80]!r}.")
