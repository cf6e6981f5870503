"""The rule coach: reads each step into the memory, and edits and reminds when it is its turn."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from memcoach.core.bank import Entry, Kind
from memcoach.core.calls import retries
from memcoach.core.calls.actions import short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.draft import Draft, Refusal
from memcoach.core.policies.restraint import evidence_keys, whole_sentences
from memcoach.core.policies.rules import errors, requirements, restating, steps, user_words, wording
from memcoach.core.policies.rules.brief import write_brief
from memcoach.core.recap import counted, tally, write_recap
from memcoach.core.rule_memory import Advice, Compaction, cite, put
from memcoach.core.state import State
from memcoach.wire.messages import Cue, Evidence, Kept, Recap, Start, Step
from memcoach.wire.text import one_line

# The fewest steps between any two reminders, and before the one repeat that a topic gets.
_PAUSE, _REPEAT_AFTER = 3, 8
_MOST_TOPICS = 100


class _Finding(NamedTuple):
    """What one step gave: entries for the bank, and advice with the best first."""

    number: int
    agent_steps: int
    entries: list[tuple[Kind, Entry]]
    advice: list[Advice]
    # If it gave entries: the errors known after it, with the first to forget first.
    errors: Sequence[str] = ()


class RuleCoach:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._state, self._memory = draft, draft.state, draft.state.rule_memory
        self._findings: list[_Finding] = []

    @property
    def hints(self) -> list[str]:
        """What the rules would say, for a model to weigh."""
        return [advice.text for finding in self._findings for advice in finding.advice[:1]]

    def read_task(self, start: Start) -> None:
        found = requirements.read_task(self._memory, start)
        restating.note_instructed(self._memory, start, found)
        if start.task:
            steps.read_user(self._memory, 0, start.task)
        self._findings.append(_Finding(0, 0, list(map(_requirement, found)), []))

    def inherit(self, parent: State) -> None:
        """The requirements go into the bank at once, as a model would find them nowhere else."""
        for found in requirements.inherit(self._memory, _handed_down(parent)):
            self._memory.inherited.append(short_hash(found.quote))
            self._save(*_requirement(found))
        self._state.window = None

    def read_step(
        self, number: int, step: Step, made: Sequence[Attempt], *, live: bool
    ) -> list[str]:
        """Returns the triggers that the step raises."""
        reading = steps.read(self._state, number, step, made)
        touched: list[str] = []
        for attempt, keys in reading.touched:
            # A step with many errors can push its own first ones out of the memory.
            touched += (known := [key for key in keys if key in self._memory.errors])
            self._update_cues(known, attempt)
        entries = [self._error_entry(key) for key in touched]
        if step.user:
            entries += map(_requirement, requirements.read_user(self._memory, number, step.user))
            self._withdraw_cues(lambda program: retries.user_may_have_fixed(step))
        if step.compacted and live:
            self._memory.compaction = Compaction(number, step.kept or Kept())
        advice = [item for item in reading.advice if live and not self._was_warned(item)]
        by_worth = errors.by_worth(self._memory) if touched else ()
        self._findings.append(_Finding(number, self._state.agent_steps, entries, advice, by_worth))
        return list(dict.fromkeys(reading.signals))

    def stand_in(self) -> None:
        """Makes the edits and the reminder, step by step, so that batching changes neither."""
        edits_before = len(self._draft.record.edits)
        for finding in self._findings:
            for kind, entry in finding.entries:
                self._save(kind, entry)
            if finding.entries and self._draft.policy.evicts:
                self._evict(finding.errors)
            if advice := next(
                (a for a in finding.advice if self._may_say(a, finding.number)), None
            ):
                self._say(advice, finding)
        if not self._draft.policy.uses_model and self._findings:
            self._draft.update_status(self._status())
        if len(self._draft.record.edits) > edits_before:
            self._state.window = None

    def restate_requirements(self) -> None:
        """After a compaction, adds the user's words, or the brief, to whatever else is said."""
        memory, steps = self._memory, self._state.agent_steps
        if not memory.compaction or steps < memory.restated_at + restating.PAUSE:
            return
        compaction, memory.compaction = memory.compaction, None
        made = self._draft.record.reminder
        before, cited = (f"{made.text}\n", made.evidence) if made else ("", ())
        evidence: Sequence[Evidence]
        if most := self._draft.policy.brief_chars:
            text, evidence = write_brief(self._state, most - len(before), compaction=compaction)
        else:
            room = restating.RESTATEMENT_CHARS - len(before)
            text, evidence = restating.restate(self._state, compaction, room)
        if evidence:
            memory.restated_at = steps
            self._draft.remind(before + text, (*cited, *evidence))

    def recap(self, degraded: str | None) -> Recap:
        memory = self._memory
        done = [tally(self._state.agent_steps, memory.calls)]
        done += [f"Step {change.step}: `{change.text}`" for change in memory.changes]
        newest_first = list(reversed(memory.errors.values()))
        unfinished = [
            f'Not seen to be fixed since step {known.steps[-1]}: "{known.error}"'
            for known in newest_first
            if known.open and not known.fix
        ]
        unfinished += [
            f"`{lost.text}` never ran, as the reply at step {lost.step} was rejected."
            for lost in memory.unwritten.values()
        ]
        return write_recap(done, list(map(wording.entry, newest_first)), unfinished, degraded)

    def _update_cues(self, keys: list[str], attempt: Attempt) -> None:
        """Keeps a cue armed on each command that is known to be missing."""
        if not self._draft.policy.warns:
            return
        action = attempt.action
        if attempt.succeeded and any(map(retries.may_bring_programs, action.commands)):
            self._withdraw_cues(lambda program: True)
            return
        self._withdraw_cues(lambda program: f"missing command {program}" in keys)
        for known in (self._memory.errors[key] for key in keys):
            if known.kind == "command" and known.open and action.tool:
                fix = None if known.installed else known.fix
                evidence = cite(wording.showing(known, known.steps[-1]), fix)
                text = wording.missing_warning(known)
                self._draft.arm(Cue("", action.tool, text, (), known.name, evidence))

    def _withdraw_cues(self, may_be_there: Callable[[str], bool]) -> None:
        for cue in list(self._state.cues):
            if cue.program and not cue.pinned and may_be_there(cue.program):
                self._draft.withdraw(cue.id)

    def _was_warned(self, advice: Advice) -> bool:
        """A reminder of a missing command would only repeat the cue that the agent has seen."""
        known = self._memory.errors.get(advice.topic)
        warnings = self._state.fired_cue_texts
        return known is not None and any(text.startswith(f"`{known.name}` ") for text in warnings)

    def _error_entry(self, key: str) -> tuple[Kind, Entry]:
        known = self._memory.errors[key]
        quote = known.error.removesuffix("…")[:80]
        return "procedural", Entry("", wording.entry(known), key, "tool", known.steps[-1], quote)

    def _save(self, kind: Kind, entry: Entry) -> None:
        old = self._state.bank.about(entry.topic)
        if all(item.content != entry.content for item in old):
            # If the policy's limits refuse the entry, the memory still has it.
            with suppress(Refusal):
                self._draft.save(kind, entry, old)

    def _evict(self, by_worth: Sequence[str]) -> None:
        """Deletes the errors that the memory forgot, and then others until the bank fits."""
        rank = {key: index for index, key in enumerate(by_worth)}
        ours = [e for e in self._state.bank.procedural if rank and errors.is_key(e.topic)]
        for entry in sorted(ours, key=lambda entry: rank.get(entry.topic, -1)):
            if entry.topic in rank and self._state.bank.size <= self._draft.policy.bank_chars:
                break
            with suppress(Refusal):
                self._draft.delete(entry.id)
        self._draft.evict()

    def _may_say(self, advice: Advice, number: int) -> bool:
        told = self._memory.told.get(advice.topic, [])
        paused = number - self._memory.told_at < _PAUSE and not advice.urgent
        return not paused and (not told or (len(told) == 1 and number - told[0] >= _REPEAT_AFTER))

    def _say(self, advice: Advice, finding: _Finding) -> None:
        memory, limit = self._memory, self._draft.policy.reminder_chars
        told = [*memory.told.get(advice.topic, []), finding.number]
        put(memory.told, advice.topic, told, _MOST_TOPICS)
        memory.told_at = finding.number
        self._draft.remind(
            whole_sentences(advice.text, limit) or one_line(advice.text, limit),
            advice.evidence,
            evidence_keys(advice.evidence),
            step=finding.number,
            age=self._state.agent_steps - finding.agent_steps,
        )

    def _status(self) -> str:
        unfixed = [known for known in self._memory.errors.values() if known.open]
        return (
            f"{counted(len(unfixed), 'error')} not seen to be fixed."
            if unfixed
            else "No open error."
        )


def _handed_down(parent: State) -> list[str]:
    """A parent's requirements, each with the user's later words on it. The user's come first."""
    memory = parent.rule_memory
    saved = [entry for entry in parent.bank.entries if entry.requirement]
    rules = [Evidence(entry.source, entry.step, entry.content) for entry in saved]
    rules += [r for r in memory.requirements if not any(e.evidence.quote in r.quote for e in saved)]
    rules.sort(key=lambda rule: rule.source != "user")
    return [user_words.with_later_words(rule, memory.words) for rule in rules]


def _requirement(found: Evidence) -> tuple[Kind, Entry]:
    topic = f"requirement {short_hash(found.quote)[:6]}"
    return "knowledge", Entry("", found.quote, topic, found.source, found.step, requirement=True)
