"""Remembers which of the user's messages were reported, and at which step.

A host that trims its history opens a request with an old message, and leaves out others. This
tells an old message from a new one, and what the agent can still see. It does no I/O.
"""

from collections.abc import Iterator, Sequence

from memcoach.integrations._conversation.history import History, ParsedMessage, digest
from memcoach.wire.messages import Kept, Step

_MOST = 256


class UserMessages:
    def __init__(self, stored: str = "") -> None:
        pairs = (pair.partition(":") for pair in stored.split())
        # The step of each text's digest, with the latest last. Those of the task have step 0.
        self._steps = {name: int(step) for name, _, step in pairs}

    def __str__(self) -> str:
        """The form in which the session keeps this for the next process."""
        return " ".join(f"{name}:{step}" for name, step in self._steps.items())

    def unreported(self, history: History) -> list[ParsedMessage]:
        """The new messages of an opening that differs from the last request's."""
        if history.rounds and len(self._steps) >= _MOST:
            # Some were forgotten, and an old order must not become the user's latest word.
            return []
        spoken = list(_spoken(history.opening))
        # With no reply after it, the last message is the user's turn, even in words used before.
        turn = spoken[-1] if spoken and not history.rounds else None
        latest = next(reversed(self._steps), None)
        return [
            message
            for message in spoken
            if _name(message) not in self._steps or (message is turn and _name(message) != latest)
        ]

    def note_task(self, history: History, task: str) -> None:
        if not self._steps:
            spoken = _spoken(history.messages[: len(history.opening) + 2])
            self._steps = {_name(message): 0 for message in spoken if message.turn.text in task}

    def note(self, history: History, steps: Sequence[Step], number: int) -> None:
        """`number` is that of the last of the steps, which were found in this history."""
        said = "\n".join(step.user for step in steps)
        latest = history.rounds[-1].rest if history.rounds else history.opening
        repeated = [message for message in _spoken(latest) if message.turn.text in said]
        for name in map(_name, repeated):
            if self._steps.get(name):
                del self._steps[name]
        for message in _spoken(history.messages):
            self._steps.setdefault(_name(message), max(number, 1))
        for name in [name for name, step in self._steps.items() if step][:-_MOST]:
            del self._steps[name]

    def kept(self, history: History, number: int, *, instructions: bool) -> Kept:
        """What this history still holds at step `number`."""
        # The API ignores what precedes its own summary.
        summaries = (at for at, message in enumerate(history.messages) if message.turn.compacted)
        in_view = set(map(_name, _spoken(history.messages[max(summaries, default=0) :])))
        lost = {step for name, step in self._steps.items() if name not in in_view}
        return Kept(
            task=0 in self._steps.values() and 0 not in lost,
            instructions=instructions,
            steps=max(number - max(lost, default=0), 0),
        )


def _spoken(messages: Sequence[ParsedMessage]) -> Iterator[ParsedMessage]:
    return (message for message in messages if message.turn.role == "user" and message.turn.text)


def _name(message: ParsedMessage) -> str:
    return digest(message.turn.text.strip())[:10]
