"""Applies an operator's correction. What the operator pins, the coach cannot change or drop."""

from msgspec.structs import replace

from memcoach.core import marks
from memcoach.core.bank import Delete, Entry, Kind, Save
from memcoach.core.calls.cues import is_standing
from memcoach.core.correction import (
    AddCue,
    AddEntry,
    Change,
    ChangeCue,
    ChangeEntry,
    Corrected,
    Correction,
    Mute,
    Remove,
    SetMark,
    action_of,
)
from memcoach.core.draft import MOST_CUES, Draft, Refusal, pinned_rival
from memcoach.core.state import State
from memcoach.wire.messages import Cue

# The coach needs room for its own. Requirements may fill the other two thirds of a bank.
_MOST_PINNED_CUES, _PINNED_SHARE = MOST_CUES - 4, 1 / 3
_QUOTE_CHARS = 200


def apply(draft: Draft, correction: Correction) -> None:
    logged = Corrected(correction.id, correction.author, action_of(correction.change))
    try:
        logged = replace(logged, item=_apply(draft, correction.change, correction.author))
    except Refusal as refusal:
        logged = replace(logged, refused=str(refusal))
    draft.record.corrections.append(logged)


def changed_cue(cue: Cue, change: ChangeCue) -> Cue:
    """The cue with the parts that the change gives. Its evidence was for the old text."""
    if change.text is not None:
        cue = replace(cue, text=change.text, evidence=())
    if change.contains is not None:
        cue = replace(cue, contains=change.contains, program=None)
    return replace(cue, tool=change.tool or cue.tool, pinned=change.pinned is not False)


def _apply(draft: Draft, change: Change, author: str) -> str:
    """Returns the id that the changed item now has."""
    state = draft.state
    match change:
        case Mute(muted):
            # The switch itself was set as the session was loaded.
            state.was_muted |= muted and not state.finished
            return ""
        case SetMark(id, mark):
            marks.note(draft, id, mark, author)
            return id
        case AddEntry(content, kind, requirement, pinned):
            entry = Entry("", content, requirement=requirement, pinned=pinned)
            return _save(draft, kind, _written_by(author, entry), None, author)
        case ChangeEntry():
            return _change_entry(draft, change, author)
        case AddCue(cue):
            return _arm(draft, cue, None)
        case ChangeCue(id):
            old = _own_cue(state, id)
            return _arm(draft, changed_cue(old, change), old)
        case Remove(id, "entry"):
            _delete_entry(draft, id, author)
            return id
        case Remove(id, _):
            _withdraw(draft, id)
            return id


def _written_by(author: str, entry: Entry) -> Entry:
    """An operator's word has the authority of the task, and release 1 knows no other source."""
    quote = entry.content[:_QUOTE_CHARS] if entry.requirement else ""
    return replace(entry, source="task", step=0, quote=quote, author=author)


def _change_entry(draft: Draft, change: ChangeEntry, author: str) -> str:
    bank = draft.state.bank
    if (old := bank.get(change.id)) is None:
        raise Refusal("no entry has this id")
    entry = replace(old, pinned=change.pinned is not False)
    if change.content not in (None, old.content):
        entry = _written_by(author, replace(entry, content=change.content))
    return _save(draft, "knowledge" if old in bank.knowledge else "procedural", entry, old, author)


def _save(draft: Draft, kind: Kind, entry: Entry, old: Entry | None, author: str) -> str:
    """New content gets a new id, so that an earlier citation keeps its meaning."""
    state, replaced = draft.state, (old,) if old else ()
    draft.check_fits(entry, replaced)
    pinned = sum(other.size for other in state.bank.entries if other.pinned and other != old)
    if entry.pinned and pinned + entry.size > (
        room := int(draft.policy.bank_chars * _PINNED_SHARE)
    ):
        raise Refusal(f"pinned entries may hold {room} characters in all")
    if not old or old.content != entry.content:
        entry = replace(entry, id=state.bank.next_id(kind))
        if old:
            _forget_requirement(state, old)
    draft.edit(Save(kind, entry, tuple(gone.id for gone in replaced), author))
    # The model's prompt starts again from the bank, as it holds the old one.
    state.window = None
    return entry.id


def _arm(draft: Draft, cue: Cue, old: Cue | None) -> str:
    state = draft.state
    if not (draft.policy.warns and draft.policy.coaches):
        raise Refusal("the session's policy gives no warnings")
    others = [other for other in state.cues if other != old]
    pinned = sum(other.pinned and not is_standing(other) for other in others)
    if cue.pinned and pinned >= _MOST_PINNED_CUES:
        raise Refusal(f"a session may have {_MOST_PINNED_CUES} pinned cues")
    if old and replace(old, pinned=cue.pinned) == cue:
        state.cues[state.cues.index(old)] = cue
        return cue.id
    if rival := pinned_rival(cue, others):
        raise Refusal(f"the pinned cue {rival.id} matches the same calls")
    if old:
        draft.disarm(old)
    return draft.arm(replace(cue, held=())).id


def _own_cue(state: State, id: str) -> Cue:
    cue = next((cue for cue in state.cues if cue.id == id), None)
    if cue is None:
        raise Refusal("no armed cue has this id")
    if is_standing(cue):
        raise Refusal("it is a standing cue, which is changed for the whole tenant")
    return cue


def _withdraw(draft: Draft, id: str) -> None:
    state = draft.state
    if any(ban.id == id for ban in state.bans):
        state.bans = [ban for ban in state.bans if ban.id != id]
    else:
        draft.disarm(_own_cue(state, id))


def _delete_entry(draft: Draft, id: str, author: str) -> None:
    if (entry := draft.state.bank.get(id)) is None:
        raise Refusal("no entry has this id")
    _forget_requirement(draft.state, entry)
    draft.edit(Delete(id, author))
    draft.state.window = None


def _forget_requirement(state: State, entry: Entry) -> None:
    """The rules keep a list of their own, from which they would state the requirement again."""
    if entry.requirement:
        memory, quote = state.rule_memory, entry.evidence.quote
        memory.requirements = [r for r in memory.requirements if quote not in r.quote]
