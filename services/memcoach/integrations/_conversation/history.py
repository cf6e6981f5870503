"""A request's messages, read for what they say rather than how they are spelled.

Hosts move cache marks, turn strings into blocks and SDK objects into dicts, and may keep our
reminders. None of that makes it another history.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from memcoach.integrations._conversation.labels import without_reminders
from memcoach.trajectories import chat, responses
from memcoach.trajectories.run import Run, convert
from memcoach.trajectories.steps import RunBuilder, Turn
from memcoach.trajectories.unread import note_unread
from memcoach.wire.messages import Step
from memcoach.wire.text import as_text


class Said(NamedTuple):
    """One message. `digest` is empty if it says nothing; `reminded`, if it held a reminder."""

    turn: Turn
    digest: str
    reminded: bool = False


class Round(NamedTuple):
    """A reply and all that followed it, with a digest of the history through each of the two."""

    start: int
    reply: list[Said]
    rest: list[Said]
    reply_key: str
    key: str

    @property
    def identity(self) -> str:
        return digest(*(said.digest for said in self.reply))


class History:
    def __init__(self, messages: Sequence[Said] = ()) -> None:
        self.messages = list(messages)
        first = next(
            (i for i, said in enumerate(messages) if said.digest and said.turn.role == "agent"),
            len(messages),
        )
        self.opening = [said for said in messages[:first] if said.digest]
        chain = [""]
        for index, said in enumerate(messages):
            # A system prompt often holds the time of day, so it is no part of a history's identity.
            if not said.digest or (index < first and said.turn.role == "system"):
                chain.append(chain[-1])
            else:
                # The API ignores what precedes its own summary, so a host may keep or drop that.
                chain.append(digest("" if said.turn.compacted else chain[-1], said.digest))
        # For each message, a digest of the history through it.
        self.anchors = chain[1:]
        self.opening_key, self.key = chain[first], chain[-1]
        self.rounds = self._rounds(first)

    def _rounds(self, first: int) -> list[Round]:
        rounds: list[Round] = []
        for index, said in enumerate(self.messages[first:], first):
            key = self.anchors[index]
            if not said.digest:
                continue
            if said.turn.role != "agent":
                rounds[-1] = rounds[-1]._replace(rest=[*rounds[-1].rest, said], key=key)
            elif said.turn.joins and rounds and not rounds[-1].rest:
                rounds[-1] = Round(rounds[-1].start, [*rounds[-1].reply, said], [], key, key)
            else:
                rounds.append(Round(index, [said], [], key, key))
        return rounds

    def last_reply(self) -> list[Said]:
        """The reply that ends this history, if nothing has followed it yet."""
        if not self.rounds or self.rounds[-1].rest:
            return []
        return self.messages[self.rounds[-1].start :]

    def open_place(self) -> int | None:
        """The message after which a reminder may go. None in mid-reply, or before a result."""
        if self.rounds:
            last = self.rounds[-1]
            if any(call.result is None for call in to_step(last.reply + last.rest).calls):
                return None
        for index in reversed(range(len(self.messages))):
            said = self.messages[index]
            if said.turn.role == "agent":
                return None
            if said.turn.role == "user" and said.digest:
                return index
        return None

    def reminded(self) -> set[str]:
        """The anchors at which the caller's own list holds a reminder."""
        return {a for a, said in zip(self.anchors, self.messages, strict=True) if said.reminded}


class Reader:
    """Reads each message once, though every request repeats it."""

    def __init__(self, source: str, is_ours: Callable[[str], bool]) -> None:
        """`is_ours` tells a reminder that was given from words that only look like one."""
        self._source, self._is_ours = source, is_ours
        self._known: dict[int, Said] = {}

    def read(self, messages: Iterable[object]) -> list[Said]:
        found = []
        for message in messages:
            spelled = _encode(message)
            said = self._known.pop(hash(spelled), None) or self._read(json.loads(spelled))
            self._known[hash(spelled)] = said
            found.append(said)
        return found

    def keep(self, count: int) -> None:
        """Forgets all but the messages most lately read."""
        for key in list(self._known)[:-count]:
            del self._known[key]

    def _read(self, message: Any) -> Said:
        try:
            fields = convert(message, dict[str, Any])
            if "type" in fields:
                turn = responses.to_turn(fields)
            else:
                turn = chat.to_turn(convert(fields, chat.Message))
        except msgspec.ValidationError as error:
            turn = Turn("system", unread=(f"message: {error}",))
        for kind in turn.unread:
            note_unread(self._source, kind)
        text = turn.text if turn.role == "agent" else without_reminders(turn.text, self._is_ours)
        content = (text.strip(), turn.calls, turn.results, turn.compacted and _summary(message))
        named = digest(turn.role, _canonical(content)) if any(content) else ""
        # After a pause, the result of a server's own tool opens the next message.
        own = {call.id for call in turn.calls}
        resumes = turn.role == "agent" and any(r.call_id not in own for r in turn.results)
        read = replace(turn, text=text, joins=turn.joins or resumes)
        return Said(read, named, reminded=text != turn.text)


def to_run(messages: Iterable[Said]) -> Run:
    builder = RunBuilder()
    for said in messages:
        builder.add(said.turn)
    return builder.run


def to_step(messages: Sequence[Said]) -> Step:
    """A round, or the end of one, as a step."""
    replied = messages and messages[0].turn.role == "agent"
    return to_run(messages if replied else [Said(Turn("agent"), ""), *messages]).steps[0]


def _summary(message: dict[str, Any]) -> list[object]:
    parts = message.get("content") if "role" in message else [message]
    kept = (p for p in parts or () if isinstance(p, dict) and p.get("type") == "compaction")
    return [part.get("encrypted_content") or part.get("content") for part in kept]


def digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=12).hexdigest()


def _plain(value: Any) -> Any:
    """An SDK's object as the SDK would send it."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    return as_text(value)


_encode = json.JSONEncoder(default=_plain, skipkeys=True).encode
_canonical = json.JSONEncoder(default=msgspec.structs.astuple, sort_keys=True).encode
