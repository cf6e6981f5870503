"""`fleet`: one model call a review, and only as many reviews as the session has earned.

A session earns one credit for each agent step and pays `steps_per_call` for each call. A trigger
that it cannot afford yet stays pending.
"""

from collections.abc import Iterable
from typing import ClassVar

from memcoach.core.chat import Conversation
from memcoach.core.draft import Draft
from memcoach.core.policies.fleet import review
from memcoach.core.policies.with_model import Material, ModelPolicy
from memcoach.core.state import State
from memcoach.wire.messages import Step

# A session starts with enough credit for two calls: the task and one early event.
_OPENING_CALLS, _MOST_SAVED_CALLS = 2, 3
# The host asked for these reviews, so they never wait for credit.
_NEVER_PUT_OFF = frozenset({"task", "forced", "end"})


class Fleet(ModelPolicy, frozen=True, tag="fleet"):
    needs_evidence: ClassVar[bool] = True
    prompt_names: ClassVar[tuple[str, ...]] = (
        "fleet", "fleet_review", "fleet_catch_up", "fleet_compress", "fleet_end",
    )  # fmt: skip

    def note_start(self, state: State) -> None:
        state.schedule.credit += _OPENING_CALLS * self.steps_per_call

    def note_step(self, state: State, step: Step, signals: Iterable[str]) -> None:
        super().note_step(state, step, signals)
        schedule = state.schedule
        if step.acted:
            schedule.credit = min(schedule.credit + 1, _MOST_SAVED_CALLS * self.steps_per_call)
        schedule.add(signals)
        if step.compacted:
            schedule.add(["compacted"])
        awaited = any(call.tool == schedule.look_after and not call.held for call in step.calls)
        if awaited or (schedule.look_at is not None and state.agent_steps >= schedule.look_at):
            schedule.add(["asked"])

    def triggers(self, state: State, *, ending: bool) -> list[str]:
        schedule = state.schedule
        # The first lookups settle facts that the whole run leans on, so the first review is early.
        early = schedule.reviewed_at == 0
        interval = min(self.first_interval, self.interval) if early else self.interval
        found = schedule.pending(state.agent_steps, interval) + (["end"] if ending else [])
        # Writes are routine in coding runs, so a write alone must leave a call for a failure.
        price = self.steps_per_call * (2 if found == ["write"] else 1)
        return found if schedule.credit >= price or not _NEVER_PUT_OFF.isdisjoint(found) else []

    def consult(self, draft: Draft, material: Material) -> Conversation:
        return review.consult(draft, *material)

    def note_review(self, draft: Draft) -> None:
        record, schedule = draft.record, draft.state.schedule
        answered = sum(1 for usage in record.usage if usage.output)
        # A local server reports a malformed call as an error with no usage, but it did answer.
        calls = max(answered, 1) if record.degraded in (None, "model_invalid") else answered
        schedule.credit = max(schedule.credit - calls * self.steps_per_call, 0)
        super().note_review(draft)

    def keep_from(self, state: State) -> int:
        return 1 + (state.window.after if state.window else state.seen)


FLEET = Fleet()
