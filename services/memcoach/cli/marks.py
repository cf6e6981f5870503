"""`memcoach mark`: say whether a reminder was useful or wrong."""

from enum import StrEnum
from typing import Annotated

from typer import Argument

from memcoach.cli import options
from memcoach.cli.operating import SessionId, Wait, correct
from memcoach.core.correction import SetMark
from memcoach.settings import load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, Address


class Choice(StrEnum):
    USEFUL = "useful"
    WRONG = "wrong"
    NONE = "none"


def mark(
    session: SessionId,
    id: Annotated[str, Argument(metavar="ID", help="A reminder's or objection's, as in `show`.")],
    choice: Annotated[Choice, Argument(metavar="useful|wrong|none")],
    wait: Wait = 30,
    tenant: options.Tenant = DEFAULT_TENANT,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Mark a reminder or an objection as useful or wrong, for `eval` and `export`."""
    change = SetMark(id, None if choice is Choice.NONE else choice.value)
    settings = load_settings(config, redis_url=redis_url)
    correct(
        settings, Address.of(tenant, session), change, wait, "Marked" if change.mark else "Unmarked"
    )
