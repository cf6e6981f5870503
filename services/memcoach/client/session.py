"""A session as an agent uses it, with `await`."""

import asyncio
import hashlib
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import cast

import anyio
from msgspec.structs import replace

from memcoach.client.handle import Handle
from memcoach.client.link import FLUSH_SECONDS, ClosedLink, Link
from memcoach.client.values import (
    Call,
    CallWarning,
    ToolLike,
    proposed_calls,
    seconds,
    wire_call,
    wire_tools,
)
from memcoach.client.vet_answers import VetAnswers
from memcoach.client.vets import Proposal
from memcoach.errors import ConfigError
from memcoach.wire.limits import NAME_CHARS
from memcoach.wire.messages import (
    Answer,
    Problem,
    Query,
    Recap,
    Reminder,
    Start,
    Step,
    Verdict,
    Vetted,
)
from memcoach.wire.scrub import name
from memcoach.wire.session_labels import checked_labels, checked_scope
from memcoach.wire.text import as_text

log = logging.getLogger(__name__)

# How long opening waits for a session's state, and `finish` by default for its recap.
OPEN_SECONDS, FINISH_SECONDS = 1.0, 60.0
VET_SECONDS = 10.0
_ASK_AGAIN_AFTER = 1.0
_LOOP_TURNS = 6

Opener = Callable[[str, Start | None], Awaitable["Session"]]


def make_start(
    task: object,
    instructions: object,
    tools: Iterable[ToolLike],
    policy: str | None,
    scope: str | None = None,
    labels: Mapping[str, object] | None = None,
) -> Start | None:
    """None when a session is only being reopened."""
    start = Start(
        task=cast(str, task),
        instructions=cast(str, instructions),
        tools=wire_tools(tools),
        policy=name(policy) if policy else None,
        scope=checked_scope(scope),
        labels=checked_labels(labels),
    )
    given = start.tools or policy or start.scope or start.labels
    return start if task is not None or instructions is not None or given else None


def make_step(
    agent: object,
    calls: Iterable[Call],
    observation: object,
    user: object,
    failed: bool,
    compacted: bool,
    review: bool,
    key: str | None,
) -> Step:
    """Not yet fit to send: `scrub` turns its values into text."""
    return Step(
        agent=cast(str, agent),
        calls=tuple(map(wire_call, calls)),
        observation=cast(str, observation),
        user=cast(str, user),
        failed=bool(failed),
        compacted=bool(compacted),
        review=bool(review),
        key=None if key is None else key_name(as_text(key)),
    )


def key_name(key: str) -> str:
    """Long keys may differ only at the end, so they are hashed rather than cut."""
    return key if 0 < len(key) <= NAME_CHARS else hashlib.sha256(key.encode()).hexdigest()


