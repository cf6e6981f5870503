"""The review log: one record for each batch answered, on top of a snapshot of the bank."""

from collections.abc import Iterable
from functools import reduce
from typing import Literal

from msgspec import Struct

from memcoach.core.bank import Bank, Edit, apply
from memcoach.core.chat import Usage
from memcoach.core.correction import Corrected, Marked
from memcoach.core.lesson_book import LessonEdit
from memcoach.wire.messages import Cue, Decision, Evidence, Objection, Reminder


class Refused(Struct, frozen=True):
    """A tool call of the coach that changed nothing."""

    tool: str
    arguments: str
    reason: str


class Withheld(Struct, frozen=True, omit_defaults=True):
    """A reminder that the model wrote, or in shadow a warning, that the agent never got."""

    text: str
    reason: str
    evidence: tuple[Evidence, ...] = ()


class Warned(Struct, frozen=True, omit_defaults=True):
    """A warning that `check` gave the agent after step `after`. `id` is that of its `cause`."""

    cause: Literal["cue", "ban", "failure"]
    id: str
    after: int
    text: str
    evidence: tuple[Evidence, ...] = ()


class VetRecord(Struct, frozen=True, omit_defaults=True):
    """One vet, of the reply that followed step `after`. `calls` is empty for a claim to be done.

    `skipped` is the cause for which the model gave no word. An objection that held its call is
    among a later record's `shown`.
    """

    id: str
    after: int
    calls: tuple[str, ...] = ()
    objections: tuple[Objection, ...] = ()
    skipped: str | None = None
    detail: str = ""
    seconds: float = 0.0
    searched: tuple[str, ...] = ()


class Record(Struct, omit_defaults=True):
    """`first` to `through` are the steps newly answered; the range is empty for a bare end."""

    first: int
    through: int
    decision: Decision
    triggers: list[str] = []
    edits: list[Edit] = []
    refused: list[Refused] = []
    reminder: Reminder | None = None
    withheld: list[Withheld] = []
    armed: list[Cue] = []
    withdrawn: list[str] = []
    shown: list[str] = []
    expired: list[str] = []
    degraded: str | None = None
    detail: str = ""
    usage: list[Usage] = []
    # Ranges of steps that no model review will see.
    omitted: list[tuple[int, int]] = []
    # Steps that came after their gap was given up on, and the count of messages that never came.
    late: list[int] = []
    missing: int = 0
    recovered: bool = False
    # Where the stream has each of these steps.
    positions: list[int] = []
    vets: list[VetRecord] = []
    # The vets that the agent went ahead without, by id, each with the cause.
    unvetted: dict[str, str] = {}
    warnings: list[Warned] = []
    lessons: list[LessonEdit] = []
    corrections: list[Corrected] = []
    # Null where a mark was taken off.
    marks: dict[str, Marked | None] = {}
    # An operator had muted the session, so the agent got nothing of this.
    muted: bool = False
    # The queries with which the model searched the trajectory.
    searched: list[str] = []


def replay(snapshot: Bank, records: Iterable[Record]) -> Bank:
    return reduce(apply, (edit for record in records for edit in record.edits), snapshot)
