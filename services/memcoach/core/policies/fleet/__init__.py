"""`fleet`: one model call a review, and only as many reviews as the session has earned.

A session earns one credit for each agent step and pays `steps_per_call` for each call. A trigger
that it cannot afford yet stays pending. A vet never waits for credit, but it uses it up, and so
takes the place of a review.
"""

from collections.abc import Generator, Iterable, Sequence
from typing import ClassVar

from memcoach.core.chat import Conversation, Reply, Request, Usage
from memcoach.core.draft import Draft
from memcoach.core.policies.fleet import review, vet
from memcoach.core.policies.with_model import Material
from memcoach.core.policies.with_vets import Judgement, ProposedReply, VettingPolicy
from memcoach.core.state import State
from memcoach.core.vet_result import VetResult
from memcoach.wire.messages import Step

# A session starts with enough credit for two calls: the task and one early event.
_OPENING_CALLS, _MOST_SAVED_CALLS = 2, 3
# The host asked for these reviews, so they never wait for credit.
_NEVER_PUT_OFF = frozenset({"task", "forced", "end"})
_WRITES = frozenset({"write", "first_write"})
# A session that vets keeps this many steps, as a call may refer to one that has left the prompt.
_KEPT_FOR_VETS = 40


class Fleet(VettingPolicy, frozen=True, tag="fleet"):
    needs_evidence: ClassVar[bool] = True
    prompt_names: ClassVar[tuple[str, ...]] = (
        "fleet", "fleet_review", "fleet_catch_up", "fleet_compress", "fleet_end",
        "fleet_vet", "fleet_vet_done", "fleet_vetted", "fleet_lessons",
    )  # fmt: skip

    def note_start(self, state: State) -> None:
        state.schedule.credit += _OPENING_CALLS * self.steps_per_call

    def note_step(self, state: State, step: Step, signals: Iterable[str]) -> None:
        super().note_step(state, step, signals)
        schedule = state.schedule
        if step.acted:
            schedule.credit = min(schedule.credit + 1, _MOST_SAVED_CALLS * self.steps_per_call)
        # A write that was vetted needs no review after it.
        vetted = schedule.vetted_at == state.agent_steps - 1
        schedule.add(name for name in signals if not (vetted and name in _WRITES))
        if step.user or step.calls:
            schedule.drop(["user_turn"])
        awaited = any(call.tool == schedule.look_after and not call.held for call in step.calls)
        if awaited or (schedule.look_at is not None and state.agent_steps >= schedule.look_at):
            schedule.add(["asked"])

    def note_user_turn(self, state: State) -> bool:
        """The time until the user answers is free, so a session with a call to spare uses it."""
        to_spare = state.schedule.credit >= 2 * self.steps_per_call
        if not to_spare or state.seen >= state.answered or state.reminded_at_last_step:
            return False
        state.schedule.add(["user_turn"])
        return True

    def triggers(self, state: State, *, ending: bool) -> list[str]:
        schedule = state.schedule
        # The first lookups settle facts that the whole run leans on, so the first review is early.
        # A vet reads them in time anyway.
        early = schedule.reviewed_at == 0 and not state.vetting.active
        interval = min(self.first_interval, self.interval) if early else self.interval
        found = schedule.pending(state.agent_steps, interval) + (["end"] if ending else [])
        # Writes are routine in coding runs, so a write alone must leave a call for a failure.
        price = self.steps_per_call * (2 if found == ["write"] else 1)
        return found if schedule.credit >= price or not _NEVER_PUT_OFF.isdisjoint(found) else []

    def consult(self, draft: Draft, material: Material) -> Conversation:
        return review.consult(draft, *material)

    def note_review(self, draft: Draft, usage: Sequence[Usage]) -> None:
        answered = sum(1 for attempt in usage if attempt.output)
        # A local server reports a malformed call as an error with no usage, but it did answer.
        calls = max(answered, 1) if draft.record.degraded in (None, "model_invalid") else answered
        self._pay(draft.state, calls)
        super().note_review(draft, usage)

    def vet(
        self, draft: Draft, material: Material, proposal: ProposedReply
    ) -> Generator[Request, Reply, Judgement]:
        return vet.consult(draft, material, proposal)

    def apply_vet(self, draft: Draft, result: VetResult) -> None:
        state, schedule = draft.state, draft.state.schedule
        vet.apply(draft, result)
        self._pay(state, 2 if result.record.searched else 1)
        schedule.vetted_at = result.agent_steps
        schedule.reviewed_at = max(schedule.reviewed_at, result.agent_steps)
        if state.seen >= state.answered:
            # The host's own request for a review is still owed its verdict.
            schedule.drop(name for name in schedule.triggers if name != "forced")
            state.degraded = None

    def keep_from(self, state: State) -> int:
        after = state.window.after if state.window else state.seen
        return 1 + (min(after, state.answered - _KEPT_FOR_VETS) if state.vetting.active else after)

    def _pay(self, state: State, calls: int) -> None:
        state.schedule.credit = max(state.schedule.credit - calls * self.steps_per_call, 0)


FLEET = Fleet()
