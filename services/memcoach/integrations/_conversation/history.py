"""A request's messages, compared by their content rather than by their exact JSON.

Hosts move cache marks, turn strings into blocks and SDK objects into dicts, and may keep our
reminders. None of that makes it another history.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from memcoach.trajectories import chat, responses
from memcoach.trajectories.run import Run, convert
from memcoach.trajectories.steps import RunBuilder, Turn
from memcoach.trajectories.unread import note_unread
from memcoach.wire.labels import without_reminders
from memcoach.wire.messages import Step
from memcoach.wire.text import as_text


class ParsedMessage(NamedTuple):
    """One message of a request. `digest` is a hash of its content, and empty if it has none.
    `reminded` says that one of our reminders was taken out of its text."""

    turn: Turn
    digest: str
    reminded: bool = False


class Round(NamedTuple):
    """A reply of the model, and the results and user messages up to the next reply.

    `reply_key` is the digest of the history through the reply, and `key` through the whole round.
    """

    start: int
    reply: list[ParsedMessage]
    rest: list[ParsedMessage]
    reply_key: str
    key: str

    @property
    def identity(self) -> str:
        return digest(*(message.digest for message in self.reply))


class History:
    def __init__(
        self, messages: Sequence[ParsedMessage] = (), known: "History | None" = None
    ) -> None:
        """If the messages only add to `known`, the work on its messages is not done again."""
        self.messages = list(messages)
        first = next(
            (
                i
                for i, message in enumerate(messages)
                if message.digest and message.turn.role == "agent"
            ),
            len(messages),
        )
        self.opening = [message for message in messages[:first] if message.digest]
        if known and self.messages[: len(known.messages)] != known.messages:
            known = None
        done = len(known.messages) if known else 0
        chain: list[str] = ["", *known.anchors] if known else [""]
        for index, message in enumerate(messages[done:], done):
            # A system prompt often holds the time of day, so it is no part of a history's identity.
            if not message.digest or (index < first and message.turn.role == "system"):
                chain.append(chain[-1])
            else:
                # The API ignores what precedes its own summary, so a host may keep or drop that.
                chain.append(digest("" if message.turn.compacted else chain[-1], message.digest))
        # A message's anchor is the digest of the history up to and including it.
        self.anchors: list[str] = chain[1:]
        self.opening_key, self.key = chain[first], chain[-1]
        self.rounds: list[Round] = self._rounds(known.rounds if known else [], max(first, done))

    def _rounds(self, earlier: list[Round], start: int) -> list[Round]:
        rounds = list(earlier)
        for index, message in enumerate(self.messages[start:], start):
            key = self.anchors[index]
            if not message.digest:
                continue
            if message.turn.role != "agent":
                rounds[-1] = rounds[-1]._replace(rest=[*rounds[-1].rest, message], key=key)
            elif message.turn.joins and rounds and not rounds[-1].rest:
                rounds[-1] = Round(rounds[-1].start, [*rounds[-1].reply, message], [], key, key)
            else:
                rounds.append(Round(index, [message], [], key, key))
        return rounds

    @property
    def head(self) -> str:
        """The digest through the first reply. It changes when a host cuts what follows the task."""
        return self.rounds[0].reply_key if self.rounds else ""

    def last_reply(self) -> list[ParsedMessage]:
        """The reply that ends this history, if nothing has followed it yet."""
        if not self.rounds or self.rounds[-1].rest:
            return []
        return self.messages[self.rounds[-1].start :]

    def reminder_position(self) -> int | None:
        """The index of the message after which a reminder may go.

        None if the history ends in a reply, or if a call still lacks its result.
        """
        if self.rounds:
            last = self.rounds[-1]
            if any(call.result is None for call in to_step(last.reply + last.rest).calls):
                return None
        for index in reversed(range(len(self.messages))):
            message = self.messages[index]
            if message.turn.role == "agent":
                return None
            if message.turn.role == "user" and message.digest:
                return index
        return None

    def reminded(self) -> set[str]:
        """The anchors at which the caller's own list holds a reminder."""
        return {
            a for a, message in zip(self.anchors, self.messages, strict=True) if message.reminded
        }


class Reader:
    """Reads each message once, though every request repeats it."""

    def __init__(
        self,
        source: str,
        is_ours: Callable[[str], bool],
        fingerprint: Callable[[Any], int] = hash,
    ) -> None:
        """`is_ours` tells a reminder that was given from words that only look like one. To read
        `Raw` messages, give a `fingerprint` that takes a buffer."""
        self._source, self._is_ours, self._fingerprint = source, is_ours, fingerprint
        self._parsed: dict[int, ParsedMessage] = {}

    def read(self, messages: Iterable[object]) -> list[ParsedMessage]:
        encoded = [m if type(m) is msgspec.Raw else _encode(m).encode() for m in messages]
        keys, parsed = list(map(self._fingerprint, encoded)), self._parsed
        for key, message in zip(keys, encoded, strict=True):
            if key not in parsed:
                parsed[key] = self._read(json.loads(bytes(message)))
        return [parsed[key] for key in keys]

    def add_known(self, earlier: "Reader") -> None:
        self._parsed = earlier._parsed | self._parsed

    def keep(self, messages: Sequence[ParsedMessage]) -> None:
        """Forgets all other messages, once there are a few."""
        if len(self._parsed) > len(messages) + 16:
            wanted = set(map(id, messages))
            self._parsed = {key: one for key, one in self._parsed.items() if id(one) in wanted}

    def _read(self, message: Any) -> ParsedMessage:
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
        content_digest = digest(turn.role, _canonical(content)) if any(content) else ""
        # After a pause, the result of a server's own tool opens the next message.
        own = {call.id for call in turn.calls}
        resumes = turn.role == "agent" and any(r.call_id not in own for r in turn.results)
        read = replace(turn, text=text, joins=turn.joins or resumes)
        return ParsedMessage(read, content_digest, reminded=text != turn.text)


def to_run(messages: Iterable[ParsedMessage]) -> Run:
    builder = RunBuilder()
    for message in messages:
        builder.add(message.turn)
    return builder.run


def to_step(messages: Sequence[ParsedMessage]) -> Step:
    """A round, or the end of one, as a step."""
    replied = messages and messages[0].turn.role == "agent"
    return to_run(messages if replied else [ParsedMessage(Turn("agent"), ""), *messages]).steps[0]


def _summary(message: dict[str, Any]) -> list[object]:
    parts = message.get("content") if "role" in message else [message]
    kept = (p for p in parts or () if isinstance(p, dict) and p.get("type") == "compaction")
    return [part.get("encrypted_content") or part.get("content") for part in kept]


def digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=12).hexdigest()


def _as_sent(value: Any) -> Any:
    """An SDK's object as the SDK would send it."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    return as_text(value)


_encode = json.JSONEncoder(default=_as_sent, skipkeys=True).encode
_canonical = json.JSONEncoder(default=msgspec.structs.astuple, sort_keys=True).encode
