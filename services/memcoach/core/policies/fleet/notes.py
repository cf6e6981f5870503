"""Tells the model, in later prompts, what came of its tool calls."""

from typing import NamedTuple, Self

from memcoach.core import bank
from memcoach.core.log import Record
from memcoach.core.prompting import transcript

_MOST_PROBLEMS = 5


class Marks(NamedTuple):
    """How much a record held before one reply's calls ran."""

    edits: int
    refused: int
    withheld: int

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(len(record.edits), len(record.refused), len(record.withheld))


def notes(record: Record, since: Marks) -> str:
    lines = [line for edit in record.edits[since.edits :] for line in _describe(edit)]
    for item in record.refused[since.refused :][:_MOST_PROBLEMS]:
        lines.append(transcript.tag("host", f"Refused {item.tool}: {item.reason}."))
    for held in record.withheld[since.withheld :][:_MOST_PROBLEMS]:
        lines.append(transcript.tag("host", f"Withheld a reminder: {held.reason}."))
    return transcript.wrap("done", lines) if lines else ""


def _describe(edit: bank.Edit) -> list[str]:
    if isinstance(edit, bank.UpdateStatus):
        return [transcript.tag("status", edit.content)]
    if isinstance(edit, bank.Delete):
        return [f"Deleted {edit.id}."]
    return [*(f"Deleted {old}." for old in edit.replaces), transcript.entry(edit.entry)]
