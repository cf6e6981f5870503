"""The audit log over HTTP."""

from typing import Annotated

from msgspec import Meta, Struct

from memcoach.server.store import audit
from memcoach.server.store.sessions import Store


class AuditQuery(Struct):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: Annotated[
        str,
        Meta(pattern=r"^([1-9][0-9]{0,17}-[0-9]{1,18})?$(?!\n)", description="An answer's `next`."),
    ] = ""


class AuditPage(Struct):
    """`next` is the cursor of the page of older entries, if there are any."""

    entries: list[audit.AuditEntry]
    next: str | None


class Audit:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def audit(self, tenant: str, limit: int, cursor: str) -> AuditPage:
        """What the tenant's operators changed, the newest first."""
        found = await audit.read(self._store, tenant, limit + 1, cursor)
        return AuditPage(found[:limit], found[limit - 1].id if len(found) > limit else None)
