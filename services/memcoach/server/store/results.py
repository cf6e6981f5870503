"""Reads the results of experiments, which commit.lua writes. `tenant` is the encoded token."""

from collections import Counter
from collections.abc import AsyncIterator
from urllib.parse import unquote

import msgspec

from memcoach.research.lift.result import Result
from memcoach.server.store.keys import PREFIXES
from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store
from memcoach.wire.subjects import token
from memcoach.wire.text import as_text

_ROW = msgspec.json.Decoder(Result)


async def experiments(store: Store, tenant: str) -> list[str]:
    """Their names, the most recently active first."""
    latest: Counter[str] = Counter()
    with store_errors():
        for prefix in PREFIXES:
            found = store.client.zscan_iter(f"{prefix}experiments:{tenant}")
            latest |= Counter({unquote(name): int(at) async for name, at in found})
    return [name for name, _ in latest.most_common()]


async def results(store: Store, tenant: str, experiment: str) -> AsyncIterator[Result]:
    """In no order, and one by one: there can be millions."""
    with store_errors():
        for prefix in PREFIXES:
            key = f"{prefix}results:{tenant}:{token(as_text(experiment))}"
            # A scan can give a field twice.
            seen: set[bytes] = set()
            async for row, stored in store.client.hscan_iter(key, count=1000):
                if row not in seen:
                    seen.add(row)
                    yield _ROW.decode(stored)
