"""Checks a model's quotes against what it was shown."""

from collections import defaultdict
from collections.abc import Iterable

from memcoach.core.prompting.transcript import ECHO
from memcoach.core.state import Numbered
from memcoach.wire.messages import Evidence, Source, Start, Step
from memcoach.wire.text import one_line

QUOTE_CHARS = 200
_SHORTEST_QUOTE = 3


class Sources:
    """The texts that can vouch for a quote. The agent's own words cannot, and nor can ours."""

    def __init__(self, start: Start, steps: Iterable[Numbered]) -> None:
        self._start = start
        # A step can be shown twice: clipped in its place, and in part whole for a vet.
        self._steps: defaultdict[int, list[Step]] = defaultdict(list)
        for item in steps:
            self._steps[item.number].append(item.step)

    def verify(self, source: Source, step: int, quote: str) -> Evidence | None:
        wanted = _plain(quote)
        if len(wanted) < _SHORTEST_QUOTE or wanted in _plain(ECHO):
            return None
        step = 0 if source == "task" else step
        if any(wanted in _plain(text) for text in self._texts(source, step)):
            # No ellipsis, so that what is kept is still a quote.
            return Evidence(source, step, " ".join(quote.split())[:QUOTE_CHARS])
        return None

    def locate(self, step: int, quote: str) -> Evidence | None:
        """Finds whose words a quote is. The agent's own count only as an inference."""
        sources: tuple[Source, ...] = ("tool", "user", "inference") if step else ("task",)
        found = (self.verify(source, step, quote) for source in sources)
        return next(filter(None, found), None)

    def _texts(self, source: Source, number: int) -> list[str]:
        if number == 0:
            # In a conversation the task is the user's first message, claims and all.
            opening = {
                "task": [self._start.task, self._start.instructions],
                "user": [self._start.task],
            }
            return opening.get(source, [])
        return [text for step in self._steps[number] for text in _written_by(source, step)]


def _written_by(source: Source, step: Step) -> list[str]:
    if source == "tool":
        return [step.observation, *(call.result or "" for call in step.calls)]
    if source == "user":
        return [step.user]
    return [step.agent, *(call.arguments for call in step.calls)]


def topic_of(text: str) -> str:
    return one_line(text.replace("_", " ").casefold(), 60)


def _plain(text: str) -> str:
    """Quotes are compared without spacing, case and the transcript's `&lt;` escape."""
    return "".join(text.replace("&lt;", "<").casefold().split())
