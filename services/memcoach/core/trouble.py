"""Whether a session needs an operator's eye as of its last step, and why."""

from typing import Literal

from msgspec import Struct

from memcoach.core.policies.rules.stuck import recurring, rejections
from memcoach.core.rule_memory import listed
from memcoach.core.state import State
from memcoach.wire.causes import in_words


class Trouble(Struct, frozen=True):
    """The agent is `failing` or `looping`, or the coach is `degraded`, as of `step`."""

    kind: Literal["failing", "looping", "degraded"]
    text: str
    step: int


def trouble_of(state: State) -> Trouble | None:
    """The agent's trouble comes before the coach's. A finished session has none."""
    if state.finished:
        return None
    memory, step = state.rule_memory, state.answered
    if known := recurring.still_failing(memory, step):
        text = f"The same error came at {listed(known.steps)}: {known.error}"
        return Trouble("failing", text, known.steps[-1])
    if rejections.is_habit(memory, step):
        text = f"The replies at {listed(memory.rejections)} were rejected."
        return Trouble("failing", text, step)
    if memory.loop:
        return Trouble("looping", memory.loop.text, memory.loop.step)
    if state.degraded:
        text = f"The rules stand in for the model: {in_words(state.degraded)}."
        return Trouble("degraded", text, step)
    return None
