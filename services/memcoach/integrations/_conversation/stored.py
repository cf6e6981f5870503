"""Histories that the model's server keeps, so that a request brings only what is new."""

from memcoach.integrations._conversation.history import Said, digest
from memcoach.trajectories.steps import Turn

_MOST = 8


class StoredHistories:
    def __init__(self) -> None:
        self._by_name: dict[str, list[Said]] = {}
        self._named = False

    def keep(self, name: str, history: list[Said], reply: list[Said]) -> None:
        self._named = True
        self._put(name, history + (reply if any(said.digest for said in reply) else _unseen(name)))

    def get(self, name: str, latest: list[Said]) -> list[Said]:
        """As much as passed through here. A host that names no replies continues the `latest`."""
        if name not in self._by_name:
            self._put(name, latest if latest and not self._named else _unseen(name))
        return self._by_name[name]

    def _put(self, name: str, messages: list[Said]) -> None:
        self._by_name[name] = messages
        if len(self._by_name) > _MOST:
            del self._by_name[next(iter(self._by_name))]


def _unseen(name: str) -> list[Said]:
    """Stands for a reply that is not known, so that its results still make a step."""
    return [Said(Turn("agent"), digest(name))]
