"""What a tool demands of an argument. A value belongs to one task, so only its form is kept."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from memcoach.core.calls import error_kinds
from memcoach.core.calls.actions import Action
from memcoach.core.calls.effects import name_words
from memcoach.core.lesson_book import Subject
from memcoach.core.lesson_memory import Failure

_ABSENT, _TEXT = "left out", "as text"
_NAME = re.compile(r"[\w.-]{1,64}", re.A)
_WORD = re.compile(r"[A-Za-z][A-Za-z_-]{1,19}")
# A date, a time or a phone number.
_DIGITS = re.compile(r"(?=.*\d[-/:. ]+\d+[-/:. ]+\d)[\d/:.+()TZ -]{5,32}", re.A)
_MOST_ARGUMENTS = 16


class Demand(NamedTuple):
    subject: Subject
    instead: str
    prompted: bool


def forms(action: Action) -> dict[str, tuple[str, str]]:
    fields = list(action.fields.items())[:_MOST_ARGUMENTS]
    return {name: (_form(value), _word(value)) for name, value in fields if _NAME.fullmatch(name)}


def found(failure: Failure, action: Action) -> Iterator[Demand]:
    """The arguments that the error spoke of, and that the call which worked gave otherwise."""
    if error_kinds.is_passing(failure.error) or not _NAME.fullmatch(action.tool):
        return
    before, after = failure.arguments, forms(action)
    said = set(name_words(failure.error))
    for name in before | after:
        (old, old_word), (new, new_word) = (
            each.get(name, (_ABSENT, "")) for each in (before, after)
        )
        if not name_words(name) or not said.issuperset(name_words(name)):
            continue
        if old != new:
            # A switch that an error asks for may be one that turns a safeguard off.
            yield Demand(
                Subject("argument", name, action.tool, old),
                new,
                isinstance(action.fields.get(name), bool),
            )
        elif (
            old_word and new_word != old_word and new_word and said.issuperset(name_words(new_word))
        ):
            yield Demand(Subject("argument", name, action.tool, _as(old_word)), _as(new_word), True)


def is_refused_form(subject: Subject, arguments: Mapping[str, Any]) -> bool:
    if subject.name not in arguments:
        return subject.form == _ABSENT
    value = arguments[subject.name]
    return subject.form in (_form(value), _as(_word(value)))


def _form(value: Any) -> str:
    match value:
        case None:
            return "as null"
        case bool():
            return "as true or false"
        case int() | float():
            return "as a number"
        case list():
            return "as a list"
        case dict():
            return "as an object"
    return f"in the form {re.sub('[0-9]', 'N', value)}" if _DIGITS.fullmatch(value) else _TEXT


def _word(value: Any) -> str:
    return value if isinstance(value, str) and _WORD.fullmatch(value) else ""


def _as(word: str) -> str:
    return f"set to `{word}`"
