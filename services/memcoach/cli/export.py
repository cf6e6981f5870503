"""`memcoach export`."""

import logging
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import anyio
import msgspec
from msgspec.structs import replace
from rich.table import Table
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.estimate import forecast
from memcoach.cli.options import number
from memcoach.cli.terminal import errors, plain, print_json, progress
from memcoach.cli.terminal import out as terminal
from memcoach.core.recap import counted
from memcoach.errors import ConfigError, MemcoachError
from memcoach.research.training import replayed
from memcoach.research.training.episodes import Episode
from memcoach.research.training.export import Selection, Summary, share_for
from memcoach.research.training.export import export as write
from memcoach.settings import Settings, load_settings
from memcoach.trajectories import read_tools
from memcoach.wire.subjects import DEFAULT_TENANT

_LEFT_OUT = {
    "low_score": "from sessions under --min-score",
    "no_score": "from sessions with no score",
    "failed_checks": "that failed the product's checks",
    "marked_wrong": "marked wrong",
    "thinned": "thinned by --keep-silent",
}


def export(
    out: Annotated[Path, Option(help="The folder to write.")],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE...]", help="Recorded runs. With none, a deployment's recordings."),
    ] = None,
    recorded: Annotated[
        bool, Option("--recorded", help="The teacher is NAME.reviews.json, beside each file.")
    ] = False,
    model: Annotated[
        str | None, Option(help="The teacher. Default: MEMCOACH_MODEL, or else the rules.")
    ] = None,
    policy: Annotated[
        str | None,
        Option(help="The policy to train for. Default: fleet, or paper with --recorded."),
    ] = None,
    min_score: Annotated[
        float | None,
        Option(callback=number, help="Imitate only sessions with this score or more."),
    ] = None,
    test_share: Annotated[
        float, Option(min=0, max=1, callback=number, help="The share of tasks to hold out.")
    ] = 0.2,
    keep_silent: Annotated[
        float,
        Option(min=0, max=1, callback=number, help="The share of silent reviews and vets to keep."),
    ] = 1.0,
    tools: options.Tools = None,
    max_cost: Annotated[float | None, options.dollars()] = None,
    json: options.Json = False,
    nats_url: options.NatsUrl = None,
    tenant: options.Tenant = DEFAULT_TENANT,
    config: options.Config = None,
) -> None:
    """Write reviews and vets as training data, from recorded runs or from a deployment."""
    settings = load_settings(config, nats_url=nats_url, model=model, policy=policy)
    if files:
        if nats_url:
            raise ConfigError("Export either files or the deployment at --url, not both.")
        if recorded and model:
            raise ConfigError("--recorded and --model each name a teacher. Choose one.")
        settings = replace(settings, allowed_policies=None)
        name = _policy_to_train(settings, policy, recorded)
        declared = read_tools(tools) if tools else ()
        sources = replayed.read_sources(files, name, declared, recorded=recorded)
        test_share = share_for((source.task for source in sources), test_share)
        # These reviews are no tenant's traffic, so none of its budgets apply.
        settings = replace(settings, policy=name, tenants={})
        teacher_model = None if recorded else model or settings.under(name).model
        policies = {name: replace(settings.policies[name], model=None)}
        settings = replace(
            settings,
            model=teacher_model,
            policies=settings.policies | policies,
        )
        teacher = "the recorded reviews" if recorded else settings.model or "the rules"
        origin = f"The teacher is {teacher}, and the prompts are those of the policy {name}."
        episodes, total = _replayed(sources, settings, max_cost), len(sources)
    else:
        if recorded or model or tools or max_cost is not None:
            raise ConfigError("--recorded, --model, --tools and --max-cost need files to replay.")
        # nats-py is slow to import.
        from memcoach.server import episodes as deployed

        logging.getLogger("memcoach.client.connection").setLevel(logging.ERROR)
        origin = f"These are the recordings of the tenant {tenant}."
        episodes, total = deployed.episodes(settings, tenant, policy), None

    selection, masker = (
        Selection(test_share, min_score, keep_silent),
        settings.of(tenant).masker,
    )
    summary = anyio.run(write, _with_progress(episodes, total), out, selection, masker)
    if summary.empty:
        absent = "Workers record reviews only with a model and `record_reviews = true`."
        raise MemcoachError(f"There is nothing to export. {_left_out(summary) or absent}")
    if json:
        print_json(msgspec.to_builtins(summary, order="deterministic"))
    else:
        _print_summary(summary, origin, out)


