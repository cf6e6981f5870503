"""`memcoach steps`: a session's steps, whole."""

from typing import TYPE_CHECKING, Annotated

from msgspec.structs import asdict
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.servers import no_such_sessions, with_stream
from memcoach.cli.terminal import errors, out, plain, print_json, row
from memcoach.server.timeline import TimelineStep
from memcoach.settings import load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, Address
from memcoach.wire.text import as_text

if TYPE_CHECKING:
    from memcoach.server.bus.stream import Stream
    from memcoach.server.steps import StepPage
    from memcoach.server.store.sessions import Store


def steps(
    id: Annotated[str, Argument(metavar="ID", help="A session's id.")],
    after: Annotated[int, Option(min=0, help="Leave steps up to this one out.")] = 0,
    limit: Annotated[int, Option(min=1, help="How many to print.")] = 50,
    tenant: options.Tenant = DEFAULT_TENANT,
    json: options.Json = False,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Print a session's steps, whole and with secrets masked."""
    with options.server_extra("steps"):
        from memcoach.server.steps import Steps
        from memcoach.server.store.operator import show_session
    settings = load_settings(config, nats_url=nats_url, redis_url=redis_url)
    address, masker = Address.of(tenant, id), settings.of(tenant).masker

    async def read(store: "Store", stream: "Stream") -> "StepPage":
        if (detail := await show_session(store, address)) is None:
            raise no_such_sessions(tenant, [id])
        return await Steps(stream, masker, address, detail).page(after, limit)

    page = with_stream(settings, read)
    for item in page.steps:
        if json:
            print_json(asdict(item))
        else:
            _print_step(item)
    if page.next:
        errors.print(plain(f"There are more: add --after {page.next}", "dim"))
    elif not (page.steps or json):
        out.print(plain(f"No step after step {after} is kept."))


def _print_step(item: TimelineStep) -> None:
    step, inferred = item.step, {failure.call for failure in item.inferred}
    out.rule(plain(f"step {item.number}", "bold"))
    if step.agent:
        row("rejected" if step.failed else "agent", plain(step.agent))
    for index, call in enumerate(step.calls):
        row(
            "held" if call.held else "call", plain(f"{call.tool} {as_text(call.arguments)}"), "cyan"
        )
        if call.failed or index in inferred:
            row("failed", plain(call.result or ""), "red")
        elif call.result:
            row("result", plain(call.result))
    for label, text in (("output", step.observation), ("user", step.user)):
        if text:
            row(label, plain(text))
