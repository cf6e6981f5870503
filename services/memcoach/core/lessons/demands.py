"""What a tool demands of an argument. A value belongs to one task, so only its form is kept."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from memcoach.core.calls import error_kinds
from memcoach.core.calls.actions import Action
from memcoach.core.calls.effects import name_words
from memcoach.core.lesson_book import Subject
from memcoach.core.lesson_memory import Failure

_ABSENT, _TEXT, _SWITCH = "left out", "as text", "as true or false"
_NAME = re.compile(r"[\w.-]{1,64}", re.A)
_WORD = re.compile(r"[A-Za-z][A-Za-z_-]{1,19}")
# A date, a time or a phone number.
_DIGITS = re.compile(r"(?=.*\d[-/:. ]+\d+[-/:. ]+\d)[\d/:.+()TZ -]{5,32}", re.A)
_MOST_ARGUMENTS, _MOST_WORDS = 16, 4


class Demand(NamedTuple):
    subject: Subject
    instead: str
    prompted: bool


def forms(action: Action) -> dict[str, tuple[str, str]]:
    fields = list(action.fields.items())[:_MOST_ARGUMENTS]
    return {name: (_form(value), _word(value)) for name, value in fields if _is_name(name)}


def is_same_operation(failure: Failure, action: Action) -> bool:
    """Whether the call differs from the failed one only in values, and in what the error named."""
    before, after = failure.arguments, forms(action)
    unnamed = (name for name in before | after if not _mentions(failure.error, name))
    return all(before.get(name) == after.get(name) for name in unnamed)


def found(failure: Failure, action: Action) -> Iterator[Demand]:
    """The arguments that the call which worked gave otherwise."""
    if error_kinds.is_passing(failure.error) or not _NAME.fullmatch(action.tool):
        return
    before, after = failure.arguments, forms(action)
    for name in before | after:
        old, old_word = before.get(name, (_ABSENT, ""))
        new, new_word = after.get(name, (_ABSENT, ""))
        if old != new:
            # A switch that an error asks for may be one that turns a safeguard off.
            yield Demand(Subject("argument", name, action.tool, old), new, new == _SWITCH)
        elif old_word not in ("", new_word) and _mentions(failure.error, new_word):
            yield Demand(Subject("argument", name, action.tool, _as(old_word)), _as(new_word), True)


def is_refused_form(subject: Subject, arguments: Mapping[str, Any]) -> bool:
    if subject.name not in arguments:
        return subject.form == _ABSENT
    value = arguments[subject.name]
    return subject.form in (_form(value), _as(_word(value)))


def _mentions(error: str, name: str) -> bool:
    return bool(words := name_words(name)) and set(words) <= set(name_words(error))


def _form(value: Any) -> str:
    match value:
        case None:
            return "as null"
        case bool():
            return _SWITCH
        case int() | float():
            return "as a number"
        case list():
            return "as a list"
        case dict():
            return "as an object"
    return f"in the form {re.sub('[0-9]', 'N', value)}" if _DIGITS.fullmatch(value) else _TEXT


def _is_name(name: str) -> bool:
    """A name is passed on from one session alone, so it must have no room for a sentence."""
    return bool(_NAME.fullmatch(name)) and len(name_words(name)) <= _MOST_WORDS


def _word(value: Any) -> str:
    return value if isinstance(value, str) and _WORD.fullmatch(value) else ""


def _as(word: str) -> str:
    return f"set to `{word}`"
