"""A session as an agent uses it, with `await`."""

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager

from msgspec.structs import replace

from memcoach.client.channel import Channel
from memcoach.client.handle import Handle
from memcoach.client.link import Link
from memcoach.client.lookups import LOOKUP_SECONDS, Brief, Passages, make_brief_request, make_recall
from memcoach.client.outgoing import make_start, make_step
from memcoach.client.values import (
    Call,
    CallWarning,
    ToolLike,
    checked_mark,
    proposed_calls,
    seconds,
)
from memcoach.client.vets import Proposal
from memcoach.errors import ConfigError
from memcoach.wire.lookups import BRIEF_CHARS, RECALL_PASSAGES, Briefed, Recalled
from memcoach.wire.messages import (
    Mark,
    Recap,
    Reminder,
    Start,
    Step,
    Verdict,
    Vetted,
)

log = logging.getLogger(__name__)

# How long opening waits for a session's state, and `finish` by default for its recap.
OPEN_SECONDS, FINISH_SECONDS = 1.0, 60.0
VET_SECONDS = 10.0

Opener = Callable[[str, Start | None], Awaitable["Session"]]


class Session:
    """Made by `Coach.session`. No method raises because the coach is down."""

    def __init__(self, handle: Handle, link: Callable[[], Link], open_other: Opener) -> None:
        self._handle, self._open_other = handle, open_other
        self._channel = Channel(handle, link)

    @property
    def id(self) -> str:
        return self._handle.address.session_id

    @property
    def verdict(self) -> Verdict | None:
        """The latest verdict. Its `decision` and `degraded` say why the coach was quiet."""
        return self._handle.verdict

    async def step(
        self,
        *,
        agent: object = None,
        calls: Iterable[Call] = (),
        observation: object = None,
        user: object = None,
        failed: bool = False,
        compacted: bool = False,
        review: bool = False,
        key: str | None = None,
    ) -> None:
        """Reports what happened since the agent's last model call, without waiting for the coach.

        `failed`: the host rejected the reply. `compacted`: it shortened the agent's context.
        `review` forces a review. A second step with the same `key` is ignored.
        """
        await self._report(
            make_step(agent, calls, observation, user, failed, compacted, review, key)
        )

    async def reminder(self, wait: float | None = 0) -> Reminder | None:
        """Hands over the waiting reminder, once. With `wait`, first waits up to that many seconds
        for the verdict on the last step sent."""
        handle, channel = self._handle, self._channel
        if not (most := seconds(wait)):
            return handle.take_reminder()
        async with channel.listening():
            await channel.wait_for(lambda: handle.answered and channel.is_restored(), most)
            return handle.take_reminder()

    def check(self, tool: str, arguments: object = None) -> CallWarning | None:
        """Looks at a call before it runs, locally. The same call is warned of only once."""
        return self._handle.check(tool, arguments)

    async def vet(
        self, tool: str, arguments: object = None, *, wait: float | None = VET_SECONDS
    ) -> CallWarning | None:
        """As `check`, and then has the model read the call if it is consequential.

        Only then does it wait, for up to `wait` seconds. Past that, the call may go ahead.
        """
        return next(iter(await self.vet_reply(None, [Call(tool, arguments)], wait=wait)), None)

    async def vet_reply(
        self, text: object = None, calls: Iterable[Call] = (), *, wait: float | None = VET_SECONDS
    ) -> list[CallWarning]:
        """As `vet`, for a whole reply in one model call. Each warning's `call` says what to hold.

        A reply with no calls is vetted if it says that the task is done.
        """
        return await self._vet(self._handle.propose(text, proposed_calls(text, calls)), wait)

    async def mark(self, reminder: Reminder | str, mark: Mark) -> None:
        """Says that a reminder, or the one with this id, was "useful" or "wrong"."""
        self._handle.mark(*checked_mark(reminder, mark))

    async def recall(
        self, query: object, *, limit: int = RECALL_PASSAGES, wait: float | None = LOOKUP_SECONDS
    ) -> Passages:
        """Searches the task and every step so far, with no model. The best passage comes first."""
        recall = make_recall(query, limit, self._handle._masker)
        return Passages(await self._channel.look_up(recall, Recalled, seconds(wait)))

    async def brief(
        self, *, max_chars: int = BRIEF_CHARS, wait: float | None = LOOKUP_SECONDS
    ) -> Brief:
        """The requirements, the facts, what failed and worked, and what is open, with no model."""
        answer = await self._channel.look_up(make_brief_request(max_chars), Briefed, seconds(wait))
        return Brief(answer.text, answer.step, answer.skipped)

    @asynccontextmanager
    async def child(
        self,
        id: str,
        task: object = None,
        *,
        instructions: object = None,
        tools: Iterable[ToolLike] = (),
        scope: str | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> AsyncIterator["Session"]:
        """Opens a subagent's session. Like any session's, its id must be unique in the tenant.

        It inherits the policy, the requirements, the cues, the scope and the labels, shares the
        budget and the news of writes, and is erased with this one.
        """
        start = make_start(task, instructions, tools, None, scope, labels)
        child = await self._open_child(id, start)
        try:
            yield child
        finally:
            await child._close()

    async def finish(self, score: float | None = None, *, wait: float | None = None) -> Recap:
        """Ends the session and returns its recap, or a local one marked `degraded` in an outage.

        By default it waits up to a minute, but not for a coach that is known to be down. It can be
        called after the session's block, for as long as the coach is open.
        """
        handle, channel = self._handle, self._channel
        last_known = handle.recap("closed") if channel.closed else None
        handle.end(float(score) if score is not None and math.isfinite(score) else None)
        if wait is None:
            handle.unavailable = False
            await channel.wait_for(lambda: handle.answered or channel.is_down(), FINISH_SECONDS)
        else:
            await channel.wait_for(lambda: handle.answered, wait)
        return last_known or handle.recap("closed" if channel.closed else "unreachable")

    async def _open_child(self, id: str, start: Start | None) -> "Session":
        if self._handle.address.beside(id) == self._handle.address:
            raise ConfigError(f"A child needs an id of its own, and {id!r} is its parent's.")
        # The coach should have the parent's latest steps before it hears of the child.
        self._handle.pump()
        child = await self._open_other(id, replace(start or Start(), parent=self.id))
        self._handle.prepare_child(child._handle)
        return child

    async def _vet(self, proposal: Proposal, wait: float | None) -> list[CallWarning]:
        handle, channel, vet = self._handle, self._channel, proposal.vet
        if vet is None:
            return proposal.warnings
        if not channel.link.up:
            return handle.settle(proposal, Vetted(vet.id, skipped="unreachable"))
        async with channel.listening():
            channel.link.ask(handle.address, vet)
            if handle.verdict and handle.verdict.muted == "shadow":
                return handle.settle(proposal, Vetted(vet.id, skipped="shadow"))
            channel.answers.expect(vet.id)
            answer = await channel.answers.wait(vet.id, Vetted, seconds(wait))
            return handle.settle(proposal, answer)

    async def _report(self, step: Step) -> None:
        await self._channel.report(step)

    async def _open(self, start: Start | None) -> None:
        handle, self._channel.in_block = self._handle, True
        await self._channel.wait_for(self._channel.is_restored, OPEN_SECONDS)
        if start:
            handle.start(start)
        if start and start.task and handle.verdict and handle.verdict.recap:
            log.warning(
                "Session %s has finished, and keeps its first task and its memory. Give a new task"
                " a new id.",
                handle.address,
            )

    async def _close(self) -> None:
        await self._channel.close()
