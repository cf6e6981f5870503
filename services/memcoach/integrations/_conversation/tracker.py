"""Follows one agent's requests for a session. It does most of every adapter's work.

Messages are dicts or SDK objects as the Anthropic Messages, OpenAI chat or OpenAI Responses API
takes them. Only a session of the wrong kind raises: any other fault is logged, and the agent goes
on uncoached.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Self, cast
from weakref import WeakValueDictionary

from msgspec.structs import replace

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.errors import ConfigError
from memcoach.integrations._conversation.handover import Handover
from memcoach.integrations._conversation.history import History, Reader, to_step
from memcoach.integrations._conversation.holds import forget_vetted, was_given
from memcoach.integrations._conversation.placements import PlacedReminder, Placements
from memcoach.integrations._conversation.progress import as_compaction
from memcoach.integrations._conversation.requests import Reply, Request, to_start
from memcoach.integrations._conversation.stored import StoredHistories
from memcoach.integrations._conversation.waiting import await_verdict, in_own_thread
from memcoach.telemetry import metrics
from memcoach.trajectories.results import judged
from memcoach.trajectories.unread import note_unread
from memcoach.wire.labels import is_warning, wrap_reminder
from memcoach.wire.messages import Call, Start, Step

log = logging.getLogger(__name__)

# Weak references are enough: a session holds its tracker, to report the last reply on leaving.
_trackers: WeakValueDictionary[tuple[int, type], "Tracker"] = WeakValueDictionary()
_trackers_lock = threading.Lock()


def refuses_thinking(error: object) -> bool:
    return "thinking" in str(error) and "signature" in str(error)


class Plan:
    """What to add to a request, in order.

    `is_side_call`: the request is no part of the agent's conversation. `strip_thinking`: how many
    of its first messages must go without their thinking blocks; see `Tracker.drop_thinking`.
    """

    def __init__(self) -> None:
        self.reminders: list[PlacedReminder] = []
        self.is_side_call = False
        self.strip_thinking = 0
        self._history = History()
        # How many of the history's messages the server holds.
        self._offset = 0
        self._steps: list[Step] = []
        self._may_remind = False

    def after(self, index: int) -> list[str]:
        """The texts that follow this message."""
        return [reminder.text for reminder in self.reminders if reminder.after == index]

    @property
    def changed(self) -> list[int]:
        """The indexes of the messages that may have to change, in order."""
        return sorted({*range(self.strip_thinking), *(after for after, _ in self.reminders)})


class Tracker:
    # Whether some requests, such as one for a title, may not be the agent's.
    has_side_calls = False

    def __init__(self, session: Session | SyncSession, host: str) -> None:
        if not isinstance(session, Session | SyncSession):
            raise ConfigError(
                f"Expected an open session, not {type(session).__name__}: use the value of"
                " `with coach.session(...) as session`."
            )
        self.session, self.host, self._handle = session, host, session._handle
        self._lock = threading.RLock()
        self._placements, self._stored = Placements(self._handle), StoredHistories()
        self._handover = Handover(self._handle)
        self._reader = Reader(host, self._placements.is_ours)
        self._progress = self._handover.progress()
        self._start, self._started = Start(), False
        self._streaming_reply: Callable[[], Reply] | None = None
        self._latest: Plan | None = None
        # Whether the steps being reported were made before this tracker was there.
        self._taking_over = True
        # Whether a claim that the task is done was taken back since the user last spoke.
        self.claim_was_held = False

    @classmethod
    def of(cls, session: Session | SyncSession, host: str) -> Self:
        """The session's one tracker, so that an adapter made anew carries on from the last."""
        with _trackers_lock:
            key = (id(session), cls)
            tracker = _trackers[key] = _trackers.get(key) or cls(session, host)
            return cast(Self, tracker)

    @property
    def muted(self) -> bool:
        """A coach in shadow or turned off holds nothing, so no stream should wait for it."""
        verdict = self._handle.verdict
        return bool(verdict and verdict.muted)

    def require_sync(self) -> SyncSession:
        """A host without `await` would block the event loop that an async session needs."""
        if not isinstance(self.session, SyncSession):
            raise ConfigError(
                "An agent that runs without `await` needs a session from `memcoach.connect_sync`."
            )
        return self.session

    def request(self, request: Request, wait: float | None, *, remind: bool = True) -> Plan:
        """Call before each model call. Reports what is new, and says where the reminders go."""
        session, plan = self.require_sync(), self._read(request, remind)
        with self.guard():
            self._report(plan._steps)
            if wait and plan._may_remind:
                session._portal.call(await_verdict, session._session, wait)
        return self._with_reminders(plan)

    async def arequest(self, request: Request, wait: float | None, *, remind: bool = True) -> Plan:
        session, plan = self.session, self._read(request, remind)
        with self.guard():
            if isinstance(session, SyncSession):
                self._report(plan._steps)
                if wait and plan._may_remind:
                    await in_own_thread(session._portal.call, await_verdict, session._session, wait)
            else:
                # Every step is queued before the first `await`, so a cancellation loses none.
                self._report(plan._steps[:-1])
                for step in plan._steps[-1:]:
                    await session._report(self._finished(step))
                if plan._may_remind:
                    await await_verdict(session, wait)
        return self._with_reminders(plan)

    def reply(self, messages: Iterable[object]) -> None:
        """Call with the model's reply. If no request carries it, the session's end reports it."""
        with self.guard(), self._lock:
            self._progress.replied(self._reader.read(messages))

    def reply_later(self, read: Callable[[], Reply]) -> None:
        """As `reply`, for one that is still streaming. It is read when it is next needed."""
        self._streaming_reply = read

    def result(self, message: object) -> None:
        """Call when a tool returns or raises. The run may end here, with no further request."""
        with self.guard(), self._lock:
            if self._progress.reply:
                self._progress.reply = self._progress.reply + self._reader.read([message])

    def proposed(self, plan: Plan) -> Step | None:
        """The reply to this request, if the request is the latest that the coach was told of."""
        with self._lock:
            self._read_streaming_reply()
            reply = [message for message in self._progress.reply if message.digest]
            return to_step(reply) if reply and self._started and plan is self._latest else None

    def has_room(self, plan: Plan) -> bool:
        """Whether the request has a place for one more objection."""
        with self._lock:
            unsent = (plan._history.reminder_position() or 0) >= plan._offset
            return unsent and self._placements.has_room_for_objection(plan._history)

    def take_back(self, plan: Plan, reply: Step, objection: str) -> None:
        """Reports a reply that the host will never get, and adds the objection to `plan`."""
        with self._lock:
            key = self._placements.add_objection(plan._history, objection)
            self._streaming_reply, self._progress.reply = None, []
            self.claim_was_held |= not reply.calls
            self._report([replace(reply, key=key)])
        self._with_reminders(plan)

    def refine(self, step: Step) -> Step:
        """Adds to a step what the host's history does not say."""
        return step

    def refine_start(self, start: Start) -> Start:
        """Adds to the start what the host's first request does not say."""
        return start

    def should_resend(self, plan: Plan, error: object) -> bool:
        """Whether the API refused the request's thinking blocks and it should be sent again.

        If so, `plan` is changed to leave them out.
        """
        return refuses_thinking(error) and self.drop_thinking(plan)

    def drop_thinking_if_new(self, plan: Plan) -> None:
        """For a host that cannot resend a refused request: drops Claude's thinking in advance, if
        the session knows nothing of the conversation that it is taking over."""
        if self._taking_over and not self._progress.ingested:
            self.drop_thinking(plan)

    def drop_thinking(self, plan: Plan) -> bool:
        """Leaves the thinking blocks so far out of this request and all later ones, if it has to.

        Claude accepts a thinking block only after the same history, reminders included. A reminder
        may be lost if a coach that is gone placed it, or if the host rewrote its place.
        """
        with self.guard(), self._lock:
            count = len(plan._history.messages) - plan._offset
            if plan.strip_thinking < count and self._placements.may_be_lost(plan._history):
                log.warning("Earlier reminders may be lost, so the thinking so far is left out.")
                plan.strip_thinking = count
                self._placements.drop_thinking(plan._history)
                return True
        return False

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Logs an exception of ours, so that it never reaches the agent."""
        try:
            yield
        except Exception:
            metrics.unread.add(1, self.host)
            log.exception("memcoach could not follow %s here. The agent goes on.", self.host)

    def _read(self, request: Request, remind: bool) -> Plan:
        plan = Plan()
        with self.guard(), self._lock:
            self._read_history(plan, request)
            self._find_steps(plan, request, remind)
        return plan

    def _read_history(self, plan: Plan, request: Request) -> None:
        known, earlier = self._progress.history, []
        if request.continues:
            self._read_streaming_reply()
            latest = known.messages + self._progress.reply if known else []
            earlier = self._stored.get(request.continues, latest)
        history = plan._history = History(earlier + self._reader.read(request.messages), known)
        plan._offset = len(earlier)
        if not (known and known.rounds):
            unseen = known is None or known.opening_key != history.opening_key
            self._placements.take_over(with_replies=unseen and bool(history.rounds))

    def _find_steps(self, plan: Plan, request: Request, remind: bool) -> None:
        self._read_streaming_reply()
        history, is_stored = plan._history, bool(request.continues)
        start = to_start(request, history, self.host)
        plan.is_side_call = self.has_side_calls and self._is_side_call(history, start, is_stored)
        if not plan.is_side_call:
            self._latest, plan._steps = plan, self._follow(history, start, is_stored)
            place = self._placements.free_position(history) if remind else None
            plan._may_remind = place is not None and place >= plan._offset
        elif history.rounds:
            note_unread(self.host, "a second conversation: give it a session of its own")

    def _with_reminders(self, plan: Plan) -> Plan:
        """Places the waiting reminder. It is taken only after the wait, as the request may have
        been cancelled meanwhile, or an identical one sent."""
        history, offset, placements = plan._history, plan._offset, self._placements
        with self.guard(), self._lock:
            if plan._may_remind and (place := placements.free_position(history)) is not None:
                placements.mark_sent(history)
                if taken := self._handle.take_reminder():
                    placements.add(history, PlacedReminder(place, wrap_reminder(taken.text)))
        with self.guard(), self._lock:
            reminders = placements.reminders(history)
            plan.reminders = [
                PlacedReminder(after - offset, text) for after, text in reminders if after >= offset
            ]
            plan.strip_thinking = max(placements.strip_thinking(history) - offset, 0)
        return plan

    def _follow(self, history: History, start: Start, is_stored: bool) -> list[Step]:
        self._reader.keep(history.messages)
        self._handle.leaving, self._streaming_reply = self._leave, None
        progress, earlier = self._progress, self._progress.history
        self._taking_over = earlier is None
        # A request that continues a stored history need not repeat the tools.
        if start.tools or not self._start.tools:
            # The first request has the task, which the second may have lost already.
            self._start = replace(start, task=self._start.task) if earlier else start
        # A first request with no tools may yet turn out to have been a side call.
        sure = self._started or start.tools or history.rounds or not self.has_side_calls
        was_cut = not (self._started or is_stored) and self._handover.was_cut(earlier or history)
        steps = (self._open(earlier or history) if sure else []) + progress.advance(history)
        if sure:
            steps = as_compaction(steps, "", history) if was_cut else steps
            steps = self._with_kept(steps, history, start)
        if progress.repeating:
            self._placements.unmark_sent(history)
        if any(step.user for step in steps):
            self.claim_was_held = False
        forget_vetted(self._handle)
        return steps

    def _leave(self, ending: bool) -> None:
        """Reports the last reply. One with calls may yet get its results in another process."""
        with self.guard(), self._lock:
            self._read_streaming_reply()
            self._taking_over, progress = False, self._progress
            if not self._started and (history := progress.history):
                was_cut, steps = self._handover.was_cut(history), self._open(history)
                steps = as_compaction(steps, "", history) if was_cut else steps
                self._report(self._with_kept(steps, history, self._start))
            self._report(progress.flush(with_calls=ending))
            self._handover.keep_flushed(progress)

    def _read_streaming_reply(self) -> None:
        with self.guard():
            if self._streaming_reply and self._progress.history:
                messages, name = self._streaming_reply()
                self._progress.replied(self._reader.read(messages))
                self._stored.keep(name, self._progress.history.messages, self._progress.reply)

    def _is_side_call(self, history: History, start: Start, is_stored: bool) -> bool:
        """Whether this is something like a request for a title, made with the agent's client."""
        known, agent = self._progress.history, self._start
        if known is None or history.opening_key == known.opening_key:
            return False
        if self._progress.shares_a_reply(history):
            return False
        if {tool.name for tool in start.tools} & {tool.name for tool in agent.tools}:
            return False
        if not known.rounds and (history.rounds or (start.tools and not agent.tools)):
            # It was the first request that was the side call.
            self._progress = self._handover.progress()
            return False
        alike = not (start.tools or agent.tools) and start.instructions == agent.instructions
        return not (alike and (start.instructions or history.rounds))

    def _open(self, history: History) -> list[Step]:
        """Sends the start once. A session keeps its first task, so a later task becomes a step."""
        if self._started or self._start == Start():
            return []
        self._started = True
        self._handle.start(self.refine_start(self._start))
        if self._handover.has_other_opening(history):
            steps = self._progress.new_opening(history)
            self._progress.said.note(History(history.opening), steps, self._number_after(steps))
            return steps
        self._progress.said.note_task(history, self._start.task)
        return []

    def _with_kept(self, steps: list[Step], history: History, start: Start) -> list[Step]:
        """Notes what this history holds, and has a compaction say what the agent still sees."""
        said, number = self._progress.said, self._number_after(steps)
        said.note(history, steps, number)
        self._handover.keep_request(history, self._progress)
        if not (steps and steps[-1].compacted):
            return steps
        kept = said.kept(history, number, instructions=bool(start.instructions))
        return [*steps[:-1], replace(steps[-1], kept=kept)]

    def _number_after(self, steps: list[Step]) -> int:
        return self._handle._number + len(steps)

    def _report(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._handle.step(self._finished(step))
        if isinstance(self.session, SyncSession):
            self.session._soon(self._handle.pump)
        else:
            self._handle.pump()

    def _finished(self, step: Step) -> Step:
        step = replace(self.refine(step), key=step.key, compacted=step.compacted, kept=step.kept)
        return replace(step, calls=tuple(map(self._with_outcome, step.calls)))

    def _with_outcome(self, call: Call) -> Call:
        """Marks a call as held or failed. If another process held it, we have no record of the
        warning, and can go only by how the result looks."""
        result = call.result or ""
        ours = is_warning(result) and (self._taking_over or was_given(self.session, result))
        if call.held or ours:
            return replace(call, failed=None, held=True)
        return judged(call)
