"""A teacher that is no model: the rules, or reviews recorded elsewhere.

Either is a lesson for each step: the bank that it held then, and what it said. `Teacher` stands
where a model would, and answers each real prompt with the calls that bring the bank there.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from memcoach.core.bank import Bank, Entry, Kind
from memcoach.core.chat import Reply, Request, ToolCall, Usage
from memcoach.core.policies import restraint
from memcoach.core.policies.fleet.evidence import topic_of
from memcoach.core.policies.paper import ranking
from memcoach.core.policy import Policy
from memcoach.core.review import Outcome
from memcoach.wire.messages import Evidence, Recap, Reminder
from memcoach.wire.text import one_line

_STEP = re.compile(r'<step n="(\d+)">(.*?)</step>', re.S)
_SILENCE = ToolCall("stay_silent", {})


class Lesson(NamedTuple):
    bank: Bank
    reminder: Reminder | None = None
    recap: Recap | None = None


class Teacher:
    """For one session that is fed a step at a time. `note` must be told of each outcome."""

    name = "teacher"

    def __init__(self, lessons: Mapping[int, Lesson], policy: Policy) -> None:
        self._lessons, self._policy = lessons, policy
        self._cites = policy.needs_evidence
        self._bank, self._answered = Bank(), -1

    def note(self, outcome: Outcome) -> None:
        self._bank, self._answered = outcome.state.bank, outcome.state.answered

    async def complete(self, request: Request) -> Reply:
        return Reply(tuple(self._answer(request)), (Usage(),))

    async def aclose(self) -> None:
        pass

    def _answer(self, request: Request) -> list[ToolCall]:
        step = self._answered + 1
        if self._asks(request, "fleet_end"):
            return self._recap(self._lessons.get(self._answered, Lesson(Bank())).recap)
        lesson, shown = self._lessons.get(step, Lesson(self._bank)), _shown(request)
        if request.purpose == "decide":
            return [self._decision(lesson.reminder, shown, ())]
        # Of several prompts, the one with the newest step gets all the edits.
        if request.purpose == "compress" or step not in shown:
            return []
        wanted = self._wanted(lesson.bank, shown)
        edits = self._edits(lesson.bank.status, wanted)
        if request.purpose == "edit":
            return edits
        return [*edits, self._decision(lesson.reminder, shown, [entry for _, entry in wanted])]

    def _asks(self, request: Request, prompt: str) -> bool:
        return self._cites and self._policy.prompt(prompt) in request.blocks[-1].text

    def _wanted(self, bank: Bank, shown: Mapping[int, str]) -> list[tuple[Kind, Entry]]:
        """As much of the teacher's bank as the policy has room for, and the prompt bears out."""
        policy, held = self._policy, {entry.content for entry in self._bank.entries}
        room, fixed_room, kept = policy.bank_chars, policy.bank_chars * 2 // 3, []
        for whole in sorted(bank.entries, key=lambda e: (not e.requirement, -int(e.id[1:]))):
            entry = replace(whole, content=_cut(whole.content, policy.entry_chars))
            if self._cites:
                quote = entry.quote or (entry.content if entry.requirement else "")
                topic = topic_of(entry.topic or f"note {entry.id[1:]}")
                entry = replace(entry, topic=topic, quote=quote)
            known = entry.content in held or _in_view(entry.step, entry.quote, shown)
            if (known or entry.source == "inference") and entry.size <= (
                fixed_room if entry.requirement else room
            ):
                kind: Kind = "knowledge" if whole in bank.knowledge else "procedural"
                kept.append((kind, entry))
                room, fixed_room = room - entry.size, fixed_room - entry.size
        return sorted(kept, key=lambda pair: int(pair[1].id[1:]))

    def _edits(self, status: str, wanted: Sequence[tuple[Kind, Entry]]) -> list[ToolCall]:
        held = {entry.content for entry in self._bank.entries}
        contents = {entry.content for _, entry in wanted}
        # Saving on a topic replaces what it held.
        topics = {entry.topic for _, entry in wanted if self._cites}
        calls = [
            ToolCall("memory_delete", {"memory_id": entry.id})
            for entry in self._bank.entries
            if not (entry.content in contents or entry.topic in topics or entry.requirement)
        ]
        for kind, entry in wanted:
            fields = ["content", "topic"] if self._cites else ["content"]
            fields += ["source", "step", "quote"] if self._cites and entry.quote else []
            if entry.content not in held:
                arguments = {field: getattr(entry, field) for field in fields}
                calls.append(ToolCall(f"memory_save_{kind}", arguments))
        if (status := _cut(status, self._policy.entry_chars)) != self._bank.status:
            calls.append(ToolCall("memory_update_status", {"content": status}))
        return calls

    def _decision(
        self, reminder: Reminder | None, shown: Mapping[int, str], entries: Sequence[Entry]
    ) -> ToolCall:
        if reminder is None:
            return _SILENCE
        limit = self._policy.reminder_chars
        if not self._cites:
            return ToolCall("remind", {"text": _cut(reminder.text, limit)})
        evidence: list[Evidence] = [
            item for item in reminder.evidence if _in_view(item.step, item.quote, shown)
        ]
        cited: dict[str, object] = {
            "quotes": [{"step": e.step, "quote": e.quote} for e in evidence]
        }
        if not evidence:
            nearest = ranking.top(entries, reminder.text, 1)
            evidence, cited = [e.evidence for e in nearest], {"entries": [e.topic for e in nearest]}
        text = _cut(reminder.text, limit - len(restraint.caveat(evidence)))
        return ToolCall("remind", {"text": text} | cited)

    def _recap(self, recap: Recap | None) -> list[ToolCall]:
        """The first of each kind, and more while they fit in a reminder's room."""
        if recap is None:
            return [_SILENCE]
        share, parts = self._policy.reminder_chars // 3, {}
        for name, items in (("done", recap.done), ("failed", recap.failed), ("open", recap.open)):
            kept = [_cut(item, share) for item in items[:1]]
            for item in items[1:]:
                kept += [item] if len("".join(kept)) + len(item) <= share else []
            parts[name] = kept
        return [ToolCall("write_recap", parts)]


def _shown(request: Request) -> dict[int, str]:
    """The text of each step in the prompt. Step 0 is all up to the end of the task."""
    prompt = request.prompt
    opening = {0: prompt.partition("</task>")[0]}
    return opening | {int(number): text for number, text in _STEP.findall(prompt)}


def _in_view(step: int, quote: str, shown: Mapping[int, str]) -> bool:
    """To quote what the prompt does not show would teach a model to make evidence up."""
    return bool(quote) and "".join(quote.split()) in "".join(shown.get(step, "").split())


def _cut(text: str, limit: int) -> str:
    return restraint.whole_sentences(text, limit) or one_line(text, limit)
