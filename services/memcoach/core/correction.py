"""What an operator can change in one session.

A correction joins the session's inbox, as a vet's result does, and the next review applies it. It
is stored, so a field can only be added.
"""

from typing import Literal

from msgspec import Struct

from memcoach.core.bank import Kind
from memcoach.wire.messages import Cue, Mark


class Mute(Struct, frozen=True, tag="mute"):
    muted: bool


class AddEntry(Struct, frozen=True, tag="add_entry"):
    content: str
    kind: Kind = "knowledge"
    requirement: bool = False
    pinned: bool = True


class ChangeEntry(Struct, frozen=True, tag="change_entry"):
    """Null leaves a part as it is, except that new content is pinned."""

    id: str
    content: str | None = None
    pinned: bool | None = None


class AddCue(Struct, frozen=True, tag="add_cue"):
    cue: Cue


class ChangeCue(Struct, frozen=True, tag="change_cue"):
    """Null leaves a part as it is, except that a cue is pinned if any other part changes."""

    id: str
    text: str | None = None
    tool: str | None = None
    contains: tuple[str, ...] | None = None
    pinned: bool | None = None


class Remove(Struct, frozen=True, tag="delete"):
    """A ban counts as a cue here."""

    id: str
    of: Literal["entry", "cue"]


class SetMark(Struct, frozen=True, tag="mark"):
    """Marks a reminder or an objection. Null takes the mark off."""

    id: str
    mark: Mark | None


Change = Mute | AddEntry | ChangeEntry | AddCue | ChangeCue | Remove | SetMark


class Correction(Struct, frozen=True):
    id: str
    author: str
    change: Change


class Corrected(Struct, frozen=True, omit_defaults=True):
    """A correction as the log has it. `item` is the id that its entry, cue, ban or reminder has
    afterwards. If it changed nothing, `refused` says why."""

    id: str
    author: str
    action: str
    item: str = ""
    refused: str = ""


class Marked(Struct, frozen=True, omit_defaults=True):
    """`author` is the operator who made the mark, and is empty for a host's."""

    mark: Mark
    author: str = ""


def action_of(change: Change) -> str:
    """The change's name in the session's log and in the audit log."""
    match change:
        case Mute(muted):
            return "mute" if muted else "unmute"
        case ChangeEntry(_, None, pinned) | ChangeCue(_, None, None, None, pinned):
            return "pin" if pinned else "unpin"
        case Remove(_, of):
            return f"delete_{of}"
    return str(change.__struct_config__.tag)
