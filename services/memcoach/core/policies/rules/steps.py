"""Reads one step into the memory, by asking each rule in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memcoach.core.calls import retries
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect
from memcoach.core.policies.rules import breaches, errors, fixes, purpose, restating, user_words
from memcoach.core.policies.rules.stuck import (
    claims,
    duplicates,
    flips,
    loops,
    polling,
    recurring,
    rejections,
    searches,
)
from memcoach.core.rule_memory import Advice, Mention, RuleMemory
from memcoach.core.state import State
from memcoach.wire.messages import Step

_MOST_CHANGES, _MOST_TOOLS = 8, 32


@dataclass
class Reading:
    # The best first.
    advice: list[Advice] = field(default_factory=list)
    # The triggers that the step raises for a model.
    signals: list[str] = field(default_factory=list)
    # Each attempt, with the keys of the errors that it met or fixed.
    touched: list[tuple[Attempt, list[str]]] = field(default_factory=list)

    def add(self, signal: str, *found: Advice | None) -> None:
        self.advice += filter(None, found)
        self.signals += [signal] if signal and any(found) else []


def read(state: State, number: int, step: Step, made: Sequence[Attempt]) -> Reading:
    memory, reading = state.rule_memory, Reading()
    reading.add("recurring", claims.advise(memory, number, step))
    if step.failed:
        reading.add("recurring", rejections.note_rejection(memory, number, step, state.writes))
    for attempt in made:
        memory.calls += bool(attempt.action.tool)
        reading.add("", breaches.advise(state.bans, number, attempt))
        reading.add("", rejections.note_attempt(memory, number, attempt))
        reading.add("loop", flips.note(memory, number, attempt))
        reading.add("loop", duplicates.note(memory, number, attempt))
        is_known_error = _follow_errors(memory, number, attempt, reading)
        reading.add("loop", searches.note(memory, number, attempt))
        repeated = _follow_repeats(memory, number, step, attempt)
        # A failing call that is repeated is one thing, and the advice on its error covers it.
        if repeated and (repeated.urgent or not is_known_error):
            reading.add("loop", repeated)
            memory.loop = Mention(number, repeated.text)
        elif memory.loop and memory.learned_at > memory.loop.step:
            memory.loop = None
        claims.note(memory, number, attempt)
        reading.signals += _note_change(memory, number, attempt)
    if step.user:
        read_user(memory, number, step.user)
        _allow_retries(memory, step)
    if step.compacted:
        # The agent has lost those results, so it is right to ask again.
        memory.recent = []
        if state.agent_steps >= memory.compaction_reviewed_at + restating.PAUSE:
            memory.compaction_reviewed_at = state.agent_steps
            reading.signals.append("compacted")
    return reading


def read_user(memory: RuleMemory, number: int, said: str) -> None:
    """What the agent does again after the user has spoken may be what the user asked for."""
    user_words.note(memory, number, said)
    memory.polling_asked = polling.is_asked_for(said)
    memory.quantities = duplicates.quantities(said)
    memory.recent, memory.edits, memory.creations, memory.empty_searches = [], [], [], []
    memory.polls, memory.setbacks, memory.loop = {}, {}, None


def _allow_retries(memory: RuleMemory, step: Step) -> None:
    still_open = [known for known in memory.errors.values() if known.open]
    cured = [known for known in still_open if retries.user_may_have_fixed(step, known.error)]
    memory.change_count += bool(cured)
    for known in cured:
        known.strikes = 0


def _follow_errors(memory: RuleMemory, number: int, attempt: Attempt, reading: Reading) -> bool:
    """Returns whether the attempt met an error that the memory follows."""
    for known in memory.errors.values():
        if known.name and known.open and known.name in attempt.action.body:
            known.named_at = number
    if attempt.succeeded:
        reading.touched.append((attempt, fixes.note_success(memory, number, attempt)))
        for known in list(memory.errors.values())[-2:] if not attempt.changed else ():
            if known.open and known.strikes and retries.was_asked_for(attempt, known.error):
                # The next try is no plain retry, although nothing was written.
                known.call, known.strikes = "", 0
    if not attempt.error or errors.is_probe(attempt):
        return False
    showing = errors.note_failure(memory, number, attempt)
    reading.touched.append((attempt, [*showing.passed, showing.key]))
    reading.signals += [] if showing.previous else ["failure"]
    reading.add("recurring", recurring.advise(showing, number, attempt))
    return True


def _follow_repeats(memory: RuleMemory, number: int, step: Step, attempt: Attempt) -> Advice | None:
    key, waits = loops.outcome_key(attempt), polling.waits(attempt.action)
    before = [item.step for item in memory.recent if item.text == key]
    loop = loops.note(memory, number, attempt, key)
    if waits:
        # Once time has passed, it is no loop to look again.
        memory.novel_at = number + 1
    if before and polling.is_poll(memory, step, attempt):
        return polling.note(memory, number, attempt, key, first=before[0])
    if not before:
        # A new answer shows that something moves.
        memory.polls = {}
    return loop


def _note_change(memory: RuleMemory, number: int, attempt: Attempt) -> list[str]:
    """Returns the trigger that a write raises."""
    action = attempt.action
    if not attempt.changed:
        return []
    memory.change_count += 1
    memory.last_change = Mention(number, action.label)
    memory.last_change_is_edit = purpose.is_edit(action)
    if action.effect is not Effect.WRITE:
        return []
    memory.changes = [*memory.changes[1 - _MOST_CHANGES :], memory.last_change]
    if action.tool in memory.written_with:
        return ["write"]
    memory.written_with = [*memory.written_with[1 - _MOST_TOOLS :], action.tool]
    return ["first_write"]
