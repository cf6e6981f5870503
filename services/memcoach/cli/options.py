"""Options that several commands share."""

import getpass
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from memcoach.errors import missing_extra


def number(value: float | None) -> float | None:
    """Refuses `nan`, which parses as a float and passes an older Typer's range check."""
    if value is not None and math.isnan(value):
        raise BadParameter("it must be a number.")
    return value


def dollars(more: str = "") -> Any:
    return Option(min=0, max=1e9, callback=number, help=f"In US dollars, for all runs. {more}")


Config = Annotated[Path | None, Option(help="A TOML settings file. Default: MEMCOACH_CONFIG.")]
Model = Annotated[
    str | None,
    Option(help="Such as anthropic:NAME or openai:NAME. Default: MEMCOACH_MODEL, or else none."),
]
Policy = Annotated[
    str | None,
    Option(
        help="rules, fleet, paper, or one of your own. Default: fleet with a model, else rules."
    ),
]
Tenant = Annotated[str, Option(help="The tenant that the sessions belong to.")]
Url = Annotated[
    str | None, Option(help="Use the coach at this NATS URL, rather than one in this process.")
]
NatsUrl = Annotated[str | None, Option("--nats-url", "--url", help="Default: MEMCOACH_NATS_URL.")]
RedisUrl = Annotated[str | None, Option(help="Default: MEMCOACH_REDIS_URL.")]
Tools = Annotated[
    Path | None,
    Option(help="A JSON list of the agent's tools: name, description, writes, consequential."),
]
Ids = Annotated[list[str], Argument(metavar="ID...", help="Session ids.")]
Labels = Annotated[
    list[str] | None,
    Option("--label", metavar="KEY=VALUE", help="Only sessions with this label. May be repeated."),
]
Json = Annotated[bool, Option("--json", help="Print JSON lines.")]


def author() -> str:
    """Who runs this command, for the audit log."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user often has no name.
        return f"uid {os.getuid()}"


@contextmanager
def server_extra(command: str) -> Iterator[None]:
    """Wraps the imports that a plain install cannot satisfy."""
    try:
        yield
    except ImportError as error:
        raise missing_extra("server", f"`memcoach {command}`") from error
