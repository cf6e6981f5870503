"""What passes between a session and those of its subagents."""

from msgspec.structs import replace

from memcoach.core.state import State
from memcoach.wire.messages import Cue

# A parent that has not started by this step of its child is no longer looked for.
_PATIENCE = 3


def awaits_parent(state: State) -> bool:
    return bool(state.family and not state.family.inherited and state.agent_steps < _PATIENCE)


def inherit(child: State, parent: State) -> list[Cue]:
    """All but the requirements, which are edits of the bank. Returns the cues that it armed."""
    assert child.family
    child.family.inherited = True
    child.lower_budget(parent.budget)
    child.writes = parent.writes | child.writes
    cues = [handed_down(cue) for cue in parent.cues]
    child.cues += cues
    return cues


def handed_down(cue: Cue) -> Cue:
    """The cue under an id that none of the child's own can have, and that a client can foresee."""
    return replace(cue, id=f"p{cue.id}")


def hear_of_change(state: State, time: int) -> None:
    """After a relative has changed something, a call that failed may well work."""
    if time > state.changed_at:
        state.changed_at = time
        state.failures.clear()
        state.rule_memory.change_count += 1
