"""The worker's main loop: claim, review, commit, reply."""

import asyncio
import time
from functools import partial

import anyio
import anyio.abc
import structlog

from memcoach.client.answers import UNVETTED_CAUSES
from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.core.log import Record
from memcoach.core.review import Outcome
from memcoach.core.state import Arrival, Numbered
from memcoach.engine.reviewer import Reviewer
from memcoach.errors import StoreError
from memcoach.server.bus.recordings import Recording, Recordings, recording_of
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.store.keys import SHARDS, arrival_time, shard_of
from memcoach.server.store.sessions import Claim, Store
from memcoach.server.worker.inbox import LeasedInbox
from memcoach.server.worker.turns import Turns
from memcoach.settings import Settings
from memcoach.telemetry import metrics, tracing
from memcoach.wire.codec import encode
from memcoach.wire.messages import Start, Verdict
from memcoach.wire.subjects import REPLIES, Address

log = structlog.get_logger(__name__)

# Work that a reader announces is claimed at once. Polling finds the rest, such as lapsed leases.
_POLL = 0.25


class Reviews:
    def __init__(
        self,
        bus: Connection,
        recordings: Recordings,
        store: Store,
        ingest: Ingest,
        reviewer: Reviewer,
        settings: Settings,
    ) -> None:
        self._recordings, self._ingest = recordings, ingest
        self._bus, self._store, self._reviewer, self._settings = bus, store, reviewer, settings
        self._running: dict[tuple[Address, str], tuple[Claim, anyio.CancelScope]] = {}
        # Shards that may hold due sessions, in the order in which to try them.
        self._due: dict[int, None] = {}
        # Shards whose due sessions are all of tenants that are busy here.
        self._passed_over: set[int] = set()
        self._turns = Turns(self._run, self._catch_up, on_free=self._try_passed_over)
        self._polled = 0.0
        self._changed = asyncio.Event()
        self._claiming = anyio.Lock(fast_acquire=True)

    @property
    def active(self) -> int:
        return len(self._running)

    def wake(self, shard: int) -> None:
        self._due[shard] = None
        self._changed.set()

    def _try_passed_over(self) -> None:
        while self._passed_over:
            self.wake(self._passed_over.pop())

    async def claim(self, tasks: anyio.abc.TaskGroup) -> None:
        """Claims the sessions that there is room for. Reviews waiting on the model take none."""
        if time.monotonic() >= self._polled + _POLL:
            self._polled = time.monotonic()
            self._due |= dict.fromkeys(range(SHARDS))
        room = self._settings.claims - (self.active - self._reviewer.consulting)
        if not self._due or room <= 0:
            self._changed.clear()
            timer = asyncio.get_running_loop().call_later(_POLL, self._changed.set)
            await self._changed.wait()
            timer.cancel()
            return
        shards = list(self._due)[:room]
        for shard in shards:
            del self._due[shard]
        async with self._claiming:
            busy = self._turns.busy
            found = await self._store.claim(shards, room // len(shards), busy)
            for claim in found.claims:
                self._running[claim.address, claim.token] = claim, anyio.CancelScope()
            self._turns.start(tasks, found.claims, found.behind)
        self._due |= dict.fromkeys(found.more)
        self._passed_over.update(found.passed_over)
        if not busy <= self._turns.busy:
            self._try_passed_over()

    async def _catch_up(self, address: Address) -> None:
        try:
            await self._ingest.catch_up(address, one_portion=True)
        except Exception as error:
            # The session is offered again after a lease.
            _log_put_off("catching up", address, error)
        self.wake(shard_of(address))

    async def _run(self, claim: Claim) -> None:
        _, scope = self._running[claim.address, claim.token]
        try:
            batch = claim.batch
            with scope, tracing.review(claim.address, batch) as span:
                tracing.note_review(span, await self._review(claim, batch))
        except Exception as error:
            # The lease lapses, and the batch is claimed again.
            _log_put_off("review", claim.address, error)
        finally:
            del self._running[claim.address, claim.token]
            if self._due:
                self._changed.set()

    async def _review(self, claim: Claim, batch: list[Arrival]) -> Record | None:
        address = claim.address

        async def history() -> tuple[Start | None, list[Numbered]]:
            # This review now waits on the model, so its room is free for another.
            self._changed.set()
            return await self._store.history(address)

        recording = bool(self._store.settings.of(address.tenant_name).record_reviews)
        inbox = LeasedInbox(
            claim, self._store, self._reviewer, partial(self._answer, keep_lease=True)
        )
        outcome = await self._reviewer.review(
            address,
            claim.state,
            batch,
            history,
            inbox,
            has_children=claim.has_children,
            keep_input=recording,
        )
        return outcome.record if await self._answer(inbox.claim, outcome) else None

    async def _answer(self, claim: Claim, outcome: Outcome, *, keep_lease: bool = False) -> bool:
        """Commits and replies. False if the claim was lost."""
        address = claim.address
        with tracing.commit():
            committed = await self._commit(claim, outcome, keep_lease)
        if committed is None:
            log.info("claim lost; review discarded", address=str(address))
            return False
        verdict, more = committed
        if outcome.record and outcome.record.lessons:
            # The commit has ended the lease, so the next renewal would cancel this halfway.
            with anyio.CancelScope(shield=True):
                exists = partial(self._store.marks, address)
                await self._reviewer.lessons.keep(address, outcome, exists)
        if outcome.answers:
            await self._bus.publish(
                address.subject(REPLIES), encode(verdict), trace=tracing.sent(address, REPLIES)
            )
            metrics.replied.add(1)
            if claim.entries:
                metrics.latency.record(max(time.time() - arrival_time(claim.entries[0]) / 1e6, 0))
        if more:
            self.wake(shard_of(address))
        _report(address, outcome)
        recording = self._store.settings.of(address.tenant_name).record_reviews
        if recording and (kept := recording_of(address, outcome)):
            await self._record(address, kept)
        return True

    async def _record(self, address: Address, recording: Recording) -> None:
        # The commit has ended the lease, so the next renewal would cancel this halfway.
        with anyio.CancelScope(shield=True):
            await self._recordings.keep(address, recording)
            # An erasure may have come between the commit and the recording.
            if not await self._store.marks(address):
                await self._recordings.purge(address)

    async def _commit(
        self, claim: Claim, outcome: Outcome, keep_lease: bool
    ) -> tuple[Verdict, bool] | None:
        """Retries through a short outage, so as not to waste a review that was paid for."""
        policy = self._reviewer.policy(claim.address, outcome.state)
        give_up = time.monotonic() + self._settings.lease
        while True:
            try:
                return await self._store.commit(claim, outcome, policy, keep_lease=keep_lease)
            except StoreError:
                if time.monotonic() > give_up:
                    raise
                await anyio.sleep(_POLL)

    async def renew_leases(self) -> None:
        """Renews slow reviews' leases. Cancels one that lost its lease, as it cannot commit."""
        earlier = set(self._running)
        await anyio.sleep(self._settings.lease / 4)
        slow = [running for key, running in self._running.items() if key in earlier]
        kept = await asyncio.gather(*(self._store.renew(claim) for claim, _ in slow))
        for (_, scope), held in zip(slow, kept, strict=True):
            # The cancellation is delayed, so that a review which has just committed can still
            # reply.
            if not held:
                scope.deadline = anyio.current_time() + _POLL

    async def stop_claiming(self) -> None:
        await self._claiming.acquire()

    async def drain(self, seconds: float) -> None:
        """Waits for the reviews under way, and hands back any that outlast the wait."""
        with anyio.move_on_after(seconds):
            while self._running:
                await anyio.sleep(0.02)
        left = list(self._running.values())
        for _, scope in left:
            scope.cancel()
        with anyio.move_on_after(1):
            await asyncio.gather(*(self._store.release(c) for c, _ in left), return_exceptions=True)


def _log_put_off(what: str, address: Address, error: Exception) -> None:
    expected = isinstance(error, (StoreError, *BUS_ERRORS))
    log.warning(f"{what} put off", address=str(address), error=repr(error), exc_info=not expected)


def _report(address: Address, outcome: Outcome) -> None:
    if (record := outcome.record) is None:
        return
    for cause in record.unvetted.values():
        metrics.unvetted.add(1, cause if cause in UNVETTED_CAUSES else "other")
    if not outcome.answers:
        return
    metrics.steps.add(len(outcome.steps))
    metrics.verdicts.add(1, record.decision, record.degraded or "none")
    metrics.missing.add(record.missing)
    log.debug(
        "reviewed",
        address=str(address),
        through=record.through,
        decision=record.decision,
        degraded=record.degraded,
        detail=record.detail,
    )
