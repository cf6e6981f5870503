"""A teacher that is no model: the rules, or reviews recorded elsewhere.

Either gives a `Target` for each step. `StandInTeacher` takes the model's place, and answers each
real prompt with the calls that reach that target.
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


class Target(NamedTuple):
    """The bank that the teacher held after one step, and what it said."""

    bank: Bank
    reminder: Reminder | None = None
    recap: Recap | None = None


class StandInTeacher:
    """For one session, fed a step at a time with no vets. `note` must be told of each outcome."""

    name = "teacher"

    def __init__(self, targets: Mapping[int, Target], policy: Policy) -> None:
        self._targets, self._policy = targets, policy
        self._needs_evidence = policy.needs_evidence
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
            return self._recap(self._targets.get(self._answered, Target(Bank())).recap)
        target, shown = self._targets.get(step, Target(self._bank)), _shown(request)
        if request.purpose == "decide":
            return [self._decision(target.reminder, shown, ())]
        # A review may take several prompts. The one with the newest step gets all the edits.
        if request.purpose == "compress" or step not in shown:
            return []
        wanted = self._wanted(target.bank, shown)
        edits = self._edits(target.bank.status, wanted)
        if request.purpose == "edit":
            return edits
        return [*edits, self._decision(target.reminder, shown, [entry for _, entry in wanted])]

    def _asks(self, request: Request, prompt: str) -> bool:
        return self._needs_evidence and self._policy.prompt(prompt) in request.blocks[-1].text

    def _wanted(self, bank: Bank, shown: Mapping[int, str]) -> list[tuple[Kind, Entry]]:
        """The teacher's entries that fit the policy's bank and have evidence in the prompt."""
        policy, held = self._policy, {entry.content for entry in self._bank.entries}
        room, requirement_room, kept = policy.bank_chars, policy.bank_chars * 2 // 3, []
        for whole in sorted(bank.entries, key=lambda e: (not e.requirement, -int(e.id[1:]))):
            entry = replace(whole, content=_cut(whole.content, policy.entry_chars))
            if self._needs_evidence:
                quote = entry.quote or (entry.content if entry.requirement else "")
                topic = topic_of(entry.topic or f"note {entry.id[1:]}")
                entry = replace(entry, topic=topic, quote=quote)
            known = entry.content in held or _in_view(entry.step, entry.quote, shown)
            if (known or entry.source == "inference") and entry.size <= (
                requirement_room if entry.requirement else room
            ):
                kind: Kind = "knowledge" if whole in bank.knowledge else "procedural"
                kept.append((kind, entry))
                room, requirement_room = room - entry.size, requirement_room - entry.size
        return sorted(kept, key=lambda pair: int(pair[1].id[1:]))

    def _edits(self, status: str, wanted: Sequence[tuple[Kind, Entry]]) -> list[ToolCall]:
        held = {entry.content for entry in self._bank.entries}
        contents = {entry.content for _, entry in wanted}
        # An entry whose topic is saved again needs no delete, as the save replaces it.
        topics = {entry.topic for _, entry in wanted if self._needs_evidence}
        calls = [
            ToolCall("memory_delete", {"memory_id": entry.id})
            for entry in self._bank.entries
            if not (entry.content in contents or entry.topic in topics or entry.requirement)
        ]
        for kind, entry in wanted:
            fields = ["content", "topic"] if self._needs_evidence else ["content"]
            fields += ["source", "step", "quote"] if self._needs_evidence and entry.quote else []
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
        if not self._needs_evidence:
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
        """A recap with the first item of each list, and more while all fit a reminder's length."""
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
