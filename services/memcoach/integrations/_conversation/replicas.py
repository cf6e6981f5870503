"""The tracker for a conversation whose requests may go to any of several processes.

A tracker is good until another process serves the conversation. Then a new one takes over, as it
would after a restart. What must outlast a tracker is in the session.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, Self

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from memcoach.client.session import Session
from memcoach.integrations._conversation.history import History, Reader, digest, to_step
from memcoach.integrations._conversation.requests import Reply, Request
from memcoach.integrations._conversation.tracker import Plan, refuses_thinking
from memcoach.integrations._conversation.waiting import await_verdict
from memcoach.integrations._conversation.wrapping import ClientTracker
from memcoach.wire.messages import Start, Step

_INSTRUCTION_CHARS, _TOOLS = 200, 32
# The time of day, and a header that Claude Code writes as the first line of its instructions.
_CHANGING = re.compile(r"\Ax-[\w-]+:.*|\d")
_LATE_STATE_SECONDS = 2


class _Traits(NamedTuple):
    """Digests of what stays the same in an agent's requests when its history is cut."""

    instructions: str
    tools: frozenset[str]

    @classmethod
    def of(cls, start: Start) -> Self:
        opening = _CHANGING.sub("", start.instructions[: 4 * _INSTRUCTION_CHARS])
        tools = frozenset(digest(tool.name)[:6] for tool in start.tools[:_TOOLS])
        return cls(digest(opening[:_INSTRUCTION_CHARS])[:6], tools)

    @classmethod
    def parse(cls, text: str) -> Self:
        instructions, *tools = text.split()
        return cls(instructions, frozenset(tools))

    def __str__(self) -> str:
        return " ".join([self.instructions, *sorted(self.tools)])


class ReplicaTracker(ClientTracker):
    """Call `look` for each request. If it may be a turn of the agent, then call `follow`."""

    def __init__(self, session: Session, host: str, earlier: "ReplicaTracker | None") -> None:
        """`earlier` is this process's last tracker of the session."""
        super().__init__(session, host)
        self._session, self._began_again = session, False
        self.complete_start: Callable[[Start], Start] = lambda start: start
        self.was_restored = self._handle.restored
        self._was_empty = bool((verdict := self._handle.verdict) and verdict.ingested == -1)
        # Python's own hash would be most of the time that a long request is held up.
        self._reader = Reader(host, self._placements.is_ours, xxh3_64_intdigest)
        if earlier:
            self._placements.share(earlier._placements)
            self._reader.add_known(earlier._reader)

    @property
    def is_superseded(self) -> bool:
        """Whether another process has opened the session since, as far as the coach has said."""
        if not (verdict := self._handle.verdict):
            return False
        begun_elsewhere = self._was_empty and not self._started and verdict.through >= 0
        return begun_elsewhere or verdict.holder not in ("", self._handle.writer)

    @property
    def is_current(self) -> bool:
        """Whether it may serve the next request. One that has seen only side calls may not, as the
        agent's own request may have been under way elsewhere."""
        # The coach refuses this handle for good once the session is erased, even for a new run.
        is_barred = self._handle._erased and self._began_again
        has_followed = self.was_restored and self._progress.history is not None
        return has_followed and not (is_barred or self.is_superseded)

    @property
    def has_begun(self) -> bool:
        return not self._was_empty or self._progress.history is not None

    @property
    def has_reminder(self) -> bool:
        return self._handle._reminder is not None

    def look(self, request: Request) -> Plan:
        """Says where the earlier reminders go. It reports nothing, so it takes little time."""
        plan = Plan()
        with self.guard():
            if request.continues and (reply := self._handover.stored_reply(request.continues)):
                self._read_streaming_reply()
                self._stored.take_over(request.continues, reply)
            self._read_history(plan, request)
            known = self._progress.history or plan._history
            self._reader.keep(known.messages + plan._history.messages)
        return self._with_reminders(plan)

    def has_missed_a_request(self, plan: Plan) -> bool:
        """Each request adds one reply. The coach's word of another process can be lost."""
        known = self._progress.history
        return known is not None and len(plan._history.rounds) > len(known.rounds) + 1

    def follow(self, plan: Plan, request: Request, *, remind: bool) -> None:
        """Reports what is new. Without `remind`, the request may have gone out already."""
        with self.guard():
            self._find_steps(plan, request, remind)
            if request.continues and plan._steps and plan._steps[-1].calls:
                # Processes know different parts of a stored history, and must agree on the key.
                new = (message.digest for message in plan._history.messages[plan._offset :])
                plan._steps[-1] = replace(plan._steps[-1], key=digest(request.continues, *new))
            self._report(plan._steps)
            if not (remind or plan.is_side_call):
                self._placements.mark_sent(plan._history)

    async def add_reminder(self, plan: Plan, wait: float) -> bool:
        """Call after `follow`. Returns whether the plan has gained one."""
        before = len(plan.reminders)
        with self.guard():
            if plan._may_remind:
                await await_verdict(self._session, wait)
        return len(self._with_reminders(plan).reminders) > before

    async def mend(self, plan: Plan, error: object) -> bool:
        """As `should_resend`, but first looks for reminders that a slow coach told us of late."""
        if refuses_thinking(error) and not self.was_restored:
            channel, before = self._session._channel, (plan.reminders, plan.strip_thinking)
            await channel.wait_for(channel.is_restored, _LATE_STATE_SECONDS)
            self._placements.take_over(with_replies=True)
            self._with_reminders(plan)
            if (plan.reminders, plan.strip_thinking) != before:
                return True
        return self.should_resend(plan, error)

    def refine_start(self, start: Start) -> Start:
        return self.complete_start(start)

    def expect_reply(self, plan: Plan, read: Callable[[], Reply]) -> None:
        if plan is self._latest:
            self.reply_later(read)

    def hand_over_reply(self) -> None:
        """Call when a reply has ended that the next request may only name."""
        with self.guard():
            if self._streaming_reply:
                messages, name = self._streaming_reply()
                if name and (reply := [m for m in self._reader.read(messages) if m.digest]):
                    self._handover.keep_stored_reply(name, to_step(reply))

    def _is_side_call(self, history: History, start: Start, is_stored: bool) -> bool:
        """Goes by what the session keeps, as this may be the first request that we see."""
        if is_stored:
            return False
        if not self._handover.agent:
            return super()._is_side_call(history, start, is_stored)
        agent, asking = _Traits.parse(self._handover.agent), _Traits.of(start)
        if bool(agent.tools) != bool(asking.tools):
            return bool(agent.tools)
        if not self._handover.has_other_opening(history) or self._progress.shares_a_reply(history):
            return False
        if agent.instructions != asking.instructions:
            return True
        if agent.tools:
            return not agent.tools & asking.tools
        return not (start.instructions or history.rounds)

    def _follow(self, history: History, start: Start, is_stored: bool) -> list[Step]:
        known = self._progress.history
        self._began_again |= bool(known and known.rounds and not history.rounds)
        if known and len(history.rounds) > len(known.rounds):
            relayed = digest(
                *(message.digest for message in self._progress.reply if message.digest)
            )
            if history.rounds[-1].identity != relayed:
                # A process that could not reach the session may have answered a retry.
                self._placements.take_over(with_replies=True)
        steps = super()._follow(history, start, is_stored)
        if self._started and not is_stored:
            self._handover.keep_agent(str(_Traits.of(start)))
        return steps
