"""Which session a request belongs to, and what its headers say of that session."""

import math
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from memcoach.errors import ConfigError
from memcoach.server.proxy.bodies import Body
from memcoach.server.proxy.clients import known_client, with_notes_as_instructions
from memcoach.wire.messages import Start
from memcoach.wire.session_labels import checked_scope, parse_labels
from memcoach.wire.subjects import Address, session_token

PREFIX = "x-memcoach-"
TOKEN = f"{PREFIX}token"


class Caller(NamedTuple):
    """`fault` says what is wrong with a header. Such a request is reported to no session, which
    might otherwise lack the label that it is to be erased by."""

    address: Address
    surroundings: Start
    score: float | None
    is_side_call: bool
    fault: str = ""

    def complete_start(self, start: Start) -> Start:
        given = self.surroundings
        start = replace(start, parent=given.parent, scope=given.scope, labels=given.labels)
        return with_notes_as_instructions(start)


def read_caller(tenant: str, headers: Mapping[str, str], body: Body | None) -> Caller | None:
    """None if the request names no session. `tenant` is as in a subject."""
    client = known_client(headers, body)
    session = headers.get(f"{PREFIX}session") or (client.session if client else "")
    if not session:
        return None
    parent = headers.get(f"{PREFIX}parent")
    if client and client.subagent:
        parent = f"{session}.{client.parent}" if client.parent else session
        session = f"{session}.{client.subagent}"
    address, is_side_call = Address(tenant, session_token(session)), client and client.is_side_call
    caller = Caller(address, Start(), None, bool(is_side_call))
    try:
        surroundings = _surroundings(address, parent, headers)
        return caller._replace(surroundings=surroundings, score=_score(headers))
    except ConfigError as error:
        return caller._replace(fault=str(error))


def _surroundings(address: Address, parent: str | None, headers: Mapping[str, str]) -> Start:
    if parent and address.beside(parent) == address:
        raise ConfigError(f"{PREFIX}parent must name another session than the request's own.")
    pairs = (pair.strip() for pair in headers.get(f"{PREFIX}labels", "").split(","))
    return Start(
        parent=address.beside(parent).session_id if parent else None,
        scope=checked_scope(unquote(headers.get(f"{PREFIX}scope", ""))),
        labels=parse_labels(map(unquote, filter(None, pairs))),
    )


def _score(headers: Mapping[str, str]) -> float | None:
    if not (text := headers.get(f"{PREFIX}score")):
        return None
    try:
        if math.isfinite(score := float(text)):
            return score
    except ValueError:
        pass
    raise ConfigError(f"{PREFIX}score must be a number, not {text[:40]!r}.")
