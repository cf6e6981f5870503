"""`memcoach audit`: what operators changed."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec.structs import asdict
from rich.table import Table
from typer import Option

from memcoach.cli import options
from memcoach.cli.servers import with_store
from memcoach.cli.terminal import out, plain, print_json
from memcoach.settings import load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, tenant_token


def audit(
    tenant: options.Tenant = DEFAULT_TENANT,
    limit: Annotated[int, Option(min=1, max=10_000, help="How many to list.")] = 100,
    json: options.Json = False,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """List what a tenant's operators changed, the newest first."""
    with options.server_extra("audit"):
        from memcoach.server.store.audit import read
    settings, token = load_settings(config, redis_url=redis_url), tenant_token(tenant)
    entries = with_store(settings, lambda store: read(store, token, limit))
    if json:
        for entry in entries:
            print_json(asdict(entry))
        return
    table = Table("Time (UTC)", "Author", "Action", "On", "Detail", box=None)
    for column in table.columns:
        column.overflow = "fold"
    for entry in entries:
        when = f"{datetime.fromtimestamp(entry.time, UTC):%Y-%m-%d %H:%M:%S}"
        labels = (f"{key}={value}" for key, value in entry.labels.items())
        targets = filter(None, (entry.session, *labels, entry.scope and f"scope {entry.scope}"))
        cells = (when, entry.author, entry.action, ", ".join(targets), entry.detail)
        table.add_row(*map(plain, cells))
    out.print(table if entries else plain(f"The audit log of the tenant {tenant!r} is empty."))
