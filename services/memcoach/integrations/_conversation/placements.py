"""Where reminders stand in a history, so that every later request has them in the same places.

Claude's thinking blocks and every prompt cache are bound to all that came before them. The session
keeps the places too, for a process that takes over.
"""

from typing import NamedTuple

from memcoach.client.handle import Handle
from memcoach.integrations._conversation.history import History

# Before an anchor, these say that a reminder follows it, or that thinking is left out through it.
_NOTE, _BARE = "note-", "bare-"


class Note(NamedTuple):
    """A wrapped reminder. It goes at the end of `messages[after]`, or in a user message next."""

    after: int
    text: str


class Placements:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        # All that was placed stays here, as the session keeps only the latest.
        self._placed: dict[str, str] = {}
        self._inherited = False
        self._settled: set[str] = set()

    def is_ours(self, text: str) -> bool:
        return text in self._placed.values() or text in tuple(self._handle.placed.values())

    def take_over(self, *, with_replies: bool) -> None:
        """Only before the first reply: a reminder that turns up later would be an edit too."""
        self._placed = self._handle.placed | self._placed
        self._inherited |= with_replies

    def notes(self, history: History) -> list[Note]:
        """Those that the caller's own list lacks."""
        present, notes = history.reminded(), []
        for index, anchor in enumerate(history.anchors):
            if anchor not in present and (text := self._placed.get(_NOTE + anchor)):
                present.add(anchor)
                notes.append(Note(index, text))
        return notes

    def bare(self, history: History) -> int:
        """How many of the first messages go without their thinking."""
        marked = (n for n, at in enumerate(history.anchors, 1) if _BARE + at in self._placed)
        return max(marked, default=0)

    def may_be_lost(self, history: History) -> bool:
        """Whether replies in this history may have been made with reminders that it now lacks."""
        anchors = {_NOTE + anchor for anchor in history.anchors}
        ours = (at for at in self._placed if at.startswith(_NOTE))
        return self._inherited or not anchors.issuperset(ours)

    def free_place(self, history: History) -> int | None:
        """The message after which a new reminder may go, if any."""
        index = None if history.key in self._settled else history.open_place()
        if index is None:
            return None
        anchor = history.anchors[index]
        return None if _NOTE + anchor in self._placed or anchor in history.reminded() else index

    def settle(self, history: History) -> None:
        """A request that was sent before goes unchanged, as its first reply may be the one kept."""
        self._settled.add(history.key)

    def unsettle(self, history: History) -> None:
        """For a new request that only reads like an earlier one."""
        self._settled.discard(history.key)

    def add(self, history: History, note: Note) -> None:
        self._place(_NOTE + history.anchors[note.after], note.text)

    def drop_thinking(self, history: History) -> None:
        self._place(_BARE + history.key, "yes")

    def _place(self, at: str, text: str) -> None:
        self._placed[at] = text
        self._handle.place(at, text)
