"""The conversations that this replica has served lately. Any can be dropped at any time, as the
session holds what the next request needs."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from memcoach.client.coach import Coach
from memcoach.client.session import Session
from memcoach.integrations._conversation.replicas import ReplicaTracker
from memcoach.integrations._conversation.tracker import Plan
from memcoach.server.proxy.bodies import Body
from memcoach.server.proxy.callers import Caller
from memcoach.server.proxy.replies import ReplyCopy
from memcoach.telemetry import metrics
from memcoach.wire.subjects import Address

# Of requests and replies, as they were sent.
MOST_BYTES = 128 * 2**20
# What a conversation costs beyond those, so that small ones are bounded too.
_OVERHEAD = 24 * 2**10
_IDLE_SECONDS = 600
# Long enough for a request to leave before its steps are read, and short beside a model's reply.
_FOLLOW_AFTER = 0.02


class Conversation:
    def __init__(self, address: Address, coach: Callable[[Address], Coach]) -> None:
        self._address, self._coach = address, coach
        self._session: Session | None = None
        self.tracker: ReplicaTracker | None = None
        self.copy: ReplyCopy | None = None
        self._lock = asyncio.Lock()
        self._unfollowed: Callable[[], None] | None = None
        self._size = self.users = 0
        self.used_at = time.monotonic()

    @property
    def weight(self) -> int:
        return _OVERHEAD + self._size + (len(self.copy.data) if self.copy else 0)

    @property
    def is_down(self) -> bool:
        restored = self.tracker and self.tracker.was_restored
        return not (restored and self._session) or self._session._channel.is_down()

    async def plan(
        self, caller: Caller, body: Body, copy: ReplyCopy, wait: float, parent: Session | None
    ) -> tuple[ReplicaTracker, Plan]:
        """What to add to this request. Unless a new reminder may go into it, its steps are read
        once it is on its way."""
        async with self._lock:
            tracker = await self._current(caller, parent)
            plan = tracker.look(body.request)
            if tracker.has_missed_a_request(plan):
                tracker = await self._take_over(caller, parent)
                plan = tracker.look(body.request)
            self._size = max(self._size, body.size)
            plan.is_side_call = caller.is_side_call
            if caller.is_side_call or not tracker.was_restored:
                return tracker, plan

            request, remind = body.request, bool(wait or tracker.has_reminder) and not self.is_down

            def follow() -> None:
                self._check_on_coach()
                tracker.surroundings = caller.surroundings
                tracker.follow(plan, request, remind=remind)
                if not plan.is_side_call:
                    self.copy, self._size = copy, body.size
                    tracker.expect_reply(plan, copy.read)

            self._unfollowed = follow
            if not remind:
                asyncio.get_running_loop().call_later(_FOLLOW_AFTER, self.catch_up)
                return tracker, plan
            self.catch_up()
            if await tracker.add_reminder(plan, wait):
                metrics.proxy_changes.add(1, "reminder")
                await self.store_places()
            return tracker, plan

    def catch_up(self) -> None:
        """Reports the latest request's steps, if that was put off."""
        follow, self._unfollowed = self._unfollowed, None
        if follow:
            follow()

    async def store_places(self) -> None:
        """Call before the model reads a changed history: its reply may go to another replica."""
        if self._session:
            await self._session._channel.send_now()

    async def finish(self, caller: Caller) -> None:
        async with self._lock:
            await self._current(caller, None)
            assert self._session
            verdict = self._session.verdict
            if (self.tracker and self.tracker.has_begun) or not verdict or verdict.ingested != -1:
                await self._session.finish(caller.score, wait=0)

    async def close(self) -> None:
        """Reports the agent's last words, unless another replica has carried on from them."""
        self.catch_up()
        if self._session and self.tracker:
            if self.tracker.is_superseded:
                self._session._handle.leaving = None
            await self._session._close()
        if self.copy:
            self.copy.discard()
        self._session = self.tracker = self.copy = None

    async def _current(self, caller: Caller, parent: Session | None) -> ReplicaTracker:
        self.catch_up()
        if self.tracker and self.tracker.was_restored and not self.tracker.is_superseded:
            return self.tracker
        return await self._take_over(caller, parent)

    async def _take_over(self, caller: Caller, parent: Session | None) -> ReplicaTracker:
        # A client that leaves now must not leave the conversation between two handles.
        if earlier := self._session:
            self._session, earlier._handle.leaving = None, None
            self.tracker.was_restored = False
            await earlier._close()
        coach = self._coach(self._address)
        self._session = await coach._open_session(self._address.session_id, None)
        if parent:
            parent._handle.prepare_child(self._session._handle)
        self.tracker = ReplicaTracker(
            self._session, "proxy", self.tracker, names_subagents=caller.is_known_client
        )
        return self.tracker

    def _check_on_coach(self) -> None:
        """With no wait, nothing else would tell us that the workers are gone."""
        if self._session and not self._session._handle.answered:
            self._session._channel.ask_soon()


class Conversations:
    def __init__(self, coach: Callable[[Address], Coach]) -> None:
        self._coach = coach
        # The one used longest ago comes first.
        self._open: OrderedDict[Address, Conversation] = OrderedDict()

    @asynccontextmanager
    async def using(self, address: Address) -> AsyncIterator[Conversation]:
        """The conversation is not dropped within the block."""
        conversation = self._open.get(address) or Conversation(address, self._coach)
        self._open[address] = conversation
        self._open.move_to_end(address)
        conversation.used_at = time.monotonic()
        conversation.users += 1
        try:
            yield conversation
        finally:
            conversation.users -= 1

    def parent_of(self, caller: Caller) -> Session | None:
        name = caller.surroundings.parent
        parent = self._open.get(caller.address.beside(name)) if name else None
        if parent is None:
            return None
        parent.catch_up()
        return parent._session

    async def drop_old(self) -> None:
        await anyio.sleep(0.25)
        excess = sum(conversation.weight for conversation in self._open.values()) - MOST_BYTES
        oldest_kept, dropped = time.monotonic() - _IDLE_SECONDS, []
        for address, conversation in self._open.items():
            if excess <= 0 and conversation.used_at > oldest_kept:
                break
            if not conversation.users:
                excess -= conversation.weight
                dropped.append(address)
        await self._close(dropped)

    async def aclose(self) -> None:
        await self._close(list(self._open))

    async def _close(self, addresses: list[Address]) -> None:
        async with anyio.create_task_group() as tasks:
            for address in addresses:
                tasks.start_soon(self._open.pop(address).close)
