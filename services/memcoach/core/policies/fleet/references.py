"""Finds what a proposed call refers to, where the prompt would have it clipped or not at all."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from memcoach.core.calls.output import denoise
from memcoach.core.prompting import transcript
from memcoach.core.state import Numbered
from memcoach.wire.messages import Call, Step

# Room for three results of the greatest length that is sent.
_ROOM = 50_000
_MOST_VALUES, _SHORTEST, _LONGEST = 64, 3, 200
# Inside a sentence or a command, only words with a digit or a joining mark name something.
_NAME = re.compile(r"(?<![\w./@:-])(?=[\w./@:-]*?(?:\d|\w[_./@-]\w))[\w./@:-]{3,200}")


def referred_to(
    calls: Iterable[Call],
    kept: Sequence[Numbered],
    whole: Sequence[Numbered],
    shown: Sequence[Numbered],
) -> list[Numbered]:
    """The calls and messages that hold a value of the proposed calls, oldest first.

    If they do not all fit, those with more of the values go first, and then the later ones.
    """
    found = (value.casefold() for call in calls for value in _values(call.arguments))
    values = list(dict.fromkeys(found))[:_MOST_VALUES]
    best = {item.number: item for item in (*kept, *whole)}
    in_view = {item.number: item for item in shown}
    scored = []
    for number, item in best.items():
        if number in in_view and not transcript.is_clipped(in_view[number].step):
            continue
        visible = list(_parts(in_view[number].step)) if number in in_view else []
        for part in _parts(item.step):
            text = transcript.steps([Numbered(number, part)]).casefold()
            if part not in visible and (matches := sum(value in text for value in values)):
                scored.append((matches, number, len(text), part))

    chosen, room = [], _ROOM
    for _, number, size, part in sorted(scored, key=lambda row: row[:2], reverse=True):
        if size <= room:
            chosen.append(Numbered(number, part))
            room -= size
    return sorted(chosen, key=lambda item: item.number)


def _parts(step: Step) -> Iterator[Step]:
    """Each call and each message of the step, as a step of its own in the form of the tail."""
    for call in step.calls:
        result = None if call.held or call.result is None else denoise(call.result)
        arguments = transcript.arguments_text(call.arguments)
        yield Step(calls=(replace(call, arguments=arguments, result=result, id=None),))
    yield from (Step(agent=step.agent), Step(user=step.user))
    yield Step(observation=denoise(step.observation))


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None and not isinstance(value, bool):
        text = str(value)
        if _SHORTEST <= len(text) <= _LONGEST:
            yield text
        if " " in text:
            yield from (name.rstrip(".:") for name in _NAME.findall(text[:4_000]))
