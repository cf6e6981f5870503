"""What each tenant spent on each UTC day. `tenant` is the encoded token, and money is in millionths
of a dollar. The keys share their tenant's hash tag:

    day:<day>                  string  what the budget is held to, calls in flight included
    spend:<day>                hash    '["model","policy"]' to "micros calls unpriced"
    spend:<day>:labels         set     the labels' keys that have rows
    spend:<day>:label:<key>    hash    as `spend:<day>`, with a line end and the value after it
    spend:erased               zset    hashes of labels lately erased, by when
    spend:booked:<id>          string  kept for a minute, so that a retry books nothing
"""

import asyncio
import hashlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from memcoach.engine.models.ledger import Charge, today
from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store
from memcoach.settings import MOST_SPEND_DAYS
from memcoach.wire.codec import encode

# For one tenant and day. What is past either counts as having no such label.
MOST_LABEL_KEYS, MOST_LABEL_ROWS = 32, 5_000

_SPENDERS, _BUDGETS = "memcoach:spenders", "memcoach:budgets"
# A call that was under way at an erasure ends within this, and must not bring the label back.
_ERASED_SECONDS = 900


class Amount(NamedTuple):
    micros: int = 0
    calls: int = 0
    unpriced: int = 0

    def plus(self, other: "Amount", sign: int = 1) -> "Amount":
        return Amount(*(mine + sign * its for mine, its in zip(self, other, strict=True)))


class Row(NamedTuple):
    model: str
    policy: str
    label: str | None = None


class Day(NamedTuple):
    rows: dict[Row, Amount]
    label_keys: set[str]


class Budgets(msgspec.Struct):
    """Each listed tenant's dollars for a day, by its name, and those of any other."""

    listed: dict[str, float | None]
    others: float | None


def budget_key(tenant: str, day: int) -> str:
    return f"memcoach:{{t:{tenant}}}:day:{day}"


async def book(store: Store, charge: Charge) -> None:
    tenant, day, labels = charge.tenant, charge.day, charge.account.labels
    rows, kept = _key(tenant, day), max(round(store.settings.spend_expiry * 1000), 1)
    keys = [budget_key(tenant, day), rows, f"{rows}:labels", _key(tenant, "erased")]
    keys.append(_key(tenant, f"booked:{charge.id}"))
    booked = store.scripts.run(
        "book", [*keys, *(f"{rows}:label:{key}" for key in labels)],
        encode([charge.model, charge.account.policy]), charge.micros, int(not charge.priced),
        0 if charge.reserved else charge.micros, kept, MOST_LABEL_KEYS, MOST_LABEL_ROWS,
        *(part for key, value in labels.items() for part in (key, value, _hash(key, value))),
    )  # fmt: skip
    await asyncio.gather(booked, store.scripts.run("note_spender", [_SPENDERS], tenant, day, kept))


async def spenders(store: Store, since: int) -> list[str]:
    with store_errors():
        found: Any = await store.client.zrangebyscore(_SPENDERS, since, "+inf")
    return [tenant.decode() for tenant in found]


async def read_days(store: Store, tenant: str, days: range) -> dict[int, Day]:
    pipeline = store.client.pipeline(transaction=False)
    for day in days:
        pipeline.hgetall(_key(tenant, day))
        pipeline.smembers(f"{_key(tenant, day)}:labels")
    with store_errors():
        found = await pipeline.execute()
    return {
        day: Day(_rows(rows), {key.decode() for key in label_keys})
        for day, rows, label_keys in zip(days, found[::2], found[1::2], strict=True)
        if rows
    }


async def read_label(store: Store, tenant: str, day: int, key: str) -> dict[Row, Amount]:
    reading: Any = store.client.hgetall(f"{_key(tenant, day)}:label:{key}")
    with store_errors():
        return _rows(await reading)


async def against_budget(store: Store, tenant: str, day: int) -> int:
    with store_errors():
        return int(await store.client.get(budget_key(tenant, day)) or 0)


async def forget_label(store: Store, tenant: str, key: str, value: str) -> None:
    """Takes the value out of every day. Its spend stays in the totals."""
    erased, now, last = _key(tenant, "erased"), time.time(), today()
    pipeline = store.client.pipeline(transaction=False)
    pipeline.zadd(erased, {_hash(key, value): now})
    pipeline.zremrangebyscore(erased, "-inf", now - _ERASED_SECONDS)
    pipeline.expire(erased, _ERASED_SECONDS)
    with store_errors():
        await pipeline.execute()
    days = await read_days(store, tenant, range(last - MOST_SPEND_DAYS - 1, last + 1))
    pipeline = store.client.pipeline(transaction=False)
    for day, found in days.items():
        fields = (f"{encode(row[:2]).decode()}\n{value}" for row in found.rows)
        pipeline.hdel(f"{_key(tenant, day)}:label:{key}", *fields)
    with store_errors():
        await pipeline.execute()


async def publish_budgets(store: Store) -> None:
    """So that a command or a gateway reports the budgets that the workers hold tenants to."""
    with store_errors():
        await store.client.set(_BUDGETS, encode(_budgets_in_settings(store)), ex=86_400)


async def budgets(store: Store) -> Budgets:
    with store_errors():
        published = await store.client.get(_BUDGETS)
    if published is None:
        return _budgets_in_settings(store)
    return msgspec.json.decode(published, type=Budgets)


def _budgets_in_settings(store: Store) -> Budgets:
    settings = store.settings
    listed = {tenant: settings.of(tenant).tenant_budget for tenant in settings.tenants}
    return Budgets(listed, settings.tenant_budget)


def _rows(stored: Mapping[bytes, bytes]) -> dict[Row, Amount]:
    rows = {}
    for field, amount in stored.items():
        coach, _, label = field.partition(b"\n")
        model, policy = msgspec.json.decode(coach)
        rows[Row(model, policy, label.decode() or None)] = Amount(*map(int, amount.split()))
    return rows


def _key(tenant: str, name: int | str) -> str:
    return f"memcoach:{{t:{tenant}}}:spend:{name}"


def _hash(key: str, value: str) -> str:
    return hashlib.blake2s(f"{key}={value}".encode(), digest_size=10).hexdigest()
