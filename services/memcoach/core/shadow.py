"""Shadow mode: all that the agent would have been told is recorded, and none of it is sent."""

from memcoach.core import delivery
from memcoach.core.calls import cues
from memcoach.core.calls.actions import action
from memcoach.core.calls.effects import Effect
from memcoach.core.draft import Draft
from memcoach.core.log import Withheld
from memcoach.wire.messages import Step

REASON = "shadow"


def check_calls(draft: Draft, step: Step) -> None:
    """Makes the check that the client would have made before each call."""
    state, failures = draft.state, draft.state.failures
    for call in step.calls:
        proposed = action(call.tool, call.arguments, state.writes)
        if warning := cues.check(state.bans, state.cues, failures, proposed, call.arguments):
            draft.record.withheld.append(Withheld(warning.text, REASON, warning.evidence))
            delivery.mark_shown(state, warning.ids)
        elif proposed.effect is not Effect.READ:
            failures = {}


def retire_reminder(draft: Draft) -> None:
    """Counts it as shown, so that the coach repeats itself no more than it would when live."""
    state, record = draft.state, draft.record
    record.muted = state.muted
    if state.waiting and record.reminder:
        delivery.mark_shown(state, [state.waiting.id])
    elif state.waiting:
        # It was made before a mute, and the agent may yet report that it took it in time.
        record.expired += delivery.expire(state, state.waiting)
