"""One vet of one proposed reply.

    vet = VetReview(state, pending, policy, context, proposed)   # the rules read what is pending
    drive(vet.consult(start, tail, whole_steps))                 # yields requests, is sent replies
    result = vet.conclude()                                      # for the next review to apply

A vet takes over the state that it is given, and that state is never stored.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from memcoach.core.calls.actions import action
from memcoach.core.calls.claims import finishes
from memcoach.core.calls.vetting import DONE, TEXT, subject_of
from memcoach.core.changes import Baseline
from memcoach.core.chat import Conversation, Exchange
from memcoach.core.draft import Draft
from memcoach.core.intake import Context, Intake
from memcoach.core.log import VetRecord
from memcoach.core.policies.rules.coach import RuleCoach
from memcoach.core.policies.with_model import Material
from memcoach.core.policies.with_vets import Judgement, ProposedReply, VettingPolicy
from memcoach.core.prompting import transcript
from memcoach.core.state import Arrival, Numbered, State, steps_of
from memcoach.core.vet_result import VetResult
from memcoach.wire.messages import Start, Vet, Vetting


class VetReview:
    def __init__(
        self,
        state: State,
        pending: Sequence[Arrival],
        policy: VettingPolicy,
        context: Context,
        vet: Vet,
    ) -> None:
        # In shadow the agent does not wait, so steps after the reply may be here already.
        after = vet.after if _may_have_moved_on(state, pending, vet) else None
        before = [arrival for arrival in pending if after is None or arrival.number <= after]
        reading = Draft(state, policy)
        self._rules = RuleCoach(reading)
        self._intake = Intake(reading, self._rules, context)
        self._intake.take(before)
        self._pending = steps_of(before)
        # Whether the model has read those later steps, and so would judge with hindsight.
        self.overtaken = after is not None and state.seen > after
        if after is not None:
            state.answered = max(min(state.answered, after), state.seen)

        self._policy, self._vet, self._draft = policy, vet, Draft(state, policy)
        self._baseline = Baseline(self._draft)
        self._actions = {
            index: action(vet.calls[index].tool, vet.calls[index].arguments, state.writes)
            for index in vet.asked
        }
        table = policy.vetting(state) or Vetting()
        found = {i: subject_of(act, table, state.writes) for i, act in self._actions.items()}
        if vet.unsure:
            self._actions = {index: act for index, act in self._actions.items() if found[index]}
            self._vet = replace(vet, asked=tuple(self._actions))
        self._subjects = {i: found[i] or act.id for i, act in self._actions.items()}
        if not vet.asked:
            self._subjects[TEXT] = DONE
        self._judgement, self._task = Judgement(), ""
        self._exchange: Exchange | None = None

    @property
    def needed(self) -> bool:
        """False if the policy counts none of the calls as consequential."""
        return bool(self._subjects)

    def consult(
        self, start: Start | None, tail: Sequence[Numbered], whole_steps: Sequence[Numbered]
    ) -> Conversation:
        """`whole_steps` are clipped steps of the tail, as they were sent."""
        state, start = self._draft.state, self._intake.start or start or Start()
        self._task = start.task
        steps = [step for step in (*tail, *self._intake.steps) if step.number <= state.answered]
        whole = [
            Numbered(step.number, transcript.without_echoes(step.step, state))
            for step in (*whole_steps, *self._pending)
            if step.number <= state.answered
        ]
        acts = any(subject != DONE for subject in self._subjects.values())
        claims_done = TEXT in self._subjects or any(map(finishes, self._actions.values()))
        conversation = self._policy.vet(
            self._draft,
            Material(self._policy.clip_task(start), steps, self._rules.hints, ending=False),
            ProposedReply(self._vet, whole, acts=acts, claims_done=claims_done),
        )
        request = next(conversation)
        try:
            while True:
                self._exchange = Exchange(request, (yield request))
                request = conversation.send(self._exchange.reply)
        except StopIteration as stop:
            self._judgement = stop.value

    def skip(self, cause: str, detail: str = "") -> None:
        """Lets the reply go ahead, as the model cannot be asked."""
        self._draft.degrade(cause, detail)

    def conclude(self, seconds: float, *, keep_exchange: bool) -> VetResult:
        state, record = self._draft.state, self._draft.record
        return VetResult(
            VetRecord(
                self._vet.id,
                max(state.answered, 0),
                tuple(act.label for act in self._actions.values()),
                tuple(self._judgement.objections),
                record.degraded,
                record.detail,
                round(seconds, 3),
                tuple(record.searched),
            ),
            self._subjects,
            state.agent_steps,
            self._judgement.new_chars,
            tuple(record.omitted),
            self._baseline.changes(),
            tuple(record.refused),
            tuple(record.withheld),
            tuple(record.usage),
            self._exchange if keep_exchange else None,
            self._task if keep_exchange else "",
        )


def _may_have_moved_on(state: State, pending: Sequence[Arrival], vet: Vet) -> bool:
    sent = (arrival.message.seq for arrival in pending if arrival.message.writer == vet.writer)
    return not vet.writer or max(sent, default=state.writers.get(vet.writer, 0)) > vet.seq
