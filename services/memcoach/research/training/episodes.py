"""A session's model reviews and vets, wherever they came from."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from memcoach.core.chat import Exchange
from memcoach.core.correction import Marked
from memcoach.core.log import Record
from memcoach.core.review import ReviewInput
from memcoach.core.vet_result import VetResult
from memcoach.research.evaluation import records
from memcoach.wire.messages import Mark
from memcoach.wire.text import as_text

_SHELL_PROMPT = re.compile(r"(?m)^[\w.-]+@[\w.-]+:")


class Turn(NamedTuple):
    """One review or vet by the teacher."""

    record: Record
    exchanges: list[Exchange]
    review_input: ReviewInput | None
    # What a host or an operator thought of the model's reminder or objections.
    mark: Mark | None = None

    def with_mark(self, marks: Mapping[str, Marked]) -> Self:
        """One wrong objection spoils a vet, as it is imitated whole."""
        record = self.record
        said = record.vets[0].objections if self.is_vet else filter(None, [record.reminder])
        given = {marks[item.id].mark for item in said if item.id in marks}
        if not given or self.decision not in ("remind", "object"):
            return self
        return self._replace(mark="wrong" if "wrong" in given else "useful")

    @property
    def passed_checks(self) -> bool:
        """Whether all of it passed the product's checks, and so is worth imitating."""
        return not (self.record.degraded or self.record.refused or self.record.withheld)

    @property
    def is_vet(self) -> bool:
        return bool(self.record.vets)

    @property
    def next_step(self) -> int:
        """The first step that a review's reminder can affect. In the user's turn, the agent has
        already made the reply that the next step reports."""
        record = self.record
        return record.through + 1 + ("user_turn" in record.triggers)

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
        if self.is_vet:
            return "object" if self.record.vets[0].objections else "pass"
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


def turns_of(
    record: Record | None,
    exchanges: list[Exchange],
    review_input: ReviewInput | None,
    vets: Sequence[VetResult],
) -> list[Turn]:
    """The turns of one batch: the vets that it brought, then its own review."""
    turns = [Turn(records.of_vet(vet), [vet.exchange], None) for vet in vets if vet.exchange]
    if record and exchanges:
        turns.append(Turn(records.of_review(record, vets), exchanges, review_input))
    return turns


def task_name(text: str) -> str:
    """An id for a task that has none: a hash that ignores spacing and a shell prompt's host."""
    plain = " ".join(_SHELL_PROMPT.sub("", as_text(text)).split())
    return hashlib.sha256(plain.encode()).hexdigest()[:16]
