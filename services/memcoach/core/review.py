"""One review of one batch: the whole coach, in order.

    review = Review(state, batch, policy)         # the rules read every step
    if review.triggers:                           # is a model review due?
        drive(review.consult(start, tail))        # yields requests, is sent replies
    outcome = review.conclude()                   # the rules stand in if need be

A review takes over the state that it is given. The same input always gives the same outcome.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from memcoach.core import delivery, late_review, objections, shadow
from memcoach.core.changes import Baseline
from memcoach.core.chat import Conversation, Exchange
from memcoach.core.draft import Draft
from memcoach.core.intake import Context, Intake
from memcoach.core.lessons import telling
from memcoach.core.log import Record
from memcoach.core.policies import AnyPolicy
from memcoach.core.policies.mem0 import Mem0
from memcoach.core.policies.rules.coach import RuleCoach
from memcoach.core.policies.with_model import Material, ModelPolicy
from memcoach.core.policy import Policy
from memcoach.core.state import Arrival, Numbered, State
from memcoach.core.vet_result import VetResult
from memcoach.wire.messages import Decision, Receipt, Start, Verdict

_NO_CONTEXT = Context()


class ReviewInput(Struct, frozen=True):
    """All that a model review started from, so that it can be run again on another reply."""

    policy: AnyPolicy
    state: State
    start: Start | None
    tail: list[Numbered]
    batch: list[Arrival]
    context: Context


class Outcome(NamedTuple):
    """What to commit. A batch that changed nothing worth a log line has no record."""

    state: State
    record: Record | None
    verdict: Verdict
    # Whether to publish the verdict. Nobody waits on a batch of receipts.
    answers: bool
    # The start, if this batch brought it, and the steps to add to the tail.
    start: Start | None
    steps: list[Numbered]
    # The tail's steps before this one are no longer needed.
    keep_from: int
    # The model's calls, and the task that they were about.
    exchanges: list[Exchange]
    task: str
    # The vets whose results this batch brought.
    vets: list[VetResult]
    review_input: ReviewInput | None = None


class Review:
    def __init__(
        self, state: State, batch: Sequence[Arrival], policy: Policy, context: Context = _NO_CONTEXT
    ) -> None:
        self._state, self._policy = state, policy
        self._draft = Draft(state, policy)
        self.record = self._draft.record
        self._rules = RuleCoach(self._draft)
        self._answers = any(map(_is_owed_a_verdict, batch))
        self._consulted, self._task = False, ""
        self._exchanges: list[Exchange] = []
        self._steps_before = state.agent_steps

        self._intake = intake = Intake(self._draft, self._rules, context)
        intake.take(batch)
        self._baseline, self._lessons = Baseline(self._draft), context.lessons
        if intake.has_news and policy.uses_model and self.record.recovered:
            # A lost store must not cost a model call for every session that it held.
            self._draft.degrade("recovered")
        elif intake.has_news:
            self.record.triggers = policy.triggers(state, ending=intake.ending)

    @property
    def triggers(self) -> list[str]:
        """Why the model should review now. Empty if it should not."""
        return self.record.triggers

    def start_or(self, stored: Start | None) -> Start:
        """The session's start: as this batch left it, or else as the store has it."""
        return self._intake.start or stored or Start()

    def consult(self, start: Start | None, tail: Sequence[Numbered]) -> Conversation:
        """The model's part. `start` and `tail` are what the store kept of earlier batches."""
        policy = self._policy
        assert isinstance(policy, ModelPolicy)
        start = self.start_or(start)
        steps = [*tail, *self._intake.steps]
        self._consulted, self._task = True, start.task
        material = Material(policy.clip_task(start), steps, self._rules.hints, self._intake.ending)
        conversation = policy.consult(self._draft, material)
        with suppress(StopIteration):
            request = next(conversation)
            while True:
                reply = yield request
                self._exchanges.append(Exchange(request, reply))
                request = conversation.send(reply)
        policy.note_review(self._draft, [u for call in self._exchanges for u in call.reply.usage])

    def recite(self, memories: Sequence[str]) -> None:
        """In place of `consult`, under a policy that retrieves."""
        assert isinstance(self._policy, Mem0)
        if self._intake.has_news:
            self._consulted = True
            self._policy.recite(self._draft, memories)

    def degrade(self, cause: str, detail: str = "") -> None:
        """Lets the rules stand in, as the model cannot be asked."""
        self._draft.degrade(cause, detail)

    def conclude(self) -> Outcome:
        state, record, policy, intake = self._state, self.record, self._policy, self._intake
        if intake.has_news:
            if not self._consulted and policy.uses_model and not record.degraded:
                # Until a model review succeeds, the rules cover the steps in between as well.
                record.degraded = state.degraded if state.degraded != "recovered" else None
            leaves_it_to_rules = not (policy.uses_model or policy.retrieves)
            by_rules = policy.coaches and (record.degraded is not None or leaves_it_to_rules)
            if by_rules:
                self._rules.stand_in()
            if policy.warns:
                self._rules.restate_requirements()
            if self._lessons:
                telling.tell(self._draft, self._lessons)
            if intake.ending:
                state.waiting = record.reminder = None
                state.recap = state.recap or self._rules.recap(record.degraded)
            quiet: Decision = "silent" if by_rules or self._consulted else "skipped"
            record.decision, state.degraded = quiet, record.degraded
            if record.degraded and state.enrolment:
                state.count_degraded(record.degraded, state.agent_steps - self._steps_before)
        objections.remind_of_late(self._draft)
        if record.reminder:
            record.decision, state.reminders = "remind", state.reminders + 1
        if intake.has_news or record.reminder:
            state.decision, state.first = record.decision, record.first
            state.was_muted |= state.muted
        if state.in_shadow:
            shadow.retire_reminder(self._draft)
        return Outcome(
            state,
            record if intake.start or intake.steps or _is_worth_logging(record) else None,
            delivery.verdict(state, policy),
            self._answers,
            intake.start,
            intake.steps,
            policy.keep_from(state),
            self._exchanges,
            self._task,
            intake.vets,
        )

    def conclude_late(self, state: State) -> Outcome:
        """In place of `conclude`, if the rules answered this batch meanwhile and left `state`."""
        policy, draft = self._policy, Draft(state, self._policy)
        record = draft.record
        late_review.apply(draft, self._draft, self._baseline.changes())
        record.lessons += self._baseline.lesson_edits()
        record.decision, state.degraded = "remind" if record.reminder else "silent", record.degraded
        if record.reminder:
            state.decision, state.reminders = "remind", state.reminders + 1
        if state.in_shadow:
            shadow.retire_reminder(draft)
        verdict, keep_from = delivery.verdict(state, policy), policy.keep_from(state)
        # The exchanges are left out, as no replay of them would give this record.
        return Outcome(state, record, verdict, True, None, [], keep_from, [], self._task, [])


def _is_owed_a_verdict(arrival: Arrival) -> bool:
    message = arrival.message
    return (
        not isinstance(message, Receipt)
        or message.user_turn
        or bool(arrival.vet or arrival.correction)
    )


def _is_worth_logging(record: Record) -> bool:
    of_vets = record.vets or record.unvetted or record.withheld
    told = record.shown or record.warnings or record.expired
    changed = record.edits or record.lessons or record.corrections or record.marks
    return bool(told or changed or of_vets or record.missing or record.usage)
