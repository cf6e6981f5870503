"""Carries a model's edits from the copy of the state that it read to the state as it is now."""

from contextlib import suppress

from memcoach.core.bank import Entry
from memcoach.core.draft import Draft, Refusal
from memcoach.core.lesson_book import LessonEdit
from memcoach.core.vet_result import Changes


class Baseline:
    """The bank and the cues as they were before the model was asked."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._bank = draft, draft.state.bank
        self._cues = {cue.id for cue in draft.state.cues}
        self._lesson_edits = len(draft.record.lessons)

    def lesson_edits(self) -> list[LessonEdit]:
        return self._draft.record.lessons[self._lesson_edits :]

    def changes(self) -> Changes:
        state, before = self._draft.state, self._bank
        after = state.bank
        return Changes(
            after.status if after.status != before.status else None,
            tuple(
                ("knowledge" if entry in after.knowledge else "procedural", entry)
                for entry in sorted(after.entries, key=lambda entry: int(entry.id[1:]))
                if entry not in before.entries
            ),
            tuple(entry.content for entry in before.entries if entry not in after.entries),
            tuple(cue for cue in state.cues if cue.id not in self._cues),
            tuple(id for id in self._draft.record.withdrawn if id in self._cues),
            state.vetting.flagged,
            state.schedule.look_at,
            state.schedule.look_after,
        )


def apply_changes(draft: Draft, changes: Changes) -> None:
    """A review may have changed the bank meanwhile. An edit that no longer fits is left out."""
    state = draft.state
    if changes.status is not None:
        draft.update_status(changes.status)
    for kind, entry in changes.saved:
        rivals = state.bank.about(entry.topic)
        old = [e for e in rivals if e.content in changes.removed or _is_same_fact(e, entry)]
        if all(e.step <= entry.step or e.content in changes.removed for e in old):
            with suppress(Refusal):
                draft.save(kind, entry, old)
    saved = {entry.content for _, entry in changes.saved}
    for entry in state.bank.entries:
        if entry.content in changes.removed and entry.content not in saved:
            with suppress(Refusal):
                draft.delete(entry.id)
    for cue_id in changes.withdrawn:
        with suppress(Refusal):
            draft.withdraw(cue_id)
    for cue in changes.armed:
        draft.arm(cue)
    for tool in changes.flagged:
        draft.flag(tool)
    state.schedule.look_at, state.schedule.look_after = changes.look_at, changes.look_after


def _is_same_fact(old: Entry, new: Entry) -> bool:
    """Two requirements on one topic can both hold, so they are the same only by their quote."""
    return old.source == new.source and (not old.requirement or old.quote == new.quote)
