"""The coach in the caller's own process: the same reviewer, with a dict in place of the servers."""

import asyncio
import copy
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice

from msgspec.structs import replace

from memcoach.core.prompting.transcript import is_clipped
from memcoach.core.review import Outcome
from memcoach.core.state import Arrival, Numbered, steps_of
from memcoach.core.stored import Packed, pack
from memcoach.core.vet_result import VetResult
from memcoach.engine.local_lessons import LocalLessons
from memcoach.engine.mem0 import Mem0Store
from memcoach.engine.models.base import Model
from memcoach.engine.models.ledger import LocalLedger
from memcoach.engine.recall.archive import Archive
from memcoach.engine.recall.library import Library
from memcoach.engine.reviewer import Reviewer
from memcoach.engine.vetter import WHOLE_STEPS, SessionCopy
from memcoach.settings import Settings
from memcoach.telemetry import tracing
from memcoach.wire import limits
from memcoach.wire.codec import encode
from memcoach.wire.lookups import Lookup
from memcoach.wire.messages import (
    Answer,
    Listener,
    Query,
    Receipt,
    Sent,
    Start,
    Step,
    Verdict,
    Vet,
)
from memcoach.wire.subjects import Address

Observer = Callable[[Address, Sequence[Arrival], Outcome], None]

_BATCH = 256
# Sessions that no handle has open are kept until the idle expiry, up to this many.
MOST_DETACHED = 1_000


@dataclass
class _Session:
    state: Packed = field(default_factory=Packed)
    start: Start | None = None
    inbox: deque[Arrival] = field(default_factory=deque)
    tail: deque[tuple[Numbered, int]] = field(default_factory=deque)
    keys: dict[str, None] = field(default_factory=dict)
    steps: int = 0
    active: str = ""
    holder: str = ""
    # When its family last changed something. None until it has a child.
    changed_at: int | None = None
    listeners: list[Listener] = field(default_factory=list)
    task: asyncio.Task[None] | None = None
    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    # The latest steps that the tail has clipped, as they were sent. A worker has the stream.
    whole: deque[Numbered] = field(default_factory=lambda: deque(maxlen=WHOLE_STEPS))

    async def history(self) -> tuple[Start | None, list[Numbered]]:
        return self.start, [step for step, _ in self.tail]


class _Relatives:
    def __init__(self, sessions: dict[Address, _Session]) -> None:
        self._sessions = sessions

    async def adopt(self, parent: Address, child: Address, started: int) -> bool:
        await self.note_change(parent, 0)
        return True

    async def current_state(self, address: Address) -> tuple[Packed, list[Arrival]]:
        session = self._sessions.get(address) or _Session()
        return session.state, list(session.inbox)

    async def changed_at(self, root: Address) -> int:
        return (session.changed_at or 0) if (session := self._sessions.get(root)) else 0

    async def note_change(self, root: Address, time: int) -> None:
        if session := self._sessions.get(root):
            session.changed_at = max(session.changed_at or 0, time)


@dataclass
class _Case:
    session: _Session
    enqueue: Callable[[Arrival], None]

    async def read(self) -> SessionCopy:
        return SessionCopy(
            self.session.state, list(self.session.inbox), *await self.session.history()
        )

    async def read_whole(self, clipped: Sequence[Numbered]) -> list[Numbered]:
        numbers = {step.number for step in clipped}
        return [step for step in self.session.whole if step.number in numbers]

    async def keep(self, result: VetResult) -> None:
        self.enqueue(Arrival(Receipt(), self.session.steps, vet=result))

    async def answer(self, answer: Answer) -> None:
        for listener in list(self.session.listeners):
            listener(answer)


