"""A model review that ends after the rules have answered its steps, and maybe later ones."""

from memcoach.core.changes import apply_changes
from memcoach.core.chat import Reply
from memcoach.core.draft import Draft
from memcoach.core.log import Withheld
from memcoach.core.policies import restraint
from memcoach.core.policies.with_model import ModelPolicy
from memcoach.core.vet_result import Changes


def apply(draft: Draft, late: Draft, changes: Changes) -> None:
    """Brings into `draft` what the model did in `late`, which is a draft of an earlier state."""
    state, record, policy = draft.state, draft.record, draft.policy
    assert isinstance(policy, ModelPolicy)
    made = late.record
    draft.charge(Reply((), tuple(made.usage), made.degraded, made.detail))
    record.triggers, record.refused, record.withheld = made.triggers, made.refused, made.withheld
    record.searched = made.searched
    record.omitted = [(first, last) for first, last in made.omitted if first > state.seen]
    apply_changes(draft, changes)
    state.seen, state.window = max(state.seen, late.state.seen), None

    # What happened while the model was busy is still owed a review.
    schedule = state.schedule
    raised_since = [name for name in schedule.triggers if name not in made.triggers]
    reviewed_at = max(schedule.reviewed_at, late.state.schedule.reviewed_at)
    policy.note_review(draft, made.usage)
    schedule.add(raised_since)
    schedule.reviewed_at = reviewed_at

    if reminder := made.reminder:
        age = state.agent_steps - late.state.agent_steps
        if state.finished or age > policy.fresh_for or state.reminded_at_last_step:
            record.withheld.append(
                Withheld(reminder.text, "it came late, and the agent has moved on")
            )
        elif reminder.evidence and restraint.recently_reminded(
            state, reminder.evidence, policy.cooldown, made.first
        ):
            record.withheld.append(
                Withheld(reminder.text, "it came late, and the rules had said it")
            )
        else:
            keys = restraint.evidence_keys(reminder.evidence)
            draft.remind(reminder.text, reminder.evidence, keys, age=age)
