"""Cuts a start or a step into the passages that a search can find."""

from collections.abc import Iterator
from typing import Any

from memcoach.core.calls.output import denoise
from memcoach.core.quoting import is_ours, without_briefs
from memcoach.wire.lookups import Passage
from memcoach.wire.messages import Call, Start, Step
from memcoach.wire.text import as_text, one_line

_PASSAGE_CHARS, _LABEL_CHARS = 1_000, 160
# A line that must be cut is cut with an overlap, so that one side has a name or a phrase whole.
_OVERLAP = 200


def passages_of(number: int, message: Start | Step) -> Iterator[Passage]:
    for source, call, text in _parts(message):
        for piece in _pieces(text):
            yield Passage(number, piece, source, call)


def _parts(message: Start | Step) -> Iterator[tuple[str, str, str]]:
    if isinstance(message, Start):
        yield "task", "", without_briefs(message.task)
        yield "task", "", without_briefs(message.instructions)
        return
    yield "agent", "", message.agent
    for call in message.calls:
        # An agent that has recall as a tool would otherwise find its own earlier searches.
        if not is_ours(call.result or ""):
            yield from _call_parts(call)
    yield "tool", "", denoise(message.observation)
    yield "user", "", without_briefs(message.user)


def _call_parts(call: Call) -> Iterator[tuple[str, str, str]]:
    arguments = _spelled_out(call.arguments)
    label = one_line(f"{call.tool} {arguments}", _LABEL_CHARS)
    result = "" if call.held else denoise(call.result or "")
    if call.held:
        label += " (never ran)"
    if label.endswith("…") or not result:
        yield "agent", label, arguments or call.tool
    yield "tool", label, result


def _spelled_out(arguments: Any) -> str:
    """JSON's escapes would hide the quotes and backslashes that a query may have."""
    if isinstance(arguments, dict):
        return "\n".join(f"{name}: {as_text(value)}" for name, value in arguments.items())
    return as_text(arguments)


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _PASSAGE_CHARS:
        end = start + _PASSAGE_CHARS
        if (line_end := text.rfind("\n", start + _PASSAGE_CHARS // 2, end)) >= 0:
            end, following = line_end, line_end + 1
        else:
            following = text.find(" ", end - _OVERLAP, end - _OVERLAP // 2) + 1 or end - _OVERLAP
        yield text[start:end]
        start = following
    if text[start:].strip():
        yield text[start:]
