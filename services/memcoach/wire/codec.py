"""Reads messages off the bus, and says exactly what is wrong with a bad one."""

from typing import Any, TypeVar

import msgspec

from memcoach.wire import limits
from memcoach.wire.messages import Answer, Erasure, Problem, Query, Sent, Step
from memcoach.wire.text import one_line

T = TypeVar("T")

encode = msgspec.json.Encoder().encode

_SENT: msgspec.json.Decoder[Sent] = msgspec.json.Decoder(Sent)
_ANSWER: msgspec.json.Decoder[Answer] = msgspec.json.Decoder(Answer)
_QUERY = msgspec.json.Decoder(Query)
_ERASURE = msgspec.json.Decoder(Erasure)

_TOO_DEEP = Problem("too_deep", f"JSON may nest {limits.NESTING} levels deep at most.")


def decode_sent(data: bytes) -> Sent | Problem:
    message = decode(_SENT, data)
    if isinstance(message, Problem):
        return message
    if bool(message.writer) != bool(message.seq) or not (message.writer or message.key):
        return Problem("malformed", "A message needs `writer` with `seq` (from 1), or a `key`.")
    # The message, its list of calls and a call are the first three levels.
    if isinstance(message, Step) and nests_past(
        [call.arguments for call in message.calls], limits.NESTING - 2
    ):
        return Problem(_TOO_DEEP.code, _TOO_DEEP.message, message.writer, message.seq)
    return message


def decode_answer(data: bytes) -> Answer:
    return decode(_ANSWER, data)


def decode_query(data: bytes) -> Query | Problem:
    return decode(_QUERY, data)


def decode_erasure(data: bytes) -> Erasure | Problem:
    return decode(_ERASURE, data)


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


def decode(decoder: msgspec.json.Decoder[T], data: bytes) -> T | Problem:
    if len(data) > limits.MESSAGE_BYTES:
        return Problem(
            "too_large", f"The message has {len(data)} bytes; the limit is {limits.MESSAGE_BYTES}."
        )
    try:
        return decoder.decode(data)
    except RecursionError:
        return _TOO_DEEP
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return Problem("malformed", one_line(str(error), 300))
