"""Histories that the model's server keeps, so that a request brings only what is new."""

from memcoach.integrations._conversation.history import ParsedMessage, digest
from memcoach.trajectories.steps import Turn
from memcoach.wire.messages import Step

_MOST = 8


class StoredHistories:
    def __init__(self) -> None:
        self._by_name: dict[str, list[ParsedMessage]] = {}
        self._named = False

    def keep(self, name: str, history: list[ParsedMessage], reply: list[ParsedMessage]) -> None:
        self._named = True
        self._put(
            name,
            history + (reply if any(message.digest for message in reply) else _unknown_reply(name)),
        )

    def take_over(self, name: str, reply: Step) -> None:
        """Of a history that another process saw, only the last reply is known."""
        if name not in self._by_name:
            self._put(name, [ParsedMessage(Turn("agent", reply.agent, reply.calls), digest(name))])

    def get(self, name: str, latest: list[ParsedMessage]) -> list[ParsedMessage]:
        """The part of the history `name` that passed through here.

        If the host gives its replies no names, the request is taken to continue `latest`.
        """
        if name not in self._by_name:
            self._put(name, latest if latest and not self._named else _unknown_reply(name))
        return self._by_name[name]

    def _put(self, name: str, messages: list[ParsedMessage]) -> None:
        self._by_name[name] = messages
        if len(self._by_name) > _MOST:
            del self._by_name[next(iter(self._by_name))]


def _unknown_reply(name: str) -> list[ParsedMessage]:
    """Stands for a reply that is not known, so that its results still make a step."""
    return [ParsedMessage(Turn("agent"), digest(name))]
