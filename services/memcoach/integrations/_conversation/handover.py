"""What a tracker leaves in the session, so that the next process carries on from there."""

from contextlib import suppress

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from memcoach.client.handle import Handle
from memcoach.integrations._conversation.history import History
from memcoach.integrations._conversation.progress import Progress
from memcoach.wire.messages import Step
from memcoach.wire.scrub import scrub
from memcoach.wire.text import as_text, clip

# Names of digests: of the history's beginning, of the reply that was reported before any request
# carried it, and of the user's messages.
_OPENING, _HEAD = "opening", "head"
_FLUSHED, _FLUSHED_REPLY, _SAID = "flushed", "flushed_reply", "said"
# The name of what tells the agent's requests from its client's other ones.
_AGENT = "agent"
# The name of the latest reply, where the model's server keeps it and so no request will carry it.
_STORED_REPLY = "stored_reply"
# More would push reminders out of the session.
_REPLY_BYTES = 8_000


class _StoredReply(Struct, array_like=True):
    name: str
    reply: Step


class Handover:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def progress(self) -> Progress:
        verdict, placed = self._handle.verdict, self._handle.placed
        ingested = max(verdict.ingested or 0, verdict.through) if verdict else 0
        left = (placed.get(name, "") for name in (_FLUSHED, _FLUSHED_REPLY, _SAID))
        return Progress(ingested, *left)

    def has_other_opening(self, history: History) -> bool:
        return self._handle.placed.get(_OPENING, history.opening_key) != history.opening_key

    def was_cut(self, history: History) -> bool:
        """Whether the history begins otherwise than the last process's did."""
        now = {_OPENING: history.opening_key, _HEAD: history.head}
        return any((self._handle.placed.get(name) or key) != key for name, key in now.items())

    def keep_request(self, history: History, progress: Progress) -> None:
        self._keep({_OPENING: history.opening_key, _HEAD: history.head, _SAID: str(progress.said)})

    def keep_flushed(self, progress: Progress) -> None:
        self._keep({_FLUSHED: progress.flushed, _FLUSHED_REPLY: progress.flushed_reply})

    @property
    def agent(self) -> str:
        return self._handle.placed.get(_AGENT, "")

    def keep_agent(self, traits: str) -> None:
        self._keep({_AGENT: traits})

    def stored_reply(self, name: str) -> Step | None:
        with suppress(DecodeError):
            kept = json.decode(self._handle.placed.get(_STORED_REPLY, ""), type=_StoredReply)
            return kept.reply if kept.name == name else None
        return None

    def keep_stored_reply(self, name: str, reply: Step) -> None:
        masked, size = scrub(reply, self._handle._masker)
        if size > _REPLY_BYTES:
            room = _REPLY_BYTES // (len(masked.calls) + 1)
            calls = (replace(c, arguments=_shortened(c.arguments, room)) for c in masked.calls)
            masked = Step(agent=clip(masked.agent, room), calls=tuple(calls))
        self._keep({_STORED_REPLY: json.encode(_StoredReply(name, masked)).decode()})

    def _keep(self, digests: dict[str, str]) -> None:
        for name, digest in digests.items():
            if digest != self._handle.placed.get(name, ""):
                self._handle.place(name, digest)


def _shortened(arguments: object, room: int) -> object:
    """Keeps an object's short values whole, such as the path beside a file's content."""
    if isinstance(arguments, dict) and arguments:
        return {
            name: _shortened(value, room // len(arguments)) for name, value in arguments.items()
        }
    return arguments if len(text := as_text(arguments)) <= room else clip(text, room)
