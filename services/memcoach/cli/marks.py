"""`memcoach mark` and `marks`: which reminders were useful, and which wrong."""

from hashlib import blake2s
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec.structs import asdict
from rich.table import Table
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.operating import SessionId, Wait, correct
from memcoach.cli.servers import with_store, with_stream
from memcoach.cli.terminal import errors, out, plain, print_json
from memcoach.core.correction import SetMark
from memcoach.core.recap import counted
from memcoach.errors import ConfigError
from memcoach.settings import Settings, load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, Address, tenant_token

if TYPE_CHECKING:
    from memcoach.server.bus.stream import Stream
    from memcoach.server.store.sessions import Store


def mark(
    session: SessionId,
    id: Annotated[str, Argument(metavar="ID", help="A reminder's or objection's, as in `show`.")],
    choice: Annotated[Literal["useful", "wrong", "none"], Argument(metavar="useful|wrong|none")],
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Mark a reminder or an objection as useful or wrong, for `eval` and `export`."""
    change = SetMark(id, None if choice == "none" else choice)
    settings = load_settings(config, redis_url=redis_url)
    correct(
        settings, Address.of(tenant, session), change, wait, "Marked" if change.mark else "Unmarked"
    )


def marks(
    folder: Annotated[
        Path | None, Option("--out", help="Write each marked session here, as a run for `eval`.")
    ] = None,
    tenant: options.Tenant = DEFAULT_TENANT,
    json: options.Json = False,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """List the marks in a tenant's sessions, or save those sessions for `eval`."""
    with options.server_extra("marks"):
        from memcoach.server.control.marked import marked_sessions, marks_of
    settings = load_settings(config, nats_url=nats_url, redis_url=redis_url)
    if folder:
        _save(settings, tenant, folder)
        return
    table = Table("Session", "Id", "Mark", "By", "Text", box=None)
    for column in table.columns:
        column.overflow = "fold"

    async def list_all(store: "Store") -> None:
        async for address, detail in marked_sessions(store, tenant_token(tenant)):
            for item in marks_of(detail):
                if json:
                    print_json({"session": address.session_id} | asdict(item))
                cells = (address.session_id, item.id, item.mark, item.author or "host", item.text)
                table.add_row(*map(plain, cells))

    with_store(settings, list_all)
    if not json:
        out.print(table if table.rows else plain(f"The tenant {tenant!r} has no marks."))


def _save(settings: Settings, tenant: str, folder: Path) -> None:
    from memcoach.server.control.marked import marked_sessions, whole_session
    from memcoach.server.steps import Steps

    async def save_all(store: "Store", stream: "Stream") -> int:
        count, masker = 0, settings.of(tenant).masker
        async for address, detail in marked_sessions(store, tenant_token(tenant)):
            if whole := await whole_session(
                address, detail, Steps(stream, masker, address, detail)
            ):
                _write(folder / _file_name(address), msgspec.json.encode(whole))
                count += 1
            else:
                note = f"Left out {address.session_id}, as some of its steps are no longer kept."
                errors.print(plain(note), soft_wrap=True)
        return count

    count = with_stream(settings, save_all)
    out.print(plain(f"Wrote {counted(count, 'session')} to {folder}."), soft_wrap=True)


def _file_name(address: Address) -> str:
    """The hash keeps long ids apart, and those that differ only in case."""
    return (
        f"{address.session[:80]}-{blake2s(str(address).encode(), digest_size=4).hexdigest()}.json"
    )


def _write(path: Path, json: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.format(json) + b"\n")
    except OSError as error:
        raise ConfigError(f"--out: cannot write {path}: {error.strerror}.") from None
