"""A session's traffic with the coach: when it listens, what it waits for, when it asks again."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from memcoach.client.answers import A, Answers
from memcoach.client.handle import Handle
from memcoach.client.link import FLUSH_SECONDS, ClosedLink, Link
from memcoach.client.values import seconds
from memcoach.wire.lookups import Lookup
from memcoach.wire.messages import Answer, Problem, Query, Step, Verdict

_ASK_AGAIN_AFTER = 1.0
_LOOP_TURNS = 6


class Channel:
    def __init__(self, handle: Handle, link: Callable[[], Link]) -> None:
        """`link` gives the coach's link, which changes when it closes and after a fork."""
        self._handle, self._current_link = handle, link
        self.in_block = False
        # Whether this is a forked child's copy of a session that its parent opened.
        self.inherited = False
        self._start_on_loop()

    def _start_on_loop(self) -> None:
        """Sets all that belongs to one event loop."""
        self._news = asyncio.Event()
        self._asking: asyncio.Task[None] | None = None
        self._asked_at = -math.inf
        self._pump_due = self._attached = False
        self._waiters = 0
        self.answers = Answers()

    @property
    def link(self) -> Link:
        return self._current_link()

    @property
    def closed(self) -> bool:
        return isinstance(self.link, ClosedLink)

    def is_down(self) -> bool:
        return self._handle.unavailable or not self.link.up

    def is_restored(self) -> bool:
        return self._handle.restored or self.is_down()

    async def report(self, step: Step) -> None:
        self._handle.step(step)
        if self.closed:
            self._handle.pump()
            return
        starved, self._pump_due = self._pump_due, True
        if not starved:
            asyncio.get_running_loop().call_soon(self._pump)
        # Yielding to the loop lets an embedded coach answer. It also lets the sender run if the
        # agent has awaited nothing since its last step.
        for _ in range(_LOOP_TURNS if starved or self.link.local else 0):
            await asyncio.sleep(0)

    async def wait_for(self, done: Callable[[], bool], wait: float) -> None:
        self._handle.pump()
        if self.closed:
            return
        async with self.listening():
            with anyio.move_on_after(seconds(wait)):
                while not (done() or self.closed):
                    with anyio.move_on_after(_ASK_AGAIN_AFTER) as silence:
                        await self._news.wait()
                    if silence.cancelled_caught:
                        await self._ask()

    async def look_up(self, lookup: Lookup, kind: type[A], wait: float) -> A:
        """The answer covers every step that was reported before."""
        self._handle.pump()
        if not self.link.up:
            return kind(lookup.id, skipped="closed" if self.closed else "unreachable")
        async with self.listening():
            self.answers.expect(lookup.id)
            # What the sync SDK sends reaches the link a turn later.
            asyncio.get_running_loop().call_soon(self._send_question, lookup)
            return await self.answers.wait(lookup.id, kind, wait)

    async def send_now(self) -> None:
        async with self.listening():
            await self._flush()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """A session hears from the coach inside its block, and after that only while it waits."""
        self._waiters += 1
        try:
            if not (self._attached or self.closed):
                self._attached = True
                await self.link.attach(self._handle.address, self.receive)
                await self._ask()
            yield
        finally:
            self._waiters -= 1
            await self._detach()

    def receive(self, answer: Answer | None) -> None:
        if answer:
            self.answers.receive(answer)
        if isinstance(answer, Verdict | Problem):
            self._handle.receive(answer)
        # Ask for the state if a coach that was down at the opening is back, or if a reconnect may
        # have lost a verdict: one that is awaited, or one that mutes the session or gives it a cue.
        back = isinstance(answer, Verdict) and not self._handle.restored and self._may_ask()
        if back or answer is None:
            self._asking = asyncio.create_task(self._ask())
        self._news.set()
        self._news = asyncio.Event()

    async def close(self) -> None:
        """What cannot be flushed now stays in the coach's outbox, and is sent when it can be."""
        self.leave_block()
        if not self.closed:
            with anyio.CancelScope(shield=True):
                await self._flush()
                await self._detach()

    def leave_block(self) -> None:
        if self.in_block:
            self.in_block = False
            self._handle.close()

    def ask_soon(self) -> None:
        """Asks for the state without waiting, which shows whether the coach is there."""
        if self._may_ask():
            self._asking = asyncio.create_task(self._ask())

    def end_waits(self) -> None:
        self.receive(Problem("unavailable", "The coach is closed."))

    def become_copy(self) -> None:
        self.inherited = True
        self._handle.become_copy()
        self._start_on_loop()

    def _send_question(self, lookup: Lookup) -> None:
        self.link.ask(self._handle.address, lookup)

    def _pump(self) -> None:
        self._pump_due = False
        self._handle.pump()

    async def _flush(self) -> None:
        self._handle.pump()
        if self.closed:
            return
        with anyio.move_on_after(FLUSH_SECONDS):
            # What the sync SDK sends reaches the link a turn later.
            await asyncio.sleep(0)
            if self.link.up:
                await self.link.flush(self._handle.address)

    async def _detach(self) -> None:
        if self.in_block or self._waiters or self.closed or not self._attached:
            return
        self._attached = False
        self._handle.stop_listening()
        if self._asking:
            self._asking.cancel()
        with anyio.move_on_after(FLUSH_SECONDS, shield=True):
            await self.link.detach(self._handle.address, self.receive)

    def _may_ask(self) -> bool:
        return time.monotonic() >= self._asked_at + _ASK_AGAIN_AFTER

    async def _ask(self) -> None:
        self._asked_at = time.monotonic()
        handle = self._handle
        await self.link.query(handle.address, Query(handle.writer, take=not handle.restored))
