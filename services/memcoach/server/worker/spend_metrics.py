"""Today's spend and budgets as metrics. Only workers export them, as anyone who can call a gateway
can read its `/metrics`."""

import time

import anyio
import structlog

from memcoach.server import spending
from memcoach.server.spending import BudgetRow, Grouping, SpendReport
from memcoach.server.store import spend
from memcoach.server.store.sessions import Store
from memcoach.telemetry import metrics

log = structlog.get_logger(__name__)

# Tenants past these are added up under an empty name. Those nearest to their budgets go first.
MOST_TENANTS = 100
# For each key in `spend_labels`, the largest.
MOST_LABEL_SERIES = 100

_SAMPLE_SECONDS = 10
_WARN_AT = 0.8


class SpendMetrics:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The tenants that were past the warning's share of their budgets at the last sample.
        self._low: set[str] = set()

    async def sample_and_wait(self) -> None:
        settings, due = self._store.settings, time.monotonic() + _SAMPLE_SECONDS
        await self.sample()
        while time.monotonic() < due and self._store.settings is settings:
            await anyio.sleep(0.25)

    async def sample(self) -> None:
        store = self._store
        await spend.publish_budgets(store)
        report = await spending.report(store, None, Grouping(("tenant", "model", "policy")), 1)
        by_label = {
            key: await spending.report(
                store, None, Grouping(("tenant",), key), 1, MOST_LABEL_SERIES
            )
            for key in store.settings.spend_labels
        }
        _export(report, by_label)
        low = {row.tenant: row for row in report.budgets if _share_used(row) > _WARN_AT}
        for row in (low[tenant] for tenant in low.keys() - self._low):
            log.warning("budget running out", tenant=row.tenant, remaining=row.remaining)
        self._low = set(low)


def _export(report: SpendReport, by_label: dict[str, SpendReport]) -> None:
    for series in (metrics.spend, metrics.label_spend, metrics.budget, metrics.budget_left):
        series.clear()
    ranked = sorted(report.budgets, key=lambda row: (_share_used(row), row.spent), reverse=True)
    named = {row.tenant: row for row in ranked[:MOST_TENANTS]}
    for tenant, row in named.items():
        if row.budget is not None and row.remaining is not None:
            metrics.budget.set(row.budget, tenant)
            metrics.budget_left.set(row.remaining, tenant)
    for spent in report.rows:
        tenant = spent.tenant if spent.tenant in named else ""
        metrics.spend.add(spent.dollars, tenant, spent.model or "", spent.policy or "")
    for key, labelled in by_label.items():
        for spent in labelled.rows:
            metrics.label_spend.set(spent.dollars, spent.tenant or "", key, spent.label or "")


def _share_used(row: BudgetRow) -> float:
    return row.spent / row.budget if row.budget else 0.0