@dataclass
class _Inbox:
    session: _Session
    # The part of the review's batch that is not yet committed.
    batch: Sequence[Arrival]
    store: Callable[[Sequence[Arrival], Outcome], None]
    keep_lessons: Callable[[Outcome], Awaitable[None]]

    async def wait_for_more(self, known: int) -> list[Arrival]:
        while len(self.session.inbox) <= known:
            self.session.arrived.clear()
            await self.session.arrived.wait()
        return list(islice(self.session.inbox, known, known + _BATCH))

    async def commit(self, batch: Sequence[Arrival], outcome: Outcome) -> None:
        await self.keep_lessons(outcome)
        self.store(batch, outcome)
        self.batch = ()


class Embedded:
    up = local = True
    dropped = 0

    def __init__(
        self,
        settings: Settings,
        model: Model | None,
        observer: Observer | None,
        ledger: LocalLedger | None = None,
        lessons: LocalLessons | None = None,
        archive: Archive | None = None,
    ) -> None:
        """`settings` are those of its one tenant. Without `model`, it opens the ones they name."""
        settings.check_policy(None, has_model=model is not None)
        self._settings, self._model, self._observer = settings, model, observer
        self._ledger = ledger or LocalLedger()
        self._sessions: dict[Address, _Session] = {}
        self._lessons = lessons or LocalLessons(settings.lessons_file, settings.lessons_expiry)
        relatives = _Relatives(self._sessions)
        self._archive, self._mem0 = archive or Archive(), Mem0Store()
        library = Library(self._archive.open)
        self._reviewer = Reviewer(
            settings,
            model,
            self._ledger,
            relatives,
            lessons=self._lessons,
            library=library,
            mem0=self._mem0,
        )
        if model or settings.under(None).model:
            # So that a missing key or price is an error now, and not a degraded review later.
            self._reviewer.callers.of("", settings.policy_name(None, has_model=True))
        self._detached_at: dict[Address, float] = {}
        self._questions: set[asyncio.Task[None]] = set()
        self._revision = 0
        # Only the order of messages matters, so a count stands in for their time.
        self._clock = count(1)

    def for_child(self) -> "Embedded":
        """The child's sessions start as copies of the parent's, and go their own way."""
        self._ledger.forget_calls_in_flight()
        child = Embedded(
            self._settings, self._model, self._observer, self._ledger, self._lessons, self._archive
        )
        child._revision, child._clock = self._revision, self._clock
        child._detached_at = self._detached_at
        for address, session in self._sessions.items():
            own = child._sessions[address] = copy.copy(session)
            own.listeners, own.task, own.arrived = [], None, asyncio.Event()
        return child

    def check_policy(self, name: str | None) -> None:
        self._settings.check_policy(name, has_model=self._model is not None)
        policy = self._settings.policies.get(name or self._settings.policy or "")
        if policy and policy.retrieves:
            self._mem0.load()

    async def attach(self, address: Address, listener: Listener) -> None:
        self._expire()
        self._detached_at.pop(address, None)
        session = self._sessions.setdefault(address, _Session())
        session.listeners.append(listener)
        # After a fork, nothing is reviewing the messages that the session came with.
        self._review_soon(address, session)

    async def detach(self, address: Address, listener: Listener) -> None:
        listeners = self._sessions[address].listeners
        listeners.remove(listener)
        if not listeners:
            self._detached_at[address] = time.monotonic()

    def send(self, address: Address, message: Sent, size: int) -> None:
        session = self._sessions.setdefault(address, _Session())
        duplicate = message.key in session.keys
        if message.key is not None:
            session.keys[message.key] = None
            if len(session.keys) > limits.IDENTITIES:
                del session.keys[next(iter(session.keys))]
        if isinstance(message, Start | Step) and not duplicate:
            session.steps += isinstance(message, Step)
            session.active = message.writer
            self._archive.add(address, session.steps, message)
        now, trace = next(self._clock), tracing.traceparent()
        arrival = Arrival(message, session.steps, duplicate, time=now, trace=trace)
        self._enqueue(address, session, arrival)

    def ask(self, address: Address, question: Vet | Lookup) -> None:
        session = self._sessions.setdefault(address, _Session())
        case = _Case(session, partial(self._enqueue, address, session))
        if isinstance(question, Vet):
            trace, keep = tracing.traceparent(), self._observer is not None
            work = self._reviewer.vetter.vet(
                address, question, case, trace=trace, keep_exchange=keep
            )
        else:
            work = self._look_up(address, question, case)
        self._questions.add(task := asyncio.create_task(work))
        task.add_done_callback(self._questions.discard)

    async def query(self, address: Address, query: Query) -> None:
        session = self._sessions[address]
        if query.take:
            session.active = session.holder = query.writer
        asked = query.writer if query.take else None
        verdict = await self._reviewer.answer(address, session.state, list(session.inbox), asked)
        self._publish(session, verdict)

    async def flush(self, address: Address) -> None:
        pass

    async def aclose(self) -> None:
        """The sessions end with the coach, so a review under way has nobody left to tell."""
        reviews = (session.task for session in self._sessions.values() if session.task)
        if tasks := [*reviews, *self._questions]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await self._reviewer.callers.aclose()

    async def _look_up(self, address: Address, lookup: Lookup, case: _Case) -> None:
        await case.answer(await self._reviewer.lookups.answer(address, lookup, case.read))

    def _enqueue(self, address: Address, session: _Session, arrival: Arrival) -> None:
        session.inbox.append(arrival)
        session.arrived.set()
        self._review_soon(address, session)

    def _review_soon(self, address: Address, session: _Session) -> None:
        if session.inbox and session.task is None:
            session.task = asyncio.create_task(self._review_all(address, session))

    async def _review_all(self, address: Address, session: _Session) -> None:
        try:
            while batch := list(islice(session.inbox, _BATCH)):
                keep_lessons = partial(self._reviewer.lessons.keep, address)
                inbox = _Inbox(
                    session, batch, partial(self._commit, address, session), keep_lessons
                )
                with tracing.review(address, batch) as span:
                    outcome = await self._reviewer.review(
                        address,
                        session.state,
                        batch,
                        session.history,
                        inbox,
                        has_children=session.changed_at is not None,
                        keep_input=self._observer is not None,
                    )
                    tracing.note_review(span, outcome.record)
                await inbox.commit(inbox.batch, outcome)
        finally:
            session.task = None

    def _commit(
        self, address: Address, session: _Session, batch: Sequence[Arrival], outcome: Outcome
    ) -> None:
        if self._observer:
            self._observer(address, batch, outcome)
        for _ in batch:
            session.inbox.popleft()
        session.state = pack(outcome.state)
        session.start = outcome.start or session.start
        if outcome.verdict.vetting:
            clipped = {step.number for step in outcome.steps if is_clipped(step.step)}
            session.whole += [step for step in steps_of(batch) if step.number in clipped]
        tail = session.tail
        tail += [(step, len(encode(step))) for step in outcome.steps]
        policy = self._reviewer.policy(address, outcome.state)
        excess = sum(size for _, size in tail) - policy.tail_bytes
        while tail and (excess > 0 or tail[0][0].number < outcome.keep_from):
            excess -= tail.popleft()[1]
        if outcome.record and outcome.record.reminder:
            session.holder = session.active
        if outcome.answers:
            self._publish(session, outcome.verdict)

    def _publish(self, session: _Session, verdict: Verdict) -> None:
        self._revision += 1
        for listener in list(session.listeners):
            listener(replace(verdict, revision=self._revision, holder=session.holder))

    def _expire(self) -> None:
        oldest_kept = time.monotonic() - self._settings.idle_expiry
        while self._detached_at:
            address, detached_at = next(iter(self._detached_at.items()))
            if detached_at > oldest_kept and len(self._detached_at) <= MOST_DETACHED:
                return
            del self._detached_at[address], self._sessions[address]
            self._ledger.forget(address)
            self._archive.forget(address)
            self._lessons.forget_family(address)
