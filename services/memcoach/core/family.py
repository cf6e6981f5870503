"""What passes between a session and those of its subagents."""

from msgspec.structs import replace

from memcoach.core.calls.bans import in_force
from memcoach.core.calls.cues import is_standing
from memcoach.core.state import State
from memcoach.wire.messages import Cue

# A parent that has not started by this step of its child is no longer looked for.
_WAIT_STEPS = 3


def awaits_parent(state: State) -> bool:
    return bool(state.family and not state.family.inherited and state.agent_steps < _WAIT_STEPS)


def inherit(child: State, parent: State) -> list[Cue]:
    """Gives the child its parent's scope, labels, budget, tools, bans and cues. Returns the cues.

    The rules pass on the requirements, as those are edits of the bank.
    """
    assert child.family
    child.family.inherited = True
    child.fill_in(parent.scope, parent.labels)
    child.lower_budget(parent.budget)
    child.writes = parent.writes | child.writes
    tools, flagged = parent.vetting.tools | child.vetting.tools, parent.vetting.flagged
    child.vetting = replace(child.vetting, tools=tools, flagged=flagged)
    child.bans = in_force.merged(child.bans, in_force.handed_down(parent.bans))
    cues = [handed_down(cue) for cue in parent.cues if not is_standing(cue)]
    child.cues += cues
    return cues


def handed_down(cue: Cue) -> Cue:
    """A parent's cue under the id that it has in a child. The SDK derives the same id itself."""
    return replace(cue, id=cue.id if is_standing(cue) else f"p{cue.id}", held=())


def note_relatives_change(state: State, time: int) -> None:
    """After a relative has changed something, a call that failed may well work."""
    if time > state.changed_at:
        state.changed_at = time
        state.failures.clear()
        state.rule_memory.change_count += 1
