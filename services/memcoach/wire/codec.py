"""Reads messages off the bus, and says exactly what is wrong with a bad one."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from memcoach.wire import limits
from memcoach.wire.lookups import Lookup
from memcoach.wire.messages import Answer, Call, Erasure, Problem, Query, Sent, Step, Vet
from memcoach.wire.text import one_line

T = TypeVar("T")


class _Typed(msgspec.Struct):
    """A query may leave its `type` out, so it cannot be decoded in a union with the rest."""

    type: str = ""


encode = msgspec.json.Encoder().encode

_SENT: msgspec.json.Decoder[Sent] = msgspec.json.Decoder(Sent)
_ANSWER: msgspec.json.Decoder[Answer] = msgspec.json.Decoder(Answer)
_QUERY = msgspec.json.Decoder(Query)
_QUESTION: msgspec.json.Decoder[Vet | Lookup] = msgspec.json.Decoder(Vet | Lookup)
_TYPED = msgspec.json.Decoder(_Typed)
_QUESTIONS = (_Typed("vet"), _Typed("recall"), _Typed("brief"))
_ERASURE = msgspec.json.Decoder(Erasure)

# An escaped backslash and a whole pair are matched too, so that neither is taken for a half.
_ESCAPES = re.compile(
    rb"\\\\|\\u(?i:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>d[89a-f][0-9a-f]{2}))"
)
# The fields that list objects of ours. Any other object is the agent's own JSON.
_LISTS = ("calls", "tools")

_TOO_DEEP = Problem("too_deep", f"JSON may nest {limits.NESTING} levels deep at most.")


def decode_sent(data: bytes) -> Sent | Problem:
    message = decode(_SENT, data)
    if isinstance(message, Problem):
        return message
    if bool(message.writer) != bool(message.seq) or not (message.writer or message.key):
        return Problem("malformed", "A message needs `writer` with `seq` (from 1), or a `key`.")
    if isinstance(message, Step) and _nests_too_deep(message.calls):
        return Problem(_TOO_DEEP.code, _TOO_DEEP.message, message.writer, message.seq)
    return message


def decode_answer(data: bytes) -> Answer:
    return decode(_ANSWER, data)


def decode_query(data: bytes) -> Query | Vet | Lookup | Problem:
    if decode(_TYPED, data) not in _QUESTIONS:
        return decode(_QUERY, data)
    asked = decode(_QUESTION, data)
    return _TOO_DEEP if isinstance(asked, Vet) and _nests_too_deep(asked.calls) else asked


def decode_erasure(data: bytes) -> Erasure | Problem:
    return decode(_ERASURE, data)


def _nests_too_deep(calls: Iterable[Call]) -> bool:
    # The message, its list of calls and a call are the first three levels.
    return nests_past([call.arguments for call in calls], limits.NESTING - 2)


def nests_past(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def without_nulls(message: Any) -> Any:
    """A null means that the field is left out. Those in a call's arguments stay."""
    if not isinstance(message, dict):
        return message
    return {
        name: list(map(without_nulls, value)) if name in _LISTS and type(value) is list else value
        for name, value in message.items()
        if value is not None
    }


def _spelled_out(escape: re.Match[bytes]) -> bytes:
    """Half a surrogate pair, as JavaScript's `slice` leaves of an emoji, becomes text as in
    `as_text`."""
    return b"\\" + escape[0].lower() if escape["half"] else escape[0]


def decode(decoder: msgspec.json.Decoder[T], data: bytes) -> T | Problem:
    if len(data) > limits.MESSAGE_BYTES:
        return Problem(
            "too_large", f"The message has {len(data)} bytes; the limit is {limits.MESSAGE_BYTES}."
        )
    try:
        try:
            return decoder.decode(data)
        except msgspec.DecodeError:
            # The slow way, for what is usual in other languages and msgspec does not take.
            plain = msgspec.json.decode(_ESCAPES.sub(_spelled_out, data))
            return decoder.decode(encode(without_nulls(plain)))
    except RecursionError:
        return _TOO_DEEP
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return Problem("malformed", one_line(str(error), 300))
