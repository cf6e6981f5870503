"""Where reminders stand in a history, so that every later request has them in the same places.

Claude's thinking blocks and every prompt cache are bound to all that came before them. The session
keeps the places too, for a process that takes over.
"""

from typing import NamedTuple

from memcoach.client.handle import Handle
from memcoach.integrations._conversation.history import History

# Stored keys are one of these prefixes and an anchor. The first says that a reminder follows that
# message, and the second that thinking blocks are left out up to it.
_REMINDER, _NO_THINKING = "note-", "bare-"
# Each of these says that the objection to a reply that was taken back follows that message. So a
# request is sent again three times at most.
_OBJECTIONS = ("vet1-", "vet2-", "vet3-")
_TEXTS = (_REMINDER, *_OBJECTIONS)


class PlacedReminder(NamedTuple):
    """A wrapped reminder. It goes at the end of `messages[after]`, or in a user message next."""

    after: int
    text: str


class Placements:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        # Every placement is kept here, as the session keeps only the latest ones.
        self._placed: dict[str, str] = {}
        self._inherited = False
        self._sent: set[str] = set()

    def is_ours(self, text: str) -> bool:
        return text in self._placed.values() or text in tuple(self._handle.placed.values())

    def take_over(self, *, with_replies: bool) -> None:
        """Adopts the placements that the session has from an earlier process.

        Call only before the first reply: adding a reminder to the history later would invalidate
        the thinking blocks after it.
        """
        self._placed |= self._handle.placed | self._placed
        self._inherited |= with_replies

    def share(self, earlier: "Placements") -> None:
        """Shares the placements of this process's last handle, as the session may be out of reach
        and that handle's request may still be under way."""
        self._placed = earlier._placed

    def reminders(self, history: History) -> list[PlacedReminder]:
        """The reminders placed in this history that the caller's own list lacks."""
        lacking, reminders = self._anchors(_TEXTS), []
        if not lacking:
            return []
        lacking -= history.reminded()
        for index, anchor in enumerate(history.anchors):
            if anchor in lacking:
                lacking.remove(anchor)
                texts = (self._placed.get(kind + anchor) for kind in _TEXTS)
                reminders += [PlacedReminder(index, text) for text in texts if text]
        return reminders

    def strip_thinking(self, history: History) -> int:
        """How many of the first messages go without their thinking."""
        if not (marked := self._anchors((_NO_THINKING,))):
            return 0
        return max((n for n, at in enumerate(history.anchors, 1) if at in marked), default=0)

    def may_be_lost(self, history: History) -> bool:
        """Whether replies in this history may have been made with reminders that it now lacks."""
        return self._inherited or not self._anchors(_TEXTS).issubset(history.anchors)

    def free_position(self, history: History) -> int | None:
        """The index of the message after which a new reminder may go, if any."""
        index = None if history.key in self._sent else history.reminder_position()
        if index is None:
            return None
        anchor = history.anchors[index]
        return None if _REMINDER + anchor in self._placed or anchor in history.reminded() else index

    def mark_sent(self, history: History) -> None:
        """A retry of this request gets no new reminder, as the host may keep the first reply."""
        self._sent.add(history.key)

    def unmark_sent(self, history: History) -> None:
        """Allows a reminder again, for a new request that only reads like an earlier one."""
        self._sent.discard(history.key)

    def add(self, history: History, reminder: PlacedReminder) -> None:
        self._place(_REMINDER + history.anchors[reminder.after], reminder.text)

    def has_room_for_objection(self, history: History) -> bool:
        return self._objection_key(history) is not None

    def add_objection(self, history: History, text: str) -> str:
        """Returns the key of its place."""
        key = self._objection_key(history)
        assert key
        self._place(key, text)
        return key

    def drop_thinking(self, history: History) -> None:
        self._place(_NO_THINKING + history.key, "yes")

    def _anchors(self, kinds: tuple[str, ...]) -> set[str]:
        return {at.partition("-")[2] for at in self._placed if at.startswith(kinds)}

    def _objection_key(self, history: History) -> str | None:
        index = history.reminder_position()
        if index is None or history.anchors[index] in history.reminded():
            return None
        keys = (kind + history.anchors[index] for kind in _OBJECTIONS)
        return next((key for key in keys if key not in self._placed), None)

    def _place(self, at: str, text: str) -> None:
        self._placed[at] = text
        self._handle.place(at, text)
