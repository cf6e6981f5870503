"""Each tenant's mute and standing cues, in Redis. `tenant` is the encoded token."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from memcoach.core.standing import Standing
from memcoach.errors import StoreError
from memcoach.server.store.scripts import Scripts
from memcoach.wire.codec import encode

# How old a process's copy may be. Copies keep the cost of a step free of this key.
FRESH_SECONDS = 0.5
_KEPT_MS = 365 * 24 * 3600 * 1000
_MOST_COPIES = 10_000
_NOTHING = Standing()


class Standings:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts
        # When each copy was asked for, and the copy.
        self._copies: dict[str, tuple[float, asyncio.Task[Standing]]] = {}

    async def recent(self, tenant: str) -> Standing:
        """As of `FRESH_SECONDS` ago at most. While Redis fails, as it was last read."""
        now = time.monotonic()
        asked_at, copy = self._copies.get(tenant, (now, None))
        if copy is None or (copy.done() and now - asked_at >= FRESH_SECONDS):
            if len(self._copies) >= _MOST_COPIES:
                self._copies.clear()
            copy = asyncio.create_task(self._read_or(tenant, copy.result() if copy else _NOTHING))
            self._copies[tenant] = now, copy
        return copy.result() if copy.done() else await asyncio.shield(copy)

    async def read(self, tenant: str) -> Standing:
        return _decoded((await self._run(tenant))[1])

    async def update(self, tenant: str, change: Callable[[Standing], Standing]) -> Standing:
        """`change` finds the time in `changed_at`, and runs again if another update came first."""
        while True:
            now, stored = await self._run(tenant)
            old = _decoded(stored)
            new = change(replace(old, changed_at=max(now, old.changed_at + 1)))
            if (await self._run(tenant, stored, encode(new)))[1] == encode(new):
                return new

    async def _read_or(self, tenant: str, last: Standing) -> Standing:
        # One cluster node that is down must not stop the tenant's sessions on the others.
        with suppress(StoreError):
            return await self.read(tenant)
        return last

    def _run(self, tenant: str, *swap: bytes) -> asyncio.Future[tuple[int, bytes]]:
        return self._scripts.run("standing", [f"memcoach:{{t:{tenant}}}:standing"], _KEPT_MS, *swap)


def _decoded(stored: bytes) -> Standing:
    return msgspec.json.decode(stored, type=Standing) if stored else _NOTHING
