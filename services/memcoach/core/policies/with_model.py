"""The part of the interface that only a policy with a model has, and its defaults."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from memcoach.core.chat import Conversation, Usage
from memcoach.core.draft import Draft
from memcoach.core.policy import Policy
from memcoach.core.state import Numbered, State
from memcoach.wire.messages import Start, Step
from memcoach.wire.text import clip

# Failures that the same prompt would meet again.
_PROMPT_FAILURES = frozenset({"model_refused", "model_context", "model_truncated"})


class Material(NamedTuple):
    """What a model review can read, beside the state."""

    start: Start
    # The steps that the store kept, and then those of this batch.
    steps: Sequence[Numbered]
    # What the rules would say.
    hints: Sequence[str]
    ending: bool


class ModelPolicy(Policy, frozen=True):
    """By default the model reviews the task, a step that asks for it, and at each interval."""

    uses_model: ClassVar[bool] = True

    def consult(self, draft: Draft, material: Material) -> Conversation:
        """Yields the review's requests, and makes the edits and the reminder of each reply."""
        raise NotImplementedError

    def clip_task(self, start: Start) -> Start:
        if not (most := self.task_chars):
            return start
        return replace(
            start, task=clip(start.task, most), instructions=clip(start.instructions, most)
        )

    def note_task(self, state: State) -> None:
        state.schedule.add(["task"])

    def note_step(self, state: State, step: Step, signals: Iterable[str]) -> None:
        state.schedule.add(["forced"] if step.review else [])

    def triggers(self, state: State, *, ending: bool) -> list[str]:
        found = state.schedule.pending(state.agent_steps, self.interval)
        return found if state.seen < state.answered or "task" in found else []

    def note_review(self, draft: Draft, usage: Sequence[Usage]) -> None:
        """Called after each model review, with what its calls used. One that failed stays due."""
        state, record, schedule = draft.state, draft.record, draft.state.schedule
        failed_on_prompt = record.degraded in _PROMPT_FAILURES
        schedule.prompt_failures = schedule.prompt_failures + 1 if failed_on_prompt else 0
        if schedule.prompt_failures >= 2 and state.seen < state.answered:
            # Something in these steps stops the model, so they are left out of later prompts.
            record.omitted.append((state.seen + 1, state.answered))
            state.seen, state.window, schedule.prompt_failures = state.answered, None, 0
        if record.degraded:
            schedule.triggers = ["retry"]
        else:
            schedule.triggers, schedule.reviewed_at = [], state.agent_steps