def _policy_to_train(settings: Settings, asked: str | None, recorded: bool) -> str:
    name = asked or ("paper" if recorded else settings.policy or "fleet")
    settings.check_policy(name, has_model=True)
    if settings.policies[name].uses_model:
        return name
    if asked:
        raise ConfigError(
            f"The policy {name!r} has no prompts to train on. --policy is the one that the trained"
            " model will serve, such as fleet. With no --model, the rules are its teacher."
        )
    return "fleet"


async def _replayed(
    sources: list[replayed.Source], settings: Settings, max_cost: float | None
) -> AsyncIterator[Episode]:
    if settings.model:
        runs = [(source.start, source.run) for source in sources]
        estimate = await forecast(settings, runs, max_cost=max_cost)
        errors.print(plain(f"Estimate for {settings.model}: {estimate}"), soft_wrap=True)
    async for episode in replayed.episodes(sources, settings, max_cost):
        yield episode


async def _with_progress(
    episodes: AsyncIterator[Episode], total: int | None
) -> AsyncIterator[Episode]:
    with progress() as bars:
        bar = bars.add_task("Sessions", total=total)
        async for episode in episodes:
            yield episode
            bars.advance(bar)


def _print_summary(summary: Summary, origin: str, out: Path) -> None:
    table = Table("", box=None)
    for title in ("Tasks", "Sessions", "Reviews", "Remind", "Silent", "Reminding", "Examples"):
        table.add_column(title, justify="right")
    notes = [f"Wrote {out}. {origin}", _left_out(summary)]
    for name, tally in (("train", summary.train), ("test", summary.test)):
        decided = tally.remind + tally.silent
        share = f"{tally.remind / decided:.0%}" if decided else "-"
        cells = (len(tally.tasks), len(tally.sessions), tally.reviews, tally.remind, tally.silent)
        table.add_row(name, *map(str, (*cells, share, tally.examples)))
        notes += [] if tally.examples else [f"No review fell to {name}. See --test-share."]
    if summary.train.silent and not summary.train.remind:
        notes.append("The teacher never reminds in train, so SFT would teach only silence.")
    notes.append(_vet_note(summary))
    notes.append(
        f"{summary.pivots} pivot turns for GRPO, half of them just before a mistake."
        if summary.pivots
        else "There are no pivot turns for GRPO: no review came just before a mistake."
    )
    terminal.print(table)
    terminal.print(plain("\n".join(filter(None, notes))), soft_wrap=True)


def _vet_note(summary: Summary) -> str:
    train, test = summary.train, summary.test
    if not (train.vets or test.vets):
        return "No example is a vet. Only a model can teach vets, under a policy that has them."
    note = (
        f"Among the examples, train has {counted(train.vets, 'vet')} ({train.objected} objecting)"
        f" and test has {test.vets} ({test.objected} objecting)."
    )
    if train.vets and not train.objected:
        note += " The teacher never objects in train, so SFT would teach only passing."
    return note


def _left_out(summary: Summary) -> str:
    counts = {cause: getattr(summary.left_out, name) for name, cause in _LEFT_OUT.items()}
    parts = [f"{counted(count, 'review')} {cause}" for cause, count in counts.items() if count]
    return f"Left out: {', '.join(parts)}." if parts else ""
