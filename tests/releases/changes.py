"""Tells a change that breaks a program of an earlier release from one that only adds."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

Facts = Mapping[str, Any]

_MAY_GROW = ("types", "choices", "labels", "caught_as")


def breaks(old: Mapping[str, Facts], new: Mapping[str, Facts]) -> Iterator[str]:
    """Between two descriptions from `surface`."""
    for name, facts in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        for fact in sorted({*facts, *new[name]}):
            before, now = facts.get(fact), new[name].get(fact)
            if (fact in facts or _restricts(fact)) and not _still_holds(name, fact, before, now):
                yield f"{name}: {fact} was {before}, and is {now}"
    for name, facts in new.items():
        is_added = name not in old and name.rpartition(" > ")[0] in old
        if is_added and facts.get("required") and not _is_answer(name):
            yield f"{name} is new, and required"


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """Between two JSON values, where the new one may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for field in old:
            if field in new:
                yield from differences(old[field], new[field], f"{path}.{field}")
            else:
                yield f"{path}.{field} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, now) in enumerate(zip(old, new, strict=True)):
            yield from differences(before, now, f"{path}[{index}]")
    elif old != new and not _is_rounding(old, new):
        yield f"{path} was {old!r}, and is {new!r}"


def _still_holds(name: str, fact: str, before: Any, now: Any) -> bool:
    if before == now:
        return True
    if _is_answer(name):
        if fact == "required":
            return bool(now)
        # Readers of the gateway's JSON can take a new value or a longer list. The SDK cannot.
        if not name.startswith("response "):
            return False
        if fact == "choices":
            return now is None or set(before or ()) <= set(now)
        if not _direction(fact):
            return False
    if fact == "required":
        return not now
    if fact in ("types", "choices") and now is None:
        return True
    if fact in _MAY_GROW:
        return before is not None and set(before) <= set(now)
    if direction := _direction(fact):
        return now is None or (before is not None and (now - before) * direction > 0)
    return fact == "pattern" and now is None


def _is_answer(name: str) -> bool:
    return name.startswith(("answer ", "response "))


def _restricts(fact: str) -> bool:
    return fact in ("types", "choices", "pattern") or bool(_direction(fact))


def _direction(fact: str) -> int:
    """The way in which a limit may move, or 0 if the fact is no limit."""
    if fact in ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"):
        return 1
    return -(fact in ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"))


def _is_rounding(old: object, new: object) -> bool:
    return isinstance(old, float) and isinstance(new, float) and math.isclose(old, new)
