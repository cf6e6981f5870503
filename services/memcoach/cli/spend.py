"""`memcoach spend`: what the coach's models cost, and what is left of today's budgets."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import msgspec
from rich.table import Column, Table
from typer import Option

from memcoach.cli import options
from memcoach.cli.servers import with_store
from memcoach.cli.terminal import out, plain, print_json
from memcoach.core.recap import counted
from memcoach.settings import MOST_SPEND_DAYS, load_settings
from memcoach.wire.numbers import money
from memcoach.wire.subjects import tenant_token

if TYPE_CHECKING:
    from memcoach.server.spending import BudgetRow, SpendReport


def spend(
    by: Annotated[
        list[str] | None,
        Option(help="tenant, day, model, policy or label:KEY. Repeat it. Default: tenant."),
    ] = None,
    days: Annotated[
        int, Option(min=1, max=MOST_SPEND_DAYS, help="UTC days, ending with today.")
    ] = 30,
    tenant: Annotated[str | None, Option(help="Default: all tenants.")] = None,
    limit: Annotated[int, Option(min=1, help="The most rows, keeping the largest.")] = 1000,
    json: options.Json = False,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Show what was spent on models, and what is left of today's budgets."""
    with options.server_extra("spend"):
        from memcoach.server import spending
    grouping = spending.Grouping.parse(by or ["tenant"])
    token = None if tenant is None else tenant_token(tenant)
    report = with_store(
        load_settings(config, redis_url=redis_url),
        lambda store: spending.report(store, token, grouping, days, limit),
    )
    if json:
        print_json(msgspec.to_builtins(report))
        return
    total = money(report.dollars, priced=not any(row.unpriced for row in report.rows))
    out.print(plain(f"{total} from {report.first_day} to {report.last_day} (UTC).", "bold"))
    if report.rows:
        out.print(_spend_table(report))
    if report.left_out:
        out.print(plain(f"{counted(report.left_out, 'smaller row')} left out. Raise --limit."))
    if budgets := [row for row in report.budgets if row.budget is not None]:
        out.print()
        out.print(_budget_table(budgets))


def _spend_table(report: "SpendReport") -> Table:
    fields = [name.partition(":")[0] for name in report.by]
    rows = (
        (
            *(getattr(row, field) or "(none)" for field in fields),
            f"{row.calls:,}",
            money(row.dollars, priced=not row.unpriced),
        )
        for row in report.rows
    )
    names = [name.partition(":")[2] or name.title() for name in report.by]
    return _table(names, ("Calls", "Spend"), rows)


def _budget_table(budgets: Sequence["BudgetRow"]) -> Table:
    rows = (
        (row.tenant, *(money(dollars or 0) for dollars in (row.budget, row.spent, row.remaining)))
        for row in budgets
    )
    return _table(["Tenant"], ("Budget today", "Spent", "Left"), rows)


def _table(names: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(
        *(Column(plain(name), overflow="fold") for name in names),
        *(Column(name, justify="right", no_wrap=True) for name in figures),
        box=None,
    )
    for row in rows:
        table.add_row(*map(plain, row))
    return table
