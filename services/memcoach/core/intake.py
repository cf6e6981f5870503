"""The first part of a review: each message of the batch moves the state, and the rules read it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from memcoach.core import correcting, delivery, family, marks, objections, shadow
from memcoach.core.calls import vetting
from memcoach.core.calls.actions import declared_writes
from memcoach.core.calls.attempts import attempts
from memcoach.core.calls.bans import in_force
from memcoach.core.calls.cues import track_failures
from memcoach.core.chat import Reply
from memcoach.core.draft import Draft
from memcoach.core.lesson_memory import LessonMemory
from memcoach.core.lessons import learning, telling
from memcoach.core.policies.rules.coach import RuleCoach
from memcoach.core.policies.with_vets import VettingPolicy
from memcoach.core.prompting import transcript
from memcoach.core.state import Arrival, Numbered, State
from memcoach.core.vet_result import VetResult
from memcoach.wire.messages import End, Receipt, Sent, Start, Step

_MOST_WRITERS = 32
_PARTS = ("task", "instructions", "tools")


class Context(NamedTuple):
    """What only some reviews need beyond the session's state and its batch."""

    # The stored start, if the batch brings a part that it lacks.
    start: Start | None = None
    # The parent's state, while the session awaits it.
    parent: State | None = None
    # When the session's family last changed something, if it has a family.
    changed_at: int | None = None
    # The lessons of its scope or its family, if it shares any.
    lessons: telling.Shared | None = None


def missing_parts(state: State, message: Sent) -> dict[str, Any]:
    """The parts of the start that the message has and the session lacks."""
    lacking = state.lacks if isinstance(message, Start) else ()
    return {part: value for part in lacking if (value := getattr(message, part))}


class Intake:
    def __init__(self, draft: Draft, rules: RuleCoach, context: Context) -> None:
        self._state, self._policy, self._record = draft.state, draft.policy, draft.record
        self._draft, self._rules, self._context = draft, rules, context
        # The whole start, if the batch brought any of it.
        self.start: Start | None = None
        self.steps: list[Numbered] = []
        self.vets: list[VetResult] = []
        self.ending = self._review_in_user_turn = False

    @property
    def has_news(self) -> bool:
        return bool(self.start or self.steps or self.ending or self._review_in_user_turn)

    def take(self, batch: Sequence[Arrival]) -> None:
        state, record = self._state, self._record
        record.recovered = all(arrival.recovered for arrival in batch)
        if parent := self._context.parent:
            record.armed += family.inherit(state, parent)
            if self._policy.coaches:
                self._rules.inherit(parent)
        if shared := self._context.lessons:
            self._draft.book, state.lessons = shared.book, state.lessons or LessonMemory()
        for arrival in batch:
            self._take(arrival)
        if state.lessons:
            telling.count_uses(self._draft, state.lessons)
        if shared:
            telling.drop_outdated(self._draft, shared)
        family.note_relatives_change(state, self._context.changed_at or 0)
        record.through = state.answered
        for writer in list(state.writers)[: -max(_MOST_WRITERS, len(batch))]:
            del state.writers[writer]

    def _take(self, arrival: Arrival) -> None:
        state, record, message = self._state, self._record, arrival.message
        if message.writer:
            state.writers[message.writer] = max(state.writers.pop(message.writer, 0), message.seq)
        record.missing += arrival.missing
        if isinstance(message, Step | Receipt) and message.shown:
            known = {past.id for past in state.past_reminders}
            self._draft.shown_before_loss |= set(message.shown) - known
            delivery.log_shown(state, record, message.shown)
        if arrival.duplicate:
            return
        if isinstance(message, Start):
            self._take_start(message)
        elif isinstance(message, Step):
            self._take_step(arrival, message)
        elif isinstance(message, Receipt):
            self._take_receipt(arrival, message)
        elif isinstance(message, End):
            self.ending = self.ending or not state.finished
            state.finished = True
            state.score = state.score if message.score is None else message.score

    def _take_start(self, start: Start) -> None:
        state = self._state
        if not state.started:
            self.start, state.started, state.lacks = start, True, list(_PARTS)
            state.answered = max(state.answered, 0)
            state.lower_budget(start.budget)
            # A child's own scope and labels go before those that it has inherited.
            inherited = state.scope, state.labels
            state.scope, state.labels = start.scope, start.labels
            state.fill_in(*inherited)
            self._policy.note_start(state)
        state.fill_in(start.scope, start.labels)
        if parts := missing_parts(state, start):
            self.start = replace(self.start or self._context.start or start, **parts)
            state.lacks = [part for part in state.lacks if part not in parts]
            added = Start(**parts)
            state.writes |= declared_writes(added.tools)
            state.vetting = vetting.after_start(state.vetting, added.tools)
            state.bans = in_force.after_start(state.bans, added)
            self._rules.read_task(added)
            self._policy.note_task(state)

    def _take_receipt(self, arrival: Arrival, receipt: Receipt) -> None:
        delivery.note_receipt(self._state, arrival, receipt)
        self._record.unvetted |= receipt.unvetted
        if receipt.user_turn and not arrival.recovered:
            self._review_in_user_turn |= self._policy.note_user_turn(self._state)
        if arrival.vet:
            self._take_vet(arrival.vet)
        if arrival.correction:
            correcting.apply(self._draft, arrival.correction)
        marks.note_from_host(self._draft, receipt.marks)

    def _take_vet(self, result: VetResult) -> None:
        self.vets.append(result)
        self._record.vets.append(result.record)
        self._draft.charge(Reply(usage=result.usage))
        # A store that lost writes may no longer have the steps that the vet read.
        if isinstance(self._policy, VettingPolicy) and result.record.after <= self._state.answered:
            if result.usage:
                self._policy.count_vet(self._state)
            if not result.record.skipped:
                self._policy.apply_vet(self._draft, result)
                objections.add(self._draft, result)
            else:
                self._record.refused += result.refused

    def _take_step(self, arrival: Arrival, step: Step) -> None:
        state, record, number = self._state, self._record, arrival.number
        state.answered = number
        # A step after the end, from a second handle say, takes the session up again.
        state.finished, state.recap, self.ending = False, None, False
        record.positions += [arrival.position] if arrival.position else []
        record.late += [number] if arrival.late else []

        step = transcript.without_echoes(step, state)
        if step.acted:
            record.expired += delivery.count_agent_step(state)
        changed_at = self._context.changed_at
        if changed_at and changed_at <= arrival.time:
            family.note_relatives_change(state, changed_at)
        if state.in_shadow and self._policy.warns:
            shadow.check_calls(self._draft, step)
        made = attempts(step, state.writes)
        track_failures(state.failures, number, step, made)
        if isinstance(self._policy, VettingPolicy):
            state.vetting = vetting.after_step(state.vetting, step, made)
            if state.vetting.active:
                objections.note_calls(state, made)
        if changed_at is not None and any(attempt.changed for attempt in made):
            state.changed_at = max(state.changed_at, arrival.time)
        signals = self._rules.read_step(number, step, made, live=not arrival.recovered)
        if state.lessons and self._policy.shares_lessons:
            learning.Learner(self._draft, state.lessons).read_step(number, made)
        state.bans = in_force.after_step(state.bans, number, step, made)
        self._policy.note_step(state, step, signals)
        short = transcript.shorten(step, self._policy)
        read_again = self._policy.vetting(state) and transcript.is_clipped(short)
        self.steps.append(Numbered(number, short, arrival.position if read_again else 0))
