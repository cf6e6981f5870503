"""Turns whatever an agent hands over into text and JSON that can be sent, and shortens it."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

CUT = re.compile(r"\[… \d+ (?:characters|items) cut …\]")

_MOST_DEPTH = 32
_MOST_VALUES = 5_000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def as_text(value: object) -> str:
    """Any value as valid Unicode. Structured values become JSON."""
    if type(value) is str and value.isascii():
        return value
    if value is None:
        return ""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="replace")
    if not isinstance(value, str):
        plain = as_json(value)
        return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    # This spells out lone surrogates, and gives a plain `str`: msgspec encodes no subclass.
    return str.encode(value, errors="backslashreplace").decode()


def as_json(value: object, text: Callable[[object], str] = as_text) -> Any:
    """A bounded JSON copy of any value, with each string passed through `text`."""
    values_left = _MOST_VALUES

    def copy(value: object, depth: int) -> Any:
        nonlocal values_left
        values_left -= 1
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            return int(value) if abs(value) < 2**63 else text(_describe(value))
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, str | bytes | bytearray | memoryview):
            return text(value)
        if (
            type(value) is not dict
            and dataclasses.is_dataclass(value)
            and not isinstance(value, type)
        ):
            value = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
        if not isinstance(value, Mapping | list | tuple | set | frozenset):
            return text(_describe(value))
        room = max(values_left, 0) if depth < _MOST_DEPTH else 0
        cut = [f"[… {len(value) - room} items cut …]"] if len(value) > room else []
        if isinstance(value, Mapping):
            pairs = islice(value.items(), room)
            kept = {text(_key(key)): copy(item, depth + 1) for key, item in pairs}
            return kept | dict.fromkeys(cut)
        return [copy(item, depth + 1) for item in islice(value, room)] + cut

    return copy(value, 0)


def _key(key: object) -> str | bytes:
    return key if isinstance(key, str | bytes) else _describe(key)


def _describe(value: object) -> str:
    try:
        return str(value)
    except Exception:  # The agent's own `__str__` may raise anything.
        return f"<{type(value).__name__}>"


def cut_mark(count: int) -> str:
    return f"\n[… {count} characters cut …]\n"


def clip(text: str, limit: int) -> str:
    """Keeps the head and the tail, and marks the cut."""
    if len(text) <= limit:
        return text
    half = max((limit - len(cut_mark(len(text)))) // 2, 1)
    return text[:half] + cut_mark(len(text) - 2 * half) + text[-half:]


def one_line(text: str, limit: int) -> str:
    """The start of a text on one line, for quoting."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def printable(text: str) -> str:
    """Spells out the characters that a terminal would act on."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], as_text(text))
