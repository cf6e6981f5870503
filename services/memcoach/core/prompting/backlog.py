"""Splits the steps that the model has not seen into prompts, and records those left out."""

from collections.abc import Callable, Sequence

from memcoach.core.draft import Draft
from memcoach.core.state import Numbered


def portions(
    draft: Draft, steps: Sequence[Numbered], room: int, size: Callable[[Numbered], int]
) -> list[list[Numbered]]:
    """At least one portion, oldest first. Past the policy's cap, the oldest steps are left out."""
    state = draft.state
    found: list[list[Numbered]] = [[]]
    used = 0
    for step in reversed([step for step in steps if step.number > state.seen]):
        needed = size(step)
        if found[0] and used + needed > room:
            if len(found) == draft.policy.catch_up:
                break
            found.insert(0, [])
            used = 0
        found[0].insert(0, step)
        used += needed
    first = found[0][0].number if found[0] else state.answered + 1
    if first > max(state.seen, 0) + 1:
        draft.record.omitted.append((max(state.seen, 0) + 1, first - 1))
        state.seen, state.window = first - 1, None
    return found
