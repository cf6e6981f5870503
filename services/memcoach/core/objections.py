"""What becomes of an objection: it holds its call, or it came late and may become a reminder."""

from collections.abc import Iterable

from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect
from memcoach.core.calls.vetting import DONE, index_of
from memcoach.core.draft import Draft
from memcoach.core.log import Withheld
from memcoach.core.state import OpenObjection, PastReminder, State
from memcoach.core.vet_result import VetResult
from memcoach.wire.text import one_line

_MOST_OPEN, _MOST_CALLS = 8, 16


def add(draft: Draft, result: VetResult) -> None:
    """In shadow an objection counts as shown, as it would have been in a live session."""
    state, record = draft.state, result.record
    labels = dict(zip(result.subjects, record.calls, strict=False))
    for objection in record.objections:
        past = PastReminder(objection.id, objection.text, result.agent_steps)
        draft.remember(past)
        if state.in_shadow:
            past.fate = "shown"
            draft.record.withheld.append(Withheld(objection.text, "shadow"))
        else:
            index = index_of(objection)
            label, call_id = labels.get(index, ""), result.subjects[index]
            state.objections.append(OpenObjection(objection, call_id, label, result.agent_steps))
    del state.objections[:-_MOST_OPEN]


def note_calls(state: State, made: Iterable[Attempt]) -> None:
    """An objection may come after its call's step, so what went through is kept for a while."""
    ids = (a.action.id for a in made if not a.error and a.action.effect is not Effect.READ)
    latest = state.went_through | dict.fromkeys(ids, state.agent_steps)
    state.went_through = dict(sorted(latest.items(), key=lambda item: item[1])[-_MOST_CALLS:])


def remind_of_late(draft: Draft) -> None:
    """An objection that held nothing is still of use if its call has only just gone through."""
    state = draft.state
    for late in list(state.objections):
        objection, age = late.objection, state.agent_steps - late.at - 1
        ran_at = state.agent_steps if late.call_id == DONE else state.went_through.get(late.call_id)
        if state.finished or age > draft.policy.fresh_for:
            draft.record.withheld.append(Withheld(objection.text, "it came too late to be of use"))
        # A reminder is known by its step, so a second one must wait for the next step.
        elif (ran_at or 0) > late.at and not state.reminded_at_last_step:
            what = f"`{one_line(late.label, 60)}`" if late.label else "the reply"
            text = f"This came too late to hold {what}: {objection.text}"
            draft.remind(text, objection.evidence, age=age)
        else:
            continue
        state.objections.remove(late)
        state.past_reminders = [past for past in state.past_reminders if past.id != objection.id]
