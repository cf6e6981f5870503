"""Marks: what a host or an operator thought of a reminder or an objection."""

from collections.abc import Iterable, Mapping

from memcoach.core.correction import Marked
from memcoach.core.delivery import is_reminder_id
from memcoach.core.draft import Draft
from memcoach.core.log import Record
from memcoach.wire import limits
from memcoach.wire.messages import Mark


def note(draft: Draft, id: str, mark: Mark | None, author: str) -> None:
    marks = draft.state.marks
    marks.pop(id, None)
    draft.record.marks[id] = marked = Marked(mark, author) if mark else None
    if marked:
        marks[id] = marked
    if len(marks) > limits.MARKS:
        del marks[next(iter(marks))]


def note_from_host(draft: Draft, marks: Mapping[str, Mark]) -> None:
    """A host marks only reminders, and never overrules an operator."""
    state = draft.state
    for id, mark in marks.items():
        may_exist = is_reminder_id(id) and state.reminders and int(id[1:]) <= state.answered
        if may_exist and not (id in state.marks and state.marks[id].author):
            note(draft, id, mark, "")


def markable(records: Iterable[Record]) -> dict[str, tuple[int, str]]:
    """The step and the text of each reminder and objection in the log, by its id."""
    found: dict[str, tuple[int, str]] = {}
    for record in records:
        for vet in record.vets:
            found |= {objection.id: (vet.after, objection.text) for objection in vet.objections}
        if reminder := record.reminder:
            found[reminder.id] = reminder.step, reminder.text
    return found
