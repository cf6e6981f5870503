"""A recall and a brief as the agent asks for them, and as it gets them back."""

import secrets
from dataclasses import dataclass

from memcoach.core.quoting import recalled_text
from memcoach.errors import ConfigError
from memcoach.wire import limits
from memcoach.wire.lookups import BriefRequest, Passage, Recall, Recalled
from memcoach.wire.secrets import Masker
from memcoach.wire.text import as_text

LOOKUP_SECONDS = 5.0


class Passages(list[Passage]):
    """What a recall found, best first. If there was no search, `skipped` gives the cause."""

    def __init__(self, answer: Recalled) -> None:
        super().__init__(answer.passages)
        self.skipped = answer.skipped

    @property
    def text(self) -> str:
        """All of them as a tool's result. The coach knows this text, and never learns from it."""
        return recalled_text(self, self.skipped)


@dataclass(frozen=True, slots=True)
class Brief:
    """A session's memory up to `step`. If `text` is empty for a cause, `skipped` gives it."""

    text: str
    step: int = 0
    skipped: str | None = None


def make_recall(query: object, limit: int, masker: Masker) -> Recall:
    # The cut comes last, or it could leave a part of a secret that no pattern knows.
    text = masker.mask(as_text(query)[: 4 * limits.QUERY_CHARS])[: limits.QUERY_CHARS]
    return Recall(secrets.token_hex(8), text, _at_most("limit", limit, limits.PASSAGES))


def make_brief_request(max_chars: int) -> BriefRequest:
    return BriefRequest(secrets.token_hex(8), _at_most("max_chars", max_chars, limits.BRIEF_CHARS))


def _at_most(name: str, value: object, most: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise ConfigError(f"`{name}` must be a whole number, 0 or more, not {value!r}.")
    return min(int(value), most)
