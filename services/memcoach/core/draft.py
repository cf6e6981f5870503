"""A review in progress. Every change to the bank, the cues and the reminder goes through here."""

from collections.abc import Iterable, Sequence
from types import MappingProxyType

from msgspec.structs import replace

from memcoach.core.bank import Delete, Edit, Entry, Kind, Save, UpdateStatus, apply
from memcoach.core.calls.cues import is_standing
from memcoach.core.chat import Reply
from memcoach.core.lesson_book import Book
from memcoach.core.log import Record
from memcoach.core.policy import Policy
from memcoach.core.state import PastReminder, State
from memcoach.wire.messages import Cue, Evidence, Reminder
from memcoach.wire.text import one_line

STATUS_CHARS = 2_000
MOST_ENTRIES = 400
MOST_CUES = 12
_MOST_PAST_REMINDERS = 8
_MOST_FLAGGED = 16


class Refusal(Exception):
    """Why a tool call of the coach changes nothing."""


class Draft:
    # The lessons of the session's scope or family, where the review has them.
    book: Book = MappingProxyType({})

    def __init__(self, state: State, policy: Policy) -> None:
        self.state = state
        self.policy = policy
        self.record = Record(first=state.answered + 1, through=state.answered, decision="skipped")
        # Reported as shown, though the state has no such reminder: the store has lost writes.
        self.shown_before_loss: set[str] = set()

    def update_status(self, content: str) -> None:
        if content[:STATUS_CHARS] != self.state.bank.status:
            self.edit(UpdateStatus(content[:STATUS_CHARS]))

    def save(self, kind: Kind, entry: Entry, replaces: Iterable[Entry] = ()) -> None:
        """Stores the entry under a new id."""
        gone = tuple(replaces)
        if any(old.pinned for old in gone):
            raise Refusal("an operator has pinned the entry that it would replace")
        self.check_fits(entry, gone)
        entry = replace(entry, id=self.state.bank.next_id(kind))
        self.edit(Save(kind, entry, tuple(old.id for old in gone)))

    def check_fits(self, entry: Entry, gone: Sequence[Entry]) -> None:
        """A bank may overshoot its budget, but not double it."""
        bank = self.state.bank
        if not entry.content.strip():
            raise Refusal("the content is empty")
        if len(entry.content) > self.policy.entry_chars:
            raise Refusal(f"the content is over {self.policy.entry_chars} characters")
        size = bank.size + entry.size - sum(old.size for old in gone)
        if size > 2 * self.policy.bank_chars or len(bank.entries) - len(gone) >= MOST_ENTRIES:
            raise Refusal("the bank is full")

    def delete(self, entry_id: str) -> None:
        entry = self.state.bank.get(entry_id)
        if entry is None:
            raise Refusal("no entry has this id")
        if entry.requirement and self.policy.needs_evidence:
            raise Refusal("a requirement of the task is never deleted")
        if entry.pinned:
            raise Refusal("an operator has pinned it")
        self.edit(Delete(entry_id))

    def evict(self) -> None:
        """Deletes the oldest entries, guesses first, to meet the budget. Some may never go."""
        excess = self.state.bank.size - self.policy.bank_chars
        if excess <= 0:
            return
        spare = (e for e in self.state.bank.entries if not (e.requirement or e.pinned))
        for entry in sorted(spare, key=lambda e: (e.source != "inference", int(e.id[1:]))):
            self.delete(entry.id)
            if (excess := excess - entry.size) <= 0:
                return

    def arm(self, cue: Cue) -> Cue:
        """Arms the cue under a new id, in place of one that matches the same calls.

        If that one is pinned, it stays and is returned instead.
        """
        if rival := pinned_rival(cue, self.state.cues):
            return rival
        for old in list(self.state.cues):
            if _match_alike(old, cue):
                self.disarm(old)
        own = [old for old in self.state.cues if not is_standing(old)]
        if len(own) >= MOST_CUES:
            self.disarm(min(own, key=lambda old: old.pinned))
        self.state.cues_issued += 1
        cue = replace(cue, id=f"c{self.state.cues_issued}")
        self.state.cues.append(cue)
        self.record.armed.append(cue)
        return cue

    def withdraw(self, cue_id: str) -> None:
        cue = next((cue for cue in self.state.cues if cue.id == cue_id), None)
        if cue is None:
            raise Refusal("no armed cue has this id")
        if cue.pinned:
            raise Refusal("an operator has pinned it")
        self.disarm(cue)

    def disarm(self, cue: Cue) -> None:
        """Withdraws the cue with no check."""
        self.state.cues = [other for other in self.state.cues if other.id != cue.id]
        self.record.withdrawn.append(cue.id)

    def remind(
        self,
        text: str,
        evidence: tuple[Evidence, ...] = (),
        keys: tuple[str, ...] = (),
        *,
        step: int | None = None,
        age: int = 0,
    ) -> None:
        """Replaces the waiting reminder, unless `age` agent steps have made this one stale."""
        state = self.state
        step = state.answered if step is None else step
        said = self.record.recovered or f"r{step}" in self.shown_before_loss
        if said or age > self.policy.fresh_for:
            return
        if not state.reminders:
            state.reminders_shown = 0
        for past in state.past_reminders:
            if past.fate == "waiting":
                past.fate = "replaced"
        state.waiting = Reminder(f"r{step}", text, step, self.policy.fresh_for - age, evidence)
        self.remember(PastReminder(state.waiting.id, text, state.agent_steps - age, keys))
        self.record.reminder = state.waiting

    def remember(self, said: PastReminder) -> None:
        self.state.past_reminders = [*self.state.past_reminders, said][-_MOST_PAST_REMINDERS:]

    def flag(self, tool: str) -> None:
        """Has the tool's calls vetted from now on."""
        vetting = self.state.vetting
        flagged = tuple(dict.fromkeys((*vetting.flagged, tool)))[-_MOST_FLAGGED:]
        self.state.vetting = replace(vetting, flagged=flagged)

    def charge(self, reply: Reply) -> bool:
        """Records what a model call used, and says whether it gave anything to act on."""
        self.record.usage += reply.usage
        self.state.model_calls += len(reply.usage)
        self.state.cost += sum(usage.cost for usage in reply.usage)
        self.state.priced &= all(usage.priced for usage in reply.usage)
        if reply.failure:
            self.degrade(reply.failure, reply.detail)
        return not reply.failure

    def degrade(self, cause: str, detail: str = "") -> None:
        self.record.degraded = cause
        self.record.detail = one_line(detail, 300)

    def edit(self, edit: Edit) -> None:
        """Makes the edit with no check."""
        self.state.bank = apply(self.state.bank, edit)
        self.record.edits.append(edit)


def pinned_rival(cue: Cue, armed: Iterable[Cue]) -> Cue | None:
    return next((old for old in armed if old.pinned and _match_alike(old, cue)), None)


def _match_alike(one: Cue, other: Cue) -> bool:
    return (one.tool, one.contains, one.program) == (other.tool, other.contains, other.program)
