"""The rule coach: reads each step into the memory, and edits and reminds when it is its turn."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from memcoach.core.bank import Entry, Kind
from memcoach.core.calls.actions import short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.shell import Effect
from memcoach.core.draft import Draft, Refusal
from memcoach.core.policies.restraint import evidence_keys, whole_sentences
from memcoach.core.policies.rules import errors, loops, rejections, requirements, wording
from memcoach.core.recap import counted, tally, write_recap
from memcoach.core.rule_memory import Advice, Mention, put
from memcoach.core.state import State
from memcoach.wire.messages import Cue, Evidence, Recap, Start, Step
from memcoach.wire.text import one_line

# Restraint, in steps: between any two reminders, and before the one repeat that a topic gets.
_PAUSE, _REPEAT_AFTER = 3, 8
_MOST_TOPICS, _MOST_CHANGES = 100, 8
# Requirements sent again after a compaction may run longer than a reminder.
RESTATEMENT_CHARS = 2_000


class _Finding(NamedTuple):
    """What one step gave: entries for the bank, and advice with the best first."""

    number: int
    agent_steps: int
    entries: list[tuple[Kind, Entry]]
    advice: list[Advice]


class RuleCoach:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._state, self._memory = draft, draft.state, draft.state.rule_memory
        self._findings: list[_Finding] = []
        self._compacted = False

    @property
    def hints(self) -> list[str]:
        """What the rules would say, for a model to weigh."""
        return [advice.text for finding in self._findings for advice in finding.advice[:1]]

    def read_task(self, start: Start) -> None:
        found = requirements.read_task(self._memory, start)
        self._findings.append(_Finding(0, 0, list(map(_requirement, found)), []))

    def inherit(self, parent: State) -> None:
        """The requirements go into the bank at once, as a model would find them nowhere else."""
        # What the user added on the way comes first.
        in_force = sorted(_requirements_in_force(parent), key=lambda pair: pair[1].source != "user")
        for found in requirements.inherit(self._memory, (content for content, _ in in_force)):
            self._save(*_requirement(found))
        self._state.window = None

    def read_step(
        self, number: int, step: Step, made: Sequence[Attempt], *, live: bool
    ) -> list[str]:
        """Returns the triggers that the step raises."""
        memory, signals = self._memory, []
        entries: list[tuple[Kind, Entry]] = []
        advice: list[Advice | None] = []
        if step.failed:
            advice.append(rejections.note_rejection(memory, number, step, self._state.writes))
            signals += ["recurring"] if advice[-1] else []
        for attempt in made:
            lost = rejections.note_attempt(memory, number, attempt)
            touched, again = self._follow(number, attempt)
            loop = loops.note(memory, number, step, attempt)
            advice += [requirements.broken(memory, number, attempt), lost, again]
            # A failing call that is repeated is one thing, and the error's advice covers it.
            advice.append(None if touched and attempt.error else loop)
            entries += [("procedural", self._error_entry(key)) for key in touched]
            is_new = any(memory.errors[key].first.step == number for key in touched)
            signals += ["failure"] if attempt.error and is_new else []
            signals += ["recurring"] if again else []
            signals += ["loop"] if loop else []
            signals += self._note_change(number, attempt)
        if step.user:
            entries += map(_requirement, requirements.read_user(memory, number, step.user))
        self._compacted |= step.compacted and live
        spoken = [item for item in advice if item and live]
        self._findings.append(_Finding(number, self._state.agent_steps, entries, spoken))
        return list(dict.fromkeys(signals))

    def stand_in(self) -> None:
        """Makes the edits and the reminder, step by step, so that batching changes neither."""
        edits_before = len(self._draft.record.edits)
        for finding in self._findings:
            for kind, entry in finding.entries:
                self._save(kind, entry)
            if advice := next(
                (a for a in finding.advice if self._may_say(a, finding.number)), None
            ):
                self._say(advice, finding)
        if not self._draft.policy.uses_model and self._findings:
            self._draft.update_status(self._status())
        if len(self._draft.record.edits) > edits_before:
            self._state.window = None

    def restate_requirements(self) -> None:
        """After a compaction the agent may have lost its requirements, so they are sent again."""
        if not self._compacted:
            return
        made = self._draft.record.reminder
        text = f"{made.text}\n" if made else ""
        text += "The context was compacted. These requirements still hold:"
        evidence: list[Evidence] = []
        for content, item in _requirements_in_force(self._state):
            if len(text) + len(content) + 3 <= RESTATEMENT_CHARS:
                text += f"\n- {content}"
                evidence.append(item)
        if evidence:
            self._draft.remind(text, (*(made.evidence if made else ()), *evidence))

    def recap(self, degraded: str | None) -> Recap:
        memory, steps = self._memory, self._state.agent_steps
        done = [tally(steps, memory.calls)]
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

    def _follow(self, number: int, attempt: Attempt) -> tuple[list[str], Advice | None]:
        """Returns the errors that the attempt met or fixed, and advice on one that is back."""
        memory, action = self._memory, attempt.action
        memory.calls += bool(action.tool)
        if attempt.succeeded:
            fixed = errors.note_success(memory, number, attempt)
            self._update_cues(fixed, attempt)
            return fixed, None
        # Looking for a file or a log that is not there is how an agent finds its way.
        probe = action.is_shell and action.effect is Effect.READ
        if not attempt.error or (probe and not errors.identify(attempt, number)[1].name):
            return [], None
        touched, advice = errors.note_failure(memory, number, attempt)
        self._update_cues(touched, attempt)
        return touched, advice

    def _update_cues(self, keys: list[str], attempt: Attempt) -> None:
        """Keeps a cue armed on each command that is known to be missing."""
        if not self._draft.policy.warns:
            return
        changes_path = attempt.succeeded and any(
            command.program in (".", "source", "export")
            or {"install", "activate"} & {*command.arguments}
            for command in attempt.action.commands
        )
        for cue in [cue for cue in self._state.cues if cue.program]:
            if changes_path or f"missing command {cue.program}" in keys:
                self._draft.withdraw(cue.id)
        for known in (self._memory.errors[key] for key in keys):
            if known.kind == "command" and known.open and attempt.action.tool and not changes_path:
                text, evidence = wording.missing_warning(known), (wording.evidence(known),)
                self._draft.arm(Cue("", attempt.action.tool, text, (), known.name, evidence))

    def _note_change(self, number: int, attempt: Attempt) -> list[str]:
        memory, action = self._memory, attempt.action
        memory.change_count += attempt.changed
        if not attempt.changed or action.effect is not Effect.WRITE:
            return []
        memory.changes = [*memory.changes[1 - _MOST_CHANGES :], Mention(number, action.label)]
        if action.tool in memory.written_with:
            return ["write"]
        memory.written_with = [*memory.written_with[-31:], action.tool]
        return ["first_write"]

    def _error_entry(self, key: str) -> Entry:
        known = self._memory.errors[key]
        found = wording.evidence(known)
        return Entry("", wording.entry(known), key, "tool", found.step, found.quote[:80])

    def _save(self, kind: Kind, entry: Entry) -> None:
        old = self._state.bank.about(entry.topic)
        if all(item.content != entry.content for item in old):
            # Under a policy with tighter limits than ours, the memory still has it.
            with suppress(Refusal):
                self._draft.save(kind, entry, old)
                if self._draft.policy.evicts:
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


def _requirements_in_force(state: State) -> list[tuple[str, Evidence]]:
    """The requirements in the bank, and those that the rules found and the bank lacks."""
    kept = [(entry.content, entry.evidence) for entry in state.bank.entries if entry.requirement]
    return kept + [
        (item.quote, item)
        for item in state.rule_memory.requirements
        if not any(known.quote in item.quote for _, known in kept)
    ]


def _requirement(found: Evidence) -> tuple[Kind, Entry]:
    topic = f"requirement {short_hash(found.quote)[:6]}"
    return "knowledge", Entry("", found.quote, topic, found.source, found.step, requirement=True)