class Session:
    """Made by `Coach.session`. No method raises because the coach is down."""

    def __init__(self, handle: Handle, link: Callable[[], Link], open_other: Opener) -> None:
        """`link` gives the coach's link, which changes when it closes and after a fork."""
        self._handle, self._current_link, self._open_other = handle, link, open_other
        self._in_block = False
        # Whether this is a forked child's copy of a session that its parent opened.
        self._inherited = False
        self._start_on_loop()

    def _start_on_loop(self) -> None:
        """Sets all that belongs to one event loop."""
        self._news = asyncio.Event()
        self._asking: asyncio.Task[None] | None = None
        self._asked_at = -math.inf
        self._pump_due = self._attached = False
        self._waiters = 0
        self._vet_answers = VetAnswers()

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
        handle = self._handle
        if not (most := seconds(wait)):
            return handle.take_reminder()
        async with self._listening():
            await self._wait_for(lambda: handle.answered and self._is_restored(), most)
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
        handle = self._handle
        last_known = handle.recap("closed") if self._closed else None
        handle.end(float(score) if score is not None and math.isfinite(score) else None)
        if wait is None:
            handle.unavailable = False
            await self._wait_for(lambda: handle.answered or self._down(), FINISH_SECONDS)
        else:
            await self._wait_for(lambda: handle.answered, wait)
        return last_known or handle.recap("closed" if self._closed else "unreachable")

    @property
    def _link(self) -> Link:
        return self._current_link()

    @property
    def _closed(self) -> bool:
        return isinstance(self._link, ClosedLink)

    async def _open_child(self, id: str, start: Start | None) -> "Session":
        if self._handle.address.beside(id) == self._handle.address:
            raise ConfigError(f"A child needs an id of its own, and {id!r} is its parent's.")
        # The coach should have the parent's latest steps before it hears of the child.
        self._handle.pump()
        child = await self._open_other(id, replace(start or Start(), parent=self.id))
        self._handle.prepare_child(child._handle)
        return child

    async def _vet(self, proposal: Proposal, wait: float | None) -> list[CallWarning]:
        handle, vet = self._handle, proposal.vet
        if vet is None:
            return proposal.warnings
        if not self._link.up:
            return handle.settle(proposal, Vetted(vet.id, skipped="unreachable"))
        async with self._listening():
            self._link.vet(handle.address, vet)
            if handle.verdict and handle.verdict.muted == "shadow":
                return handle.settle(proposal, Vetted(vet.id, skipped="shadow"))
            self._vet_answers.expect(vet.id)
            return handle.settle(proposal, await self._vet_answers.wait(vet.id, seconds(wait)))

    async def _report(self, step: Step) -> None:
        self._handle.step(step)
        if self._closed:
            self._handle.pump()
            return
        starved, self._pump_due = self._pump_due, True
        if not starved:
            asyncio.get_running_loop().call_soon(self._pump)
        # Yielding to the loop lets an embedded coach answer. It also lets the sender run if the
        # agent has awaited nothing since its last step.
        for _ in range(_LOOP_TURNS if starved or self._link.local else 0):
            await asyncio.sleep(0)

    def _pump(self) -> None:
        self._pump_due = False
        self._handle.pump()

    async def _open(self, start: Start | None) -> None:
        handle, self._in_block = self._handle, True
        await self._wait_for(self._is_restored, OPEN_SECONDS)
        if start:
            handle.start(start)
        if start and start.task and handle.verdict and handle.verdict.recap:
            log.warning(
                "Session %s has finished, and keeps its first task and its memory. Give a new task"
                " a new id.",
                handle.address,
            )

    async def _close(self) -> None:
        """What cannot be flushed now stays in the coach's outbox, and is sent when it can be."""
        self._leave_block()
        if not self._closed:
            with anyio.CancelScope(shield=True):
                await self._flush()
                await self._detach()

    def _leave_block(self) -> None:
        if self._in_block:
            self._in_block = False
            self._handle.close()

    async def _flush(self) -> None:
        self._handle.pump()
        if self._closed:
            return
        with anyio.move_on_after(FLUSH_SECONDS):
            # What the sync SDK sends reaches the link a turn later.
            await asyncio.sleep(0)
            if self._link.up:
                await self._link.flush(self._handle.address)

    async def _send_now(self) -> None:
        async with self._listening():
            await self._flush()

    @asynccontextmanager
    async def _listening(self) -> AsyncIterator[None]:
        """A session hears from the coach inside its block, and after that only while it waits."""
        self._waiters += 1
        try:
            if not (self._attached or self._closed):
                self._attached = True
                await self._link.attach(self._handle.address, self._receive)
                await self._ask()
            yield
        finally:
            self._waiters -= 1
            await self._detach()

    async def _detach(self) -> None:
        if self._in_block or self._waiters or self._closed or not self._attached:
            return
        self._attached = False
        self._handle.stop_listening()
        if self._asking:
            self._asking.cancel()
        with anyio.move_on_after(FLUSH_SECONDS, shield=True):
            await self._link.detach(self._handle.address, self._receive)

    def _end_waits(self) -> None:
        self._receive(Problem("unavailable", "The coach is closed."))

    def _become_copy(self) -> None:
        self._inherited = True
        self._handle.become_copy()
        self._start_on_loop()

    def _is_restored(self) -> bool:
        return self._handle.restored or self._down()

    def _down(self) -> bool:
        return self._handle.unavailable or not self._link.up

    def _receive(self, answer: Answer | None) -> None:
        if answer:
            self._vet_answers.receive(answer)
        if isinstance(answer, Verdict | Problem):
            self._handle.receive(answer)
        # Ask for the state if a coach that was down at the opening is back, or if a reconnect may
        # have lost a verdict.
        back = isinstance(answer, Verdict) and not self._handle.restored and self._may_ask()
        if back or (answer is None and not (self._handle.restored and self._handle.answered)):
            self._asking = asyncio.create_task(self._ask())
        self._news.set()
        self._news = asyncio.Event()

    def _may_ask(self) -> bool:
        return anyio.current_time() >= self._asked_at + _ASK_AGAIN_AFTER

    async def _ask(self) -> None:
        self._asked_at = anyio.current_time()
        handle = self._handle
        await self._link.query(handle.address, Query(handle.writer, take=not handle.restored))

    async def _wait_for(self, done: Callable[[], bool], wait: float) -> None:
        self._handle.pump()
        if self._closed:
            return
        async with self._listening():
            with anyio.move_on_after(seconds(wait)):
                while not (done() or self._closed):
                    with anyio.move_on_after(_ASK_AGAIN_AFTER) as silence:
                        await self._news.wait()
                    if silence.cancelled_caught:
                        await self._ask()
