"""`memcoach check-settings`: reads the settings as a worker and a gateway would."""

from pathlib import Path
from typing import Annotated, Any

import anyio
from rich.table import Table
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.terminal import out, plain, print_json
from memcoach.core.recap import counted
from memcoach.engine.models import check_model
from memcoach.engine.models.callers import Callers, model_uses
from memcoach.engine.models.ledger import LocalLedger
from memcoach.engine.models.prices import Prices
from memcoach.errors import ConfigError
from memcoach.settings import Settings, Source, naming_tenant, read_text
from memcoach.settings.tokens import read_grants
from memcoach.wire.numbers import money


def check_settings(
    file: Annotated[
        Path | None, Argument(help="A TOML settings file. Default: MEMCOACH_CONFIG.")
    ] = None,
    tokens: Annotated[Path | None, Option(help="A file of tokens. Default: `tokens_file`.")] = None,
    secrets: Annotated[
        bool, Option(help="Also read the keys and tokens that the settings name.")
    ] = True,
    model: options.Model = None,
    policy: options.Policy = None,
    json: options.Json = False,
) -> None:
    """Check settings and tokens, and show each tenant's coach. No server or model is called."""
    source = Source(file, model=model, policy=policy, tokens_file=tokens and str(tokens))
    if not (source.path or tokens):
        raise ConfigError("Name a settings file, or a file of tokens with --tokens.")
    if source.path and not read_text(source.path).strip():
        raise ConfigError(f"{source.path} is empty, which a running service would refuse.")
    settings = source.load()
    check(settings, secrets=secrets)
    grants = read_grants(settings) if secrets or tokens else {}
    coaches = [_coach(tenant, own) for tenant, own in settings.of_each().items()]
    if json:
        for coach in coaches:
            coach["tokens"] = sum(g.tenant_name == coach["tenant"] for g in grants.values())
            print_json(coach)
        return
    out.print(_table(coaches))
    read = f"with {counted(len(grants), 'token')}" if secrets or tokens else "keys and tokens aside"
    out.print(plain(f"The settings are good, {read}."))


def check(settings: Settings, *, secrets: bool = True) -> None:
    """Raises what a worker would."""
    if secrets:
        anyio.run(_open_and_close, settings)
        return
    settings.check_policies()
    for tenant, _, own in model_uses(settings):
        if own.model:
            with naming_tenant(tenant):
                check_model(own)
                Prices(own.model, own).check(own)


async def _open_and_close(settings: Settings) -> None:
    callers = Callers(settings, LocalLedger())
    try:
        callers.open_all(settings)
    finally:
        await callers.aclose()


def _coach(tenant: str | None, own: Settings) -> dict[str, Any]:
    allowed = list(filter(own.allows, own.policies))
    return {
        "tenant": tenant,
        "policy": own.policy_name(None),
        "model": own.under(None).model,
        "arms": own.experiment and own.experiment.arms,
        "tenant_budget": own.tenant_budget,
        "allowed_policies": None if own.allowed_policies is None else allowed,
    }


def _table(coaches: list[dict[str, Any]]) -> Table:
    table = Table("Tenant", "Policy", "Model", "A day", "May name", box=None)
    for column in table.columns:
        column.overflow = "fold"
    for coach in sorted(coaches, key=lambda coach: coach["tenant"] is None):
        arms, budget = coach["arms"] or {}, coach["tenant_budget"]
        shares = (f"{arm} {weight / sum(arms.values()):.0%}" for arm, weight in arms.items())
        cells = (
            coach["tenant"] or "(any other)",
            ", ".join(shares) or coach["policy"],
            coach["model"] or "none",
            "no limit" if budget is None else money(budget),
            ", ".join(coach["allowed_policies"] or ["any"]),
        )
        table.add_row(*map(plain, cells))
    return table
