"""`memcoach sessions`: finds a tenant's sessions."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Literal

from msgspec.structs import asdict
from rich.table import Table
from typer import Option

from memcoach.cli import options
from memcoach.cli.servers import with_store
from memcoach.cli.terminal import errors, out, plain, print_json
from memcoach.server.listing import ListQuery, Order, Sort
from memcoach.server.views import SessionRow
from memcoach.settings import load_settings
from memcoach.wire.numbers import money
from memcoach.wire.subjects import DEFAULT_TENANT, tenant_token


def sessions(
    search: Annotated[str, Option("--search", "-q", help="Part of an id, in any case.")] = "",
    trouble: Annotated[
        bool, Option("--trouble", help="Only those failing, looping or degraded.")
    ] = False,
    label: options.Labels = None,
    scope: Annotated[str, Option(help="Only those in this scope.")] = "",
    policy: Annotated[str, Option(help="Only those under this policy.")] = "",
    state: Annotated[Literal["open", "finished"] | None, Option(help="Only such sessions.")] = None,
    degraded: Annotated[
        str, Option(metavar="CAUSE", help="Only those degraded for this cause, or for any.")
    ] = "",
    sort: Annotated[Sort, Option(help="What to sort by.")] = "active",
    order: Annotated[Order, Option(help="desc puts the latest or largest first.")] = "desc",
    limit: Annotated[int, Option(min=1, help="How many to list.")] = 1000,
    cursor: Annotated[str, Option(help="Go on from where an earlier list ended.")] = "",
    tenant: options.Tenant = DEFAULT_TENANT,
    json: options.Json = False,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """List sessions, by default the most recently active first."""
    with options.server_extra("sessions"):
        from memcoach.server.store.finding import list_sessions
    settings, token = load_settings(config, redis_url=redis_url), tenant_token(tenant)
    query = ListQuery(
        search, limit, trouble, tuple(label or ()), scope, policy, state or "", degraded,
        sort, order, cursor,
    )  # fmt: skip
    page = with_store(settings, lambda store: list_sessions(store, token, query))
    if json:
        for item in page.sessions:
            print_json(asdict(item))
    elif page.sessions:
        _print_table(page.sessions)
    else:
        filtered = query != ListQuery(limit=limit, sort=sort, order=order)
        out.print(plain(f"The tenant {tenant!r} has no {'such ' * filtered}sessions."))
    if page.next:
        errors.print(plain(f"There are more: add --cursor {page.next}", "dim"), soft_wrap=True)


def _print_table(rows: Sequence[SessionRow]) -> None:
    table = Table(
        "Session", "Policy", "State", "Steps", "Answered", "Entries", "Cost", "Idle", box=None
    )
    table.columns[0].overflow = "fold"
    for item in rows:
        state = item.trouble.kind if item.trouble else item.state
        state += ", muted" * item.muted
        cells = (item.session, item.policy, state, item.steps, item.answered, item.entries)
        more = (money(item.cost, priced=item.priced), timedelta(seconds=round(item.idle_seconds)))
        table.add_row(*(plain(str(cell)) for cell in (*cells, *more)))
    out.print(table)
    # A sentence has no room in the table on an ordinary terminal.
    troubles = [(item.session, item.trouble.text) for item in rows if item.trouble]
    if troubles:
        out.print()
    for session, text in troubles:
        out.print(plain(f"{session}: ", "red") + plain(text), soft_wrap=True)
