"""What a tracker leaves in the session, so that the next process carries on from there."""

from memcoach.client.handle import Handle
from memcoach.integrations._conversation.history import History
from memcoach.integrations._conversation.progress import Progress

# Names of digests: of the history's beginning, of the reply that was reported before any request
# carried it, and of the user's messages.
_OPENING, _HEAD = "opening", "head"
_FLUSHED, _FLUSHED_REPLY, _SAID = "flushed", "flushed_reply", "said"
# The name of what tells the agent's requests from its client's other ones.
_AGENT = "agent"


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

    def _keep(self, digests: dict[str, str]) -> None:
        for name, digest in digests.items():
            if digest != self._handle.placed.get(name, ""):
                self._handle.place(name, digest)
