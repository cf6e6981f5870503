"""What an operator asks of the list of sessions, and a page of the answer."""

import base64
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from memcoach.errors import ConfigError
from memcoach.server.views import SessionRow
from memcoach.wire import limits

Sort = Literal["active", "steps", "cost", "reminders"]
Order = Literal["desc", "asc"]
LabelPairs = Annotated[
    tuple[str, ...], Meta(max_length=limits.LABELS, description="KEY=VALUE. All must match.")
]


class ListQuery(Struct):
    q: Annotated[str, Meta(max_length=200, description="Part of an id, in any case.")] = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    trouble: Annotated[bool, Meta(description="Only those failing, looping or degraded.")] = False
    label: LabelPairs = ()
    scope: str = ""
    policy: str = ""
    state: Literal["", "open", "finished"] = ""
    degraded: Annotated[str, Meta(description="A cause of degrading, or `any`.")] = ""
    sort: Sort = "active"
    order: Order = "desc"
    cursor: Annotated[str, Meta(description="The `next` of the page before.")] = ""


class Sessions(Struct, omit_defaults=True):
    """`next` is the `cursor` of the next page. The last page has none."""

    sessions: list[SessionRow]
    next: str | None = None


class Place(NamedTuple):
    """A session's place in an order."""

    score: float
    session: str


def write_cursor(query: ListQuery, place: Place) -> str:
    cursor = msgspec.json.encode((query.sort, query.order, place))
    return base64.urlsafe_b64encode(cursor).decode().rstrip("=")


def read_cursor(query: ListQuery) -> Place | None:
    if not query.cursor:
        return None
    try:
        cursor = base64.urlsafe_b64decode(query.cursor + "==")
        sort, order, place = msgspec.json.decode(cursor, type=tuple[Sort, Order, Place])
    except (ValueError, msgspec.DecodeError):
        raise ConfigError("The cursor is not one that a page gave.") from None
    if (sort, order) != (query.sort, query.order):
        raise ConfigError(f"The cursor is of a list with sort={sort} and order={order}.")
    return place
