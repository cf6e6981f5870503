"""Spend and budgets, as the command, the gateway and the metrics report them."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import Struct

from memcoach.engine.models.ledger import micros, today
from memcoach.errors import ConfigError
from memcoach.server.store import spend
from memcoach.server.store.sessions import Store
from memcoach.server.store.spend import Amount, Row
from memcoach.wire.session_labels import KEY_PATTERN
from memcoach.wire.subjects import tenant_token

COLUMNS = ("tenant", "day", "model", "policy")


class Grouping(NamedTuple):
    columns: tuple[str, ...]
    # A label's key.
    label: str | None = None

    @classmethod
    def parse(cls, texts: Iterable[str]) -> "Grouping":
        """Each text has one name, or several with commas between."""
        given = (name.strip() for text in texts for name in text.split(","))
        names = dict.fromkeys(filter(None, given))
        labels = [name for name in names if name not in COLUMNS]
        keys = [name.removeprefix("label:") for name in labels if name.startswith("label:")]
        if (
            len(labels) > 1
            or len(keys) < len(labels)
            or (keys and not re.match(KEY_PATTERN, keys[0]))
        ):
            raise ConfigError(
                f"Group by any of {', '.join(COLUMNS)} and one label:KEY,"
                f" not by {', '.join(labels)[:100]}."
            )
        return cls(tuple(name for name in names if name in COLUMNS), *keys)

    @property
    def names(self) -> list[str]:
        return [*self.columns, *([f"label:{self.label}"] if self.label else [])]


class SpendRow(Struct):
    """A field that the rows are not grouped by is null, and so is `label` for spend without one.
    `dollars` leaves out the `unpriced` calls, whose cost is unknown."""

    tenant: str | None
    day: str | None
    model: str | None
    policy: str | None
    label: str | None
    dollars: float
    calls: int
    unpriced: int


class BudgetRow(Struct):
    """Today's, in dollars. `spent` includes what is reserved for calls in flight."""

    tenant: str
    budget: float | None
    spent: float
    remaining: float | None


class SpendReport(Struct):
    """Days are UTC. `dollars` includes the `left_out` rows past the limit, which are the smallest.
    `labels` are the keys that the rows could be grouped by."""

    first_day: str
    last_day: str
    by: list[str]
    dollars: float
    rows: list[SpendRow]
    left_out: int
    budgets: list[BudgetRow]
    labels: list[str]


class _Group(NamedTuple):
    tenant: str | None
    day: str | None
    model: str | None
    policy: str | None
    label: str | None


async def report(
    store: Store, tenant: str | None, by: Grouping, days: int, limit: int | None = None
) -> SpendReport:
    """Of the tenant with that token, or of all. The `days` end with today."""
    span, budgets = range(today() - days + 1, today() + 1), await spend.budgets(store)
    if tenant:
        tenants = [tenant]
    else:
        tenants = sorted(
            {*map(tenant_token, budgets.listed), *await spend.spenders(store, span[0])}
        )
    sums: dict[_Group, Amount] = {}
    label_keys: set[str] = set()
    for token in tenants:
        for day, found in (await spend.read_days(store, token, span)).items():
            label_keys |= found.label_keys
            rows = found.rows
            if by.label and by.label in found.label_keys:
                rows = _split(rows, await spend.read_label(store, token, day, by.label))
            _add(sums, by.columns, {"tenant": unquote(token), "day": _date(day)}, rows)

    largest = sorted(sums.items(), key=lambda item: (item[1], str(item[0])), reverse=True)
    shown = sorted(largest[:limit], key=lambda item: item[0].day or "")
    return SpendReport(
        _date(span[0]),
        _date(span[-1]),
        by.names,
        sum(amount.micros for amount in sums.values()) / 1e6,
        [SpendRow(*group, a.micros / 1e6, a.calls, a.unpriced) for group, a in shown],
        len(sums) - len(shown),
        [await _budget(store, token, span[-1], budgets) for token in tenants],
        sorted(label_keys),
    )


def _split(totals: dict[Row, Amount], labelled: dict[Row, Amount]) -> dict[Row, Amount]:
    """The labelled rows, and what is left of the totals."""
    rest = dict(totals)
    for row, amount in labelled.items():
        whole = row._replace(label=None)
        rest[whole] = rest.get(whole, Amount()).plus(amount, -1)
    # A call booked between the two readings is among the labelled ones only.
    return labelled | {row: left for row, left in rest.items() if left.calls > 0 and min(left) >= 0}


def _add(
    sums: dict[_Group, Amount],
    columns: Sequence[str],
    place: dict[str, str],
    rows: dict[Row, Amount],
) -> None:
    for row, amount in rows.items():
        fields = place | {"model": row.model, "policy": row.policy}
        group = _Group._make([*(fields[n] if n in columns else None for n in COLUMNS), row.label])
        sums[group] = sums.get(group, Amount()).plus(amount)


async def _budget(store: Store, tenant: str, day: int, budgets: spend.Budgets) -> BudgetRow:
    budget = budgets.listed.get(unquote(tenant), budgets.others)
    spent = await spend.against_budget(store, tenant, day)
    remaining = None if budget is None else max(micros(budget) - spent, 0) / 1e6
    return BudgetRow(unquote(tenant), budget, spent / 1e6, remaining)


def _date(day: int) -> str:
    return (date(1970, 1, 1) + timedelta(day)).isoformat()
