"""A session as an operator sees it: in `show --json`, from the gateway, and in the inspector."""

from collections.abc import Sequence
from hashlib import blake2s

from msgspec import Struct

from memcoach.core.bank import Bank
from memcoach.core.correction import Marked
from memcoach.core.log import Record
from memcoach.core.review import Outcome
from memcoach.core.state import Arrival, Numbered, State, steps_of
from memcoach.core.trouble import Trouble, trouble_of
from memcoach.server.timeline import TimelineStep, timeline_of
from memcoach.wire.messages import Ban, Cue, Recap, Reminder, Start
from memcoach.wire.subjects import Address


class SessionRow(Struct):
    session: str
    policy: str
    state: str
    steps: int
    answered: int
    entries: int
    reminders: int
    degraded: str | None
    cost: float
    idle_seconds: float
    priced: bool = True
    trouble: Trouble | None = None
    scope: str | None = None
    labels: dict[str, str] = {}
    parent: str | None = None
    replayed: bool = False
    muted: bool = False


class SessionView(Struct):
    """`snapshot` plus the edits in `reviews` gives `bank`.

    `reminders`, `reminders_shown` and `warnings` count the whole session, though `reviews` may have
    lost its oldest. `reminders_shown` is null if it is not known. `run` differs once an id is used
    again. A `replayed` session had no live agent, so nothing in it was really shown.
    """

    session: str
    tenant: str
    policy: str
    task: str
    instructions: str
    steps: int
    finished: bool
    score: float | None
    bank: Bank
    cues: list[Cue]
    waiting: Reminder | None
    recap: Recap | None
    model_calls: int
    cost: float
    snapshot: Bank
    reviews: list[Record]
    timeline: list[TimelineStep]
    shadow: bool = False
    experiment: str | None = None
    parent: str | None = None
    children: list[str] = []
    priced: bool = True
    run: str = ""
    replayed: bool = False
    reminders: int = 0
    reminders_shown: int | None = None
    warnings: int = 0
    bans: list[Ban] = []
    trouble: Trouble | None = None
    scope: str | None = None
    labels: dict[str, str] = {}
    muted: bool = False
    marks: dict[str, Marked] = {}


class Detail(Struct):
    """All that is kept of a session."""

    start: Start
    ingested: int
    state: State
    snapshot: Bank
    reviews: list[Record]
    tail: list[Numbered]
    children: list[str] = []
    # When an earlier session with this id was erased, in microseconds.
    erased_at: int = 0
    # Where the stream has each step that awaits its review, by number.
    unanswered: dict[int, int] = {}


def row_of(
    address: Address, state: State, ingested: int, idle_seconds: float, *, replayed: bool
) -> SessionRow:
    return SessionRow(
        address.session_id,
        state.policy,
        "finished" if state.finished else "open",
        ingested,
        max(state.answered, 0),
        len(state.bank.entries),
        state.reminders,
        state.degraded,
        state.cost,
        round(idle_seconds, 1),
        state.priced,
        trouble_of(state),
        state.scope,
        state.labels,
        state.family.parent if state.family else None,
        replayed,
        state.muted,
    )


def view_of(address: Address, detail: Detail, timeline: Sequence[Numbered]) -> SessionView:
    state = detail.state
    return SessionView(
        session=address.session_id,
        tenant=address.tenant_name,
        policy=state.policy,
        task=detail.start.task,
        instructions=detail.start.instructions,
        steps=detail.ingested,
        finished=state.finished,
        score=state.score,
        bank=state.bank,
        cues=state.cues,
        waiting=state.waiting,
        recap=state.recap,
        model_calls=state.model_calls,
        cost=state.cost,
        priced=state.priced,
        snapshot=detail.snapshot,
        reviews=detail.reviews,
        timeline=timeline_of(timeline, state.writes),
        shadow=state.shadow,
        experiment=state.enrolment.experiment if state.enrolment else None,
        parent=state.family.parent if state.family else None,
        children=detail.children,
        run=_run_of(detail),
        replayed=detail.start.replayed,
        reminders=state.reminders,
        reminders_shown=state.reminders_shown if state.reminders else 0,
        warnings=state.warnings,
        bans=state.bans,
        trouble=trouble_of(state),
        scope=state.scope,
        labels=state.labels,
        muted=state.muted,
        marks=state.marks,
    )


def _run_of(detail: Detail) -> str:
    """The start's sender tells a session from one that expired, where no erasure is on record."""
    identity = f"{detail.erased_at} {detail.start.writer} {detail.start.key}"
    return blake2s(identity.encode(), digest_size=6).hexdigest()


class Recorder:
    """Keeps every review and whole step of an embedded coach, as that coach does not."""

    def __init__(self) -> None:
        self._details: dict[Address, Detail] = {}

    def note(self, address: Address, batch: Sequence[Arrival], outcome: Outcome) -> None:
        state = outcome.state
        detail = self._details.setdefault(address, Detail(Start(), 0, state, Bank(), [], []))
        detail.start, detail.state = outcome.start or detail.start, state
        detail.ingested = max(state.answered, 0)
        detail.reviews += [outcome.record] if outcome.record else []
        detail.tail += steps_of(batch)

    def views(self) -> list[SessionView]:
        return [view_of(address, detail, detail.tail) for address, detail in self._details.items()]
