"""Mutes, corrections, standing cues and marks over HTTP."""

from typing import Annotated
from urllib.parse import unquote

from msgspec import Meta, Struct

from memcoach.client.connection import Connection
from memcoach.core.correction import AddCue, Remove, SetMark
from memcoach.server.control import mutes, standing_cues
from memcoach.server.control.corrections import Applied, correct
from memcoach.server.control.requests import (
    CueChange,
    EntryChange,
    NewCue,
    NewEntry,
    NewMark,
    Selection,
)
from memcoach.server.control.standing_cues import ListedCue, StandingCues
from memcoach.server.gateway.bodies import LONGEST_WAIT
from memcoach.server.store.sessions import Store
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import Address


class CorrectionQuery(Struct):
    wait: Annotated[
        float, Meta(ge=0, le=LONGEST_WAIT, description="Seconds to wait for a worker to apply it.")
    ] = 10


class ListedCues(Struct):
    cues: list[ListedCue]


class Control:
    def __init__(self, bus: Connection, store: Store) -> None:
        self._bus, self._store = bus, store

    async def mute(self, tenant: str, author: str, body: Selection) -> mutes.Switched:
        """Silence sessions and their children. `all` also covers those that start later."""
        return await mutes.switch(self._store, self._bus, tenant, author, body, muted=True)

    async def unmute(self, tenant: str, author: str, body: Selection) -> mutes.Switched:
        """Undo a mute. For each session, the latest mute or unmute that covers it holds."""
        return await mutes.switch(self._store, self._bus, tenant, author, body, muted=False)

    async def tenant_mute(self, tenant: str) -> mutes.TenantMute:
        """Whether the whole tenant is muted."""
        return await mutes.of_tenant(self._store, tenant)

    async def add_entry(
        self, address: Address, author: str, body: NewEntry, wait: float
    ) -> Applied:
        """Add an entry to the session's bank."""
        change = body.change(self._masker(address.tenant))
        return await correct(self._store, address, author, change, wait)

    async def change_entry(
        self, address: Address, item: str, author: str, body: EntryChange, wait: float
    ) -> Applied:
        """Reword, pin or unpin an entry."""
        change = body.change(item, self._masker(address.tenant))
        return await correct(self._store, address, author, change, wait)

    async def delete_entry(self, address: Address, item: str, author: str, wait: float) -> Applied:
        """Delete an entry, even a pinned one or a requirement."""
        return await correct(self._store, address, author, Remove(item, "entry"), wait)

    async def add_cue(self, address: Address, author: str, body: NewCue, wait: float) -> Applied:
        """Arm a pinned cue in the session."""
        change = AddCue(body.cue(self._masker(address.tenant)))
        return await correct(self._store, address, author, change, wait)

    async def change_cue(
        self, address: Address, item: str, author: str, body: CueChange, wait: float
    ) -> Applied:
        """Change, pin or unpin one of the session's cues."""
        change = body.change(item, self._masker(address.tenant))
        return await correct(self._store, address, author, change, wait)

    async def delete_cue(self, address: Address, item: str, author: str, wait: float) -> Applied:
        """Withdraw one of the session's cues, or lift a ban by its id."""
        return await correct(self._store, address, author, Remove(item, "cue"), wait)

    async def set_mark(
        self, address: Address, item: str, author: str, body: NewMark, wait: float
    ) -> Applied:
        """Mark a reminder or an objection as useful or wrong. It overrules a host's mark."""
        return await correct(self._store, address, author, SetMark(item, body.mark), wait)

    async def delete_mark(self, address: Address, item: str, author: str, wait: float) -> Applied:
        """Take the mark off a reminder or an objection."""
        return await correct(self._store, address, author, SetMark(item, None), wait)

    async def standing_cues(self, tenant: str) -> ListedCues:
        """List the cues that stand in all of the tenant's sessions."""
        return ListedCues(await standing_cues.listed(self._store, tenant))

    async def add_standing_cue(self, tenant: str, author: str, body: NewCue) -> ListedCue:
        """Set a cue for all of the tenant's sessions, live and future."""
        return await self._standing(tenant, author).add(body.cue(self._masker(tenant)))

    async def change_standing_cue(
        self, tenant: str, item: str, author: str, body: CueChange
    ) -> ListedCue:
        """Change a standing cue. It gets a new id."""
        return await self._standing(tenant, author).change(body.change(item, self._masker(tenant)))

    async def delete_standing_cue(self, tenant: str, item: str, author: str) -> None:
        """Delete a standing cue."""
        await self._standing(tenant, author).delete(item)

    def _standing(self, tenant: str, author: str) -> StandingCues:
        return StandingCues(self._store, self._bus, tenant, author)

    def _masker(self, tenant: str) -> Masker:
        return self._store.settings.of(unquote(tenant)).masker
