"""A session's model reviews, wherever they came from."""

import hashlib
import re
from typing import NamedTuple

from memcoach.core.chat import Exchange
from memcoach.core.log import Record
from memcoach.core.review import ReviewInput
from memcoach.wire.text import as_text

_SHELL_PROMPT = re.compile(r"(?m)^[\w.-]+@[\w.-]+:")


class Turn(NamedTuple):
    """One review by the teacher."""

    record: Record
    exchanges: list[Exchange]
    review_input: ReviewInput | None

    @property
    def passed_checks(self) -> bool:
        """Whether all of it passed the product's checks, and so is worth imitating."""
        return not (self.record.degraded or self.record.refused or self.record.withheld)

    @property
    def deciding_index(self) -> int | None:
        """Which exchange was asked to remind or stay silent."""
        asked = [
            index
            for index, exchange in enumerate(self.exchanges)
            if exchange.request.purpose in ("review", "decide")
        ]
        return asked[-1] if asked and "end" not in self.record.triggers else None

    @property
    def decision(self) -> str:
        """The model's own decision, whatever the rules added to it. Empty for a recap."""
        if (index := self.deciding_index) is None:
            return ""
        calls = self.exchanges[index].reply.calls
        return "remind" if any(call.name == "remind" for call in calls) else "silent"


class Episode(NamedTuple):
    """Sessions with the same `task` stay on one side of the split. `mistakes` are step numbers."""

    session: str
    task: str
    score: float | None
    turns: list[Turn]
    mistakes: set[int]


def task_name(text: str) -> str:
    """An id for a task that has none: a hash that ignores spacing and a shell prompt's host."""
    plain = " ".join(_SHELL_PROMPT.sub("", as_text(text)).split())
    return hashlib.sha256(plain.encode()).hexdigest()[:16]
