"""What becomes of an objection: it holds its call, or it came late and may become a reminder."""

from memcoach.core.draft import Draft
from memcoach.core.log import Withheld
from memcoach.core.state import OpenObjection, PastReminder
from memcoach.core.vet_result import VetResult
from memcoach.wire.text import one_line

_MOST_OPEN = 8


def add(draft: Draft, result: VetResult) -> None:
    """In shadow an objection counts as shown, as it would have been in a live session."""
    state, record = draft.state, result.record
    labels = dict(zip(result.subjects, record.calls, strict=False))
    for objection in record.objections:
        past = PastReminder(objection.id, objection.text, result.agent_steps)
        draft.remember(past)
        if state.shadow:
            past.fate = "shown"
            draft.record.withheld.append(Withheld(objection.text, "shadow"))
        else:
            index = -1 if objection.call is None else objection.call
            label, call_id = labels.get(index, ""), result.subjects[index]
            state.objections.append(OpenObjection(objection, call_id, label, result.agent_steps))
    del state.objections[:-_MOST_OPEN]


def remind_of_late(draft: Draft) -> None:
    """An objection is late if the agent has taken a step without it."""
    state = draft.state
    # A reminder is known by its step, so a second one must wait for the next step.
    if not state.objections or state.reminded_at_last_step:
        return
    for late in [item for item in state.objections if item.at < state.agent_steps]:
        state.objections.remove(late)
        objection, age = late.objection, state.agent_steps - late.at - 1
        if reason := _why_of_no_use(draft, late, age):
            draft.record.withheld.append(Withheld(objection.text, reason))
        else:
            what = f"`{one_line(late.label, 60)}`" if late.label else "the reply"
            text = f"This came too late to hold {what}: {objection.text}"
            draft.remind(text, objection.evidence, age=age)
        state.past_reminders = [past for past in state.past_reminders if past.id != objection.id]


def _why_of_no_use(draft: Draft, late: OpenObjection, age: int) -> str:
    if draft.state.finished:
        return "it came late, and the session has ended"
    if late.call_id in draft.state.failures:
        return "it came late, and the call failed"
    if age > draft.policy.fresh_for or draft.record.reminder:
        return "it came late, and the agent has moved on"
    return ""
