"""One session as this replica knows it, taken over anew whenever another replica has served it."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

import structlog

from memcoach.client.coach import Coach
from memcoach.client.session import Session
from memcoach.integrations._conversation.replicas import ReplicaTracker
from memcoach.integrations._conversation.tracker import Plan
from memcoach.server.proxy.bodies import Body
from memcoach.server.proxy.callers import Caller
from memcoach.server.proxy.replies import ReplyCopy
from memcoach.telemetry import metrics
from memcoach.wire.subjects import Address

log = structlog.get_logger(__name__)

# Long enough for a request to leave before its steps are read, and short beside a model's reply.
_FOLLOW_AFTER = 0.05


class Conversation:
    def __init__(self, address: Address, coach: Callable[[Address], Coach]) -> None:
        self._address, self._coach = address, coach
        self._session: Session | None = None
        self._tracker: ReplicaTracker | None = None
        self._opening: asyncio.Task[ReplicaTracker] | None = None
        self._lock = asyncio.Lock()
        # Reports the latest request's steps, if that was put off.
        self._unfollowed: tuple[Callable[[], None], asyncio.TimerHandle] | None = None
        self._copy: ReplyCopy | None = None
        self._request_size = self.users = 0
        self.used_at = time.monotonic()

    @property
    def size(self) -> int:
        """The bytes of the request and the reply that it remembers."""
        return self._request_size + (len(self._copy.data) if self._copy else 0)

    @property
    def is_down(self) -> bool:
        if not (self._session and self._tracker and self._tracker.was_restored):
            return True
        return self._session._channel.is_down()

    async def plan(
        self,
        caller: Caller,
        body: Body,
        copy: ReplyCopy,
        wait: float,
        parent: "Conversation | None",
    ) -> tuple[ReplicaTracker, Plan]:
        """What to add to this request. Unless a new reminder may go into it, its steps are read
        once it is on its way."""
        async with self._lock:
            tracker = await self._current(parent)
            plan = tracker.look(body.request)
            if tracker.has_missed_a_request(plan):
                tracker = await self._take_over(parent)
                plan = tracker.look(body.request)
            self._request_size = max(self._request_size, body.size)
            if caller.is_side_call or not tracker.was_restored:
                # Whoever next reaches the session reports the steps that it lacks.
                plan.is_side_call = True
                copy.discard()
                why = "side_call" if caller.is_side_call else "coach_down"
                metrics.proxy_requests.add(1, "bad_header" if caller.fault else why)
                return tracker, plan

            tracker.complete_start = caller.complete_start
            follow = partial(self._follow, tracker, plan, body, copy)
            if self.is_down or not (wait or tracker.has_reminder):
                timer = asyncio.get_running_loop().call_later(_FOLLOW_AFTER, self.catch_up)
                self._unfollowed = follow, timer
                return tracker, plan
            follow(remind=True)
            if await tracker.add_reminder(plan, wait):
                await self.note_change("reminder")
            return tracker, plan

    def catch_up(self) -> None:
        if self._unfollowed:
            (follow, timer), self._unfollowed = self._unfollowed, None
            timer.cancel()
            follow()

    async def hand_over_reply(self) -> None:
        """Call before the client has all of a reply that its next request may only name."""
        self.catch_up()
        if self._tracker and not self.is_down:
            self._tracker.hand_over_reply()
            await self._store()

    async def note_change(self, kind: str) -> None:
        """Call before the model reads a changed history: the next request may go elsewhere."""
        metrics.proxy_changes.add(1, kind)
        log.info("request changed", kind=kind, address=str(self._address))
        await self._store()

    async def _store(self) -> None:
        if self._session:
            await self._session._channel.send_now()

    async def finish(self, caller: Caller) -> None:
        async with self._lock:
            tracker = await self._current(None)
            if self._session and tracker.has_begun:
                await self._session.finish(caller.score, wait=0)

    async def close(self) -> None:
        """Reports the agent's last words, unless another replica has carried on from them."""
        if self._opening:
            await asyncio.wait([self._opening])
        self.catch_up()
        await self._leave(quietly=not self._tracker or self._tracker.is_superseded)
        self._keep(None)

    def _follow(
        self, tracker: ReplicaTracker, plan: Plan, body: Body, copy: ReplyCopy, remind: bool = False
    ) -> None:
        if self._session and not self._session._handle.answered:
            # With no wait, nothing else would tell us that the workers are gone.
            self._session._channel.ask_soon()
        tracker.follow(plan, body.request, remind=remind)
        if plan.is_side_call:
            copy.discard()
            metrics.proxy_requests.add(1, "side_call")
        else:
            self._keep(copy)
            self._request_size = body.size
            tracker.expect_reply(plan, copy.read)
            metrics.proxy_requests.add(1, "coach_down" if self.is_down else "coached")

    def _keep(self, copy: ReplyCopy | None) -> None:
        if self._copy:
            self._copy.discard()
        self._copy = copy

    async def _current(self, parent: "Conversation | None") -> ReplicaTracker:
        self.catch_up()
        if self._session and self._tracker and self._tracker.is_current:
            return self._tracker
        return await self._take_over(parent)

    async def _take_over(self, parent: "Conversation | None") -> ReplicaTracker:
        """In a task of its own, so that a client that leaves cannot stop it halfway."""
        if self._opening is None or self._opening.done():
            self._opening = asyncio.create_task(self._open(parent))
        return await asyncio.shield(self._opening)

    async def _open(self, parent: "Conversation | None") -> ReplicaTracker:
        await self._leave(quietly=True)
        session = await self._coach(self._address)._open_session(self._address.session_id, None)
        if parent and parent._session:
            parent.catch_up()
            parent._session._handle.prepare_child(session._handle)
        tracker = ReplicaTracker(session, "proxy", self._tracker)
        self._session, self._tracker = session, tracker
        return tracker

    async def _leave(self, *, quietly: bool) -> None:
        if session := self._session:
            self._session = None
            if quietly:
                session._handle.leaving = None
            await session._close()
