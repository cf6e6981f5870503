"""The audit log: who changed what in a tenant, and when. `tenant` is the encoded token."""

import logging
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store
from memcoach.wire.codec import encode
from memcoach.wire.text import as_text, clip

log = logging.getLogger("memcoach.audit")
# A service that logs only warnings must still keep its audit trail.
log.setLevel(logging.INFO)

MOST_ENTRIES = 10_000
_TEXT_CHARS = 300


class AuditEntry(Struct, frozen=True):
    """One change by an operator. `time` is in seconds since 1970."""

    author: str
    action: str
    session: str | None = None
    labels: dict[str, str] = {}
    scope: str | None = None
    detail: str = ""
    time: float = 0.0
    id: str = ""


async def record(
    store: Store,
    tenant: str,
    author: str,
    action: str,
    *,
    session: str | None = None,
    labels: Mapping[str, str] = {},
    scope: str | None = None,
    detail: str = "",
) -> None:
    """`detail` may hold ids and counts. It outlives an erasure, so never a session's content."""
    entry = AuditEntry(
        _short(author), action, session and _short(session), dict(labels), scope, _short(detail)
    )
    given = {name: value for name, value in asdict(entry).items() if value}
    # Logged first, so that the change leaves a trace even if Redis is down.
    log.info("audit", extra={"tenant": unquote(tenant), **given})
    await store.scripts.run("audit", [_key(tenant)], encode(given), MOST_ENTRIES, _kept_ms(store))


async def read(store: Store, tenant: str, limit: int, before: str = "") -> list[AuditEntry]:
    """The newest first. `before` is the id of an entry, to read on from."""
    newest, oldest = f"({before}" if before else "+", round(time.time() * 1000) - _kept_ms(store)
    with store_errors():
        found: Any = await store.client.xrevrange(_key(tenant), newest, max(oldest, 0), limit)
    return [_entry(id.decode(), fields[b"entry"]) for id, fields in found]


def _entry(id: str, stored: bytes) -> AuditEntry:
    milliseconds = int(id.partition("-")[0])
    return replace(msgspec.json.decode(stored, type=AuditEntry), time=milliseconds / 1000, id=id)


def _key(tenant: str) -> str:
    return f"memcoach:{{t:{tenant}}}:audit"


def _kept_ms(store: Store) -> int:
    return max(round(store.settings.audit_expiry * 1000), 1)


def _short(text: str) -> str:
    return clip(as_text(text), _TEXT_CHARS)
