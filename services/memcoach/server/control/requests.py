"""An operator's requests. The gateway and the commands check them against the same types.

An unknown field is refused, as a misspelt one could otherwise widen a change.
"""

from typing import Annotated

from msgspec import Meta, Struct

from memcoach.core import correction
from memcoach.core.bank import Kind
from memcoach.core.calls.cues import ANY_TOOL
from memcoach.server.control.errors import Refused
from memcoach.wire.messages import Cue, Labels, Mark, Name
from memcoach.wire.secrets import Masker

Content = Annotated[str, Meta(max_length=10_000, pattern=r"\S")]
CueText = Annotated[str, Meta(max_length=600, pattern=r"\S")]
Literals = Annotated[
    tuple[Annotated[str, Meta(max_length=200, pattern=r"\S")], ...], Meta(max_length=8)
]


def _check_no_secret(contains: tuple[str, ...], masker: Masker) -> None:
    """A secret must not be stored, and a cue with its mask in its place would match no call."""
    if any(masker.mask(text) != text for text in contains):
        raise Refused("A cue cannot look for a secret. Give a part of the call that is not masked.")


class Selection(Struct, forbid_unknown_fields=True):
    """Give one of these: session ids, labels that must all match, or `all` of the tenant."""

    sessions: Annotated[tuple[Annotated[str, Meta(min_length=1)], ...], Meta(max_length=1000)] = ()
    labels: Labels = {}
    all: bool = False

    def __post_init__(self) -> None:
        if bool(self.sessions) + bool(self.labels) + self.all != 1:
            raise ValueError("Give exactly one of: sessions, labels, all")


class NewEntry(Struct, forbid_unknown_fields=True):
    """A `requirement` is handed to children, and stated again after a compaction."""

    content: Content
    kind: Kind = "knowledge"
    requirement: bool = False
    pinned: bool = True

    def change(self, masker: Masker) -> correction.AddEntry:
        content = masker.mask(self.content.strip())
        return correction.AddEntry(content, self.kind, self.requirement, self.pinned)


class EntryChange(Struct, forbid_unknown_fields=True):
    """New content gets a new id, and is pinned unless `pinned` is false."""

    content: Content | None = None
    pinned: bool | None = None

    def __post_init__(self) -> None:
        if self.content is None and self.pinned is None:
            raise ValueError("Give something to change")

    def change(self, id: str, masker: Masker) -> correction.ChangeEntry:
        content = self.content and masker.mask(self.content.strip())
        return correction.ChangeEntry(id, content, self.pinned)


class NewCue(Struct, forbid_unknown_fields=True):
    """Warns with `text` before a call of `tool` whose arguments hold all of `contains`."""

    text: CueText
    tool: Name = ANY_TOOL
    contains: Literals = ()

    def __post_init__(self) -> None:
        if self.tool == ANY_TOOL and not self.contains:
            raise ValueError("A cue needs a tool or a string to look for, or it holds every call")

    def cue(self, masker: Masker) -> Cue:
        _check_no_secret(self.contains, masker)
        return Cue("", self.tool, masker.mask(self.text.strip()), self.contains, pinned=True)


class CueChange(Struct, forbid_unknown_fields=True):
    """A changed cue gets a new id, and is pinned unless `pinned` is false."""

    text: CueText | None = None
    tool: Name | None = None
    contains: Annotated[Literals, Meta(min_length=1)] | None = None
    pinned: bool | None = None

    def __post_init__(self) -> None:
        if (self.text, self.tool, self.contains, self.pinned) == (None,) * 4:
            raise ValueError("Give something to change")
        if self.tool == ANY_TOOL and not self.contains:
            raise ValueError("A cue on any tool needs a string to look for, or it holds every call")

    def change(self, id: str, masker: Masker) -> correction.ChangeCue:
        text = self.text and masker.mask(self.text.strip())
        _check_no_secret(self.contains or (), masker)
        return correction.ChangeCue(id, text, self.tool, self.contains, self.pinned)


class NewMark(Struct, forbid_unknown_fields=True):
    mark: Mark
