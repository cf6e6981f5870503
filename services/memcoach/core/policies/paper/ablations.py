"""The ablations in which no model decides: the agent is handed the bank's entries as they are."""

from memcoach.core.draft import Draft
from memcoach.core.policies.paper import ranking

_HEADING = "Notes kept from this task so far:"


def recite(draft: Draft, latest: str) -> None:
    """Reminds of every entry, or of those that best match the latest step. Never of the status."""
    policy, entries = draft.policy, list(draft.state.bank.entries)
    if policy.reminds == "best_matches":
        entries = ranking.top(entries, latest, policy.matches)
    # Where not all fit, the newest are kept, and none is cut.
    room, kept = policy.reminder_chars - len(_HEADING), {}
    for entry in sorted(entries, key=lambda entry: int(entry.id[1:]), reverse=True):
        if len(line := f"\n- {entry.content}") <= room:
            kept[entry.id] = line
            room -= len(line)
    if kept:
        draft.remind(_HEADING + "".join(kept.get(entry.id, "") for entry in entries))
