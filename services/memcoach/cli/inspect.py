"""`memcoach show`: a session's bank, and what each review did."""

from collections.abc import Mapping, Sequence, Set
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from memcoach.cli import options
from memcoach.cli.correction_rows import cue_line, print_corrections
from memcoach.cli.servers import each_session, with_store
from memcoach.cli.terminal import out, plain, print_json, row
from memcoach.cli.vets import vet_row
from memcoach.core.log import Record, VetRecord
from memcoach.core.recap import counted
from memcoach.core.trouble import trouble_of
from memcoach.server.views import Detail, view_of
from memcoach.settings import load_settings
from memcoach.wire.causes import in_words
from memcoach.wire.numbers import money
from memcoach.wire.subjects import DEFAULT_TENANT, Address
from memcoach.wire.text import one_line

if TYPE_CHECKING:
    from memcoach.server.store.sessions import Store


def show(
    ids: options.Ids,
    tenant: options.Tenant = DEFAULT_TENANT,
    json: options.Json = False,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Show sessions: the bank, and what each review did."""
    with options.server_extra("show"):
        from memcoach.server.store.operator import show_session

    async def show_one(store: "Store", address: Address) -> bool:
        if detail := await show_session(store, address):
            (_print_json if json else _print_detail)(address, detail)
        return detail is not None

    settings = load_settings(config, redis_url=redis_url)
    with_store(settings, lambda store: each_session(store, tenant, ids, show_one))


def _print_json(address: Address, detail: Detail) -> None:
    # With every field of a review spelled out, which is kinder to `jq`.
    reviews = [asdict(record) for record in detail.reviews]
    print_json(asdict(view_of(address, detail, detail.tail)) | {"reviews": reviews})


def _print_detail(address: Address, detail: Detail) -> None:
    state = detail.state
    out.rule(plain(address.session_id, "bold"))
    facts = [
        state.policy,
        counted(detail.ingested, "step"),
        "finished" if state.finished else "open",
    ]
    if state.model_calls:
        cost = ("" if state.priced else "cost ") + money(state.cost, priced=state.priced)
        facts += [counted(state.model_calls, "model call"), cost]
    row("session", plain(", ".join(facts)))
    if detail.start.replayed:
        row("replay", plain("No live agent saw anything below.", "magenta"))
    if state.enrolment:
        row("arm", plain(f"{state.policy}, in the experiment {state.enrolment.experiment}"))
    if state.shadow:
        row("shadow", plain("Nothing below was delivered to the agent.", "magenta"))
    if state.muted:
        row("muted", plain("The agent is given nothing until `memcoach unmute`.", "magenta"))
    if trouble := trouble_of(state):
        row(trouble.kind, plain(trouble.text), "red")
    if state.scope:
        row("scope", plain(state.scope))
    if state.labels:
        row("labels", plain(", ".join(f"{key}={value}" for key, value in state.labels.items())))
    if state.family:
        row("parent", plain(state.family.parent))
    if detail.children:
        row("children", plain(", ".join(detail.children)))
    row("task", plain(one_line(detail.start.task, 300)))
    row("status", plain(state.bank.status))
    for entry in state.bank.entries:
        origin = f"by {entry.author}" if entry.author else f"{entry.source}, step {entry.step}"
        note = f" ({origin}{', pinned' * entry.pinned})"
        row(entry.id, plain(entry.content) + plain(note, "dim"), "cyan")
    for cue in state.cues:
        row(cue.id, cue_line(cue), "magenta")
    for ban in state.bans:
        row(
            "ban",
            plain(f"{ban.act} {' '.join(ban.names)}") + plain(f" ({ban.id})", "dim"),
            "magenta",
        )
    out.print()
    _print_log(detail.reviews)
    if state.recap:
        row("recap", plain(state.recap.text))


def _print_log(records: Sequence[Record]) -> None:
    # What came of a vet may be in any record, before or after its own.
    shown = {id for record in records for id in record.shown}
    unvetted = {id: cause for record in records for id, cause in record.unvetted.items()}
    logged = {vet.id for record in records for vet in record.vets}
    for record in records:
        print_corrections(record)
        for warning in record.warnings:
            row("warning", plain(warning.text, "magenta"), "magenta")
        for vet in record.vets:
            _print_vet(vet, shown, unvetted)
        for id, cause in record.unvetted.items():
            if id not in logged:
                row("vet", plain(f"the agent went ahead without one ({in_words(cause)})", "dim"))
        if record.decision != "skipped" or record.edits or record.refused or record.withheld:
            _print_review(record)


def _print_vet(vet: VetRecord, shown: Set[str], unvetted: Mapping[str, str]) -> None:
    note = f", after step {vet.after}"
    if any(objection.id in shown for objection in vet.objections):
        note += ", held"
    elif vet.id in unvetted:
        note += f", but the agent had gone ahead ({in_words(unvetted[vet.id])})"
    vet_row(vet.calls, vet.objections, vet.skipped, vet.seconds, note, with_ids=True)


def _print_review(record: Record) -> None:
    notes = [
        record.decision if record.decision != "skipped" else "",
        counted(len(record.edits), "edit") if record.edits else "",
        f"on {', '.join(record.triggers)}" if record.triggers else "",
        f"degraded: {in_words(record.degraded)}. {record.detail}" if record.degraded else "",
        *(f"refused {item.tool}: {item.reason}" for item in record.refused),
        *(f"withheld a reminder: {item.reason}" for item in record.withheld),
        *(f"left out steps {first} to {last}" for first, last in record.omitted),
        f"{counted(record.missing, 'message')} never came" if record.missing else "",
    ]
    steps = f"{record.first}-{record.through}" if record.first < record.through else record.through
    if record.first > record.through:
        steps = "end" if "end" in record.triggers else f"after {record.through}"
    row(steps, plain("; ".join(filter(None, notes))))
    if record.reminder:
        note = f" ({record.reminder.id}{', muted' * record.muted})"
        row("reminder", plain(record.reminder.text, "yellow") + plain(note, "dim"), "yellow")
