"""What the commands that change live sessions share."""

import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.servers import with_store
from memcoach.cli.terminal import out, plain
from memcoach.core.correction import Change
from memcoach.errors import ConfigError, missing_extra
from memcoach.settings import Settings
from memcoach.wire.subjects import Address
from memcoach.wire.text import as_json

if TYPE_CHECKING:
    from memcoach.client.connection import Connection
    from memcoach.server.store.sessions import Store

T = TypeVar("T")

SessionId = Annotated[str, Argument(metavar="SESSION", help="A session's id.")]
Wait = Annotated[
    float, Option(min=0, callback=options.number, help="Seconds to wait for a worker to apply it.")
]


def request(kind: type[T], /, **fields: object) -> T:
    """Checks the fields as the gateway checks a body."""
    try:
        return msgspec.convert(as_json(fields), kind)
    except msgspec.ValidationError as error:
        cause = str(error).replace("Expected `str` matching regex '\\\\S'", "A text is empty")
        raise ConfigError(f"{cause.replace('$.', '')}.") from None


def with_servers(settings: Settings, work: Callable[["Store", "Connection"], Awaitable[T]]) -> T:
    """Goes ahead without NATS, as a change that is only stored holds from the next step on."""
    from memcoach.client.connection import Connection

    logging.getLogger("memcoach.client.connection").setLevel(logging.ERROR)

    async def connected(store: "Store") -> T:
        bus = Connection(settings, inbox="operator")
        await bus.open(required=False)
        try:
            return await work(store, bus)
        finally:
            await bus.close()

    return with_store(settings, connected)


def correct(settings: Settings, address: Address, change: Change, wait: float, done: str) -> None:
    """Applies the change, and prints `done` with the id of what was changed."""
    try:
        from memcoach.server.control import corrections
    except ImportError as error:
        raise missing_extra("server", "Changing a session") from error
    author = options.author()
    result = with_store(
        settings, lambda store: corrections.correct(store, address, author, change, wait)
    )
    queued = "Queued, and not yet applied. `memcoach show` will say what came of it."
    out.print(plain(f"{done} {result.id}" if result.applied else queued), soft_wrap=True)
