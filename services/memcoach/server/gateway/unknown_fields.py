"""Names what a request holds and the gateway does not read, as that is often a misspelling.

It is no error, as a later release's client may send fields that this gateway does not know.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import structlog
from msgspec import Struct

from memcoach.server.gateway.problems import HttpProblem
from memcoach.wire.text import one_line

log = structlog.get_logger(__name__)

_MOST_NAMED, _NAME_CHARS = 20, 80


def of_body(given: dict[str, Any], read: Struct, path: str = "") -> Iterator[str]:
    """`read` is what was made of `given`."""
    for name, value in given.items():
        if name not in read.__struct_fields__:
            yield path + name
        elif isinstance(items := getattr(read, name), tuple):
            for item, made in zip(value, items, strict=True):
                yield from of_body(item, made, f"{name}[].") if isinstance(made, Struct) else ()


def of_query(names: Iterable[str], kind: type[Struct]) -> Iterator[str]:
    return (f"?{name}" for name in names if name not in kind.__struct_fields__)


def listed(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(one_line(name, _NAME_CHARS) for name in islice(dict.fromkeys(names), _MOST_NAMED))


@lru_cache(maxsize=1024)
def log_once(tenant: str, route: str, names: tuple[str, ...]) -> None:
    """A client with a misspelling repeats it at every step."""
    log.warning("unknown fields ignored", tenant=tenant, route=route, fields=names)


def refuse_if_nothing_else(body: Struct, unknown: Sequence[str]) -> None:
    """To take such a body as an empty one would tell the client that all is well."""
    if unknown and not any(getattr(body, name) for name in body.__struct_fields__):
        given, known = (", ".join(map("`{}`".format, n)) for n in (unknown, body.__struct_fields__))
        raise HttpProblem(400, f"The body holds only unknown fields: {given}. Use {known}.")
