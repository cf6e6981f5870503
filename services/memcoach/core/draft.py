"""A review in progress. Every change to the bank, the cues and the reminder goes through here."""

from collections.abc import Iterable
from types import MappingProxyType

from msgspec.structs import replace

from memcoach.core.bank import Delete, Edit, Entry, Kind, Save, UpdateStatus, apply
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

    def update_status(self, content: str) -> None:
        if content[:STATUS_CHARS] != self.state.bank.status:
            self._edit(UpdateStatus(content[:STATUS_CHARS]))

    def save(self, kind: Kind, entry: Entry, replaces: Iterable[Entry] = ()) -> None:
        """Stores the entry under a new id. A bank may overshoot its budget, but not double it."""
        bank, gone = self.state.bank, tuple(replaces)
        if not entry.content.strip():
            raise Refusal("the content is empty")
        if len(entry.content) > self.policy.entry_chars:
            raise Refusal(f"the content is over {self.policy.entry_chars} characters")
        size = bank.size + entry.size - sum(old.size for old in gone)
        if size > 2 * self.policy.bank_chars or len(bank.entries) - len(gone) >= MOST_ENTRIES:
            raise Refusal("the bank is full")
        entry = replace(entry, id=bank.next_id(kind))
        self._edit(Save(kind, entry, tuple(old.id for old in gone)))

    def delete(self, entry_id: str) -> None:
        entry = self.state.bank.get(entry_id)
        if entry is None:
            raise Refusal("no entry has this id")
        if entry.requirement and self.policy.needs_evidence:
            raise Refusal("a requirement of the task is never deleted")
        self._edit(Delete(entry_id))

    def evict(self) -> None:
        """Deletes the oldest entries, guesses first and requirements never, to meet the budget."""
        excess = self.state.bank.size - self.policy.bank_chars
        if excess <= 0:
            return
        spare = (entry for entry in self.state.bank.entries if not entry.requirement)
        for entry in sorted(spare, key=lambda e: (e.source != "inference", int(e.id[1:]))):
            self.delete(entry.id)
            if (excess := excess - entry.size) <= 0:
                return

    def arm(self, cue: Cue) -> None:
        """Arms the cue under a new id, in place of one that matches the same calls."""
        for old in list(self.state.cues):
            if (old.tool, old.contains, old.program) == (cue.tool, cue.contains, cue.program):
                self.withdraw(old.id)
        if len(self.state.cues) >= MOST_CUES:
            self.withdraw(self.state.cues[0].id)
        self.state.cues_issued += 1
        cue = replace(cue, id=f"c{self.state.cues_issued}")
        self.state.cues.append(cue)
        self.record.armed.append(cue)

    def withdraw(self, cue_id: str) -> None:
        if all(cue.id != cue_id for cue in self.state.cues):
            raise Refusal("no armed cue has this id")
        self.state.cues = [cue for cue in self.state.cues if cue.id != cue_id]
        self.record.withdrawn.append(cue_id)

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
        if age > self.policy.fresh_for or self.record.recovered:
            return
        step = state.answered if step is None else step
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

    def _edit(self, edit: Edit) -> None:
        self.state.bank = apply(self.state.bank, edit)
        self.record.edits.append(edit)
