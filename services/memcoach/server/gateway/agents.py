"""What an agent can do over HTTP.

A message goes to the stream, and its session is then read up to there, ahead of the workers. So the
next request finds it in the store, whichever replica that request reaches.

A reminder, a warning or an objection is given once. So a request uses one up last, once it has seen
that its client is still there, and nothing after that point may fail the request.
"""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import cast

import anyio
from msgspec.structs import replace

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.client.handle import Handle
from memcoach.client.outgoing import key_name
from memcoach.client.relay import Relay
from memcoach.client.values import CallWarning
from memcoach.client.vets import Proposal
from memcoach.engine.reviewer import Reviewer
from memcoach.errors import ConnectError, StoreError
from memcoach.server.bus.stream import Stream
from memcoach.server.gateway import bodies
from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.gateway.unknown_fields import refuse_if_nothing_else
from memcoach.server.ingest.ingest import Ingest
from memcoach.server.store.erasure import seconds_barred
from memcoach.server.store.sessions import Store
from memcoach.telemetry import tracing
from memcoach.wire.codec import encode
from memcoach.wire.messages import Call, End, Receipt, Sent, Start, Step, Verdict, Vetted
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import MASKED_BY, STEPS, Address

_FIRST_POLL, _LAST_POLL = 0.005, 0.2
# However short a vet's wait is, the store gets this long to answer for the local checks.
_LEAST_STORE_SECONDS = 1.0

ClientLeft = Callable[[], Awaitable[bool]]


def no_such_session(address: Address) -> HttpProblem:
    return HttpProblem(
        404,
        f"There is no session {address.session_id!r}: it was never started,"
        " or it expired or was erased.",
    )


class Agents:
    def __init__(
        self,
        bus: Connection,
        stream: Stream,
        store: Store,
        ingest: Ingest,
        reviewer: Reviewer,
    ) -> None:
        self._bus, self._stream, self._store, self._ingest = bus, stream, store, ingest
        self._reviewer, self.relay = reviewer, Relay(bus)

    async def start(self, address: Address, body: bodies.StartBody, wait: float) -> bodies.Progress:
        """Start a session. Starting one that exists only fills in what it lacks."""
        with suppress(StoreError):
            await self._ingest.catch_up(address)
            if seconds := await seconds_barred(self._store, address):
                raise HttpProblem(
                    410, f"The session was erased, and its id is barred for {seconds} s."
                )
        start = Start(
            task=body.task,
            instructions=body.instructions,
            tools=body.tools,
            policy=body.policy,
            parent=address.beside(body.parent).session_id if body.parent else None,
            scope=body.scope,
            labels=body.labels,
        )
        await self._send(address, start)
        return await self._progress(address, wait)

    async def step(
        self,
        address: Address,
        body: bodies.StepBody,
        unknown: Sequence[str],
        wait: float,
        key: str | None,
    ) -> bodies.Progress:
        """Report a step. One with the Idempotency-Key of an earlier step is ignored."""
        # If Redis is down the check is skipped, as the stream can still take the step.
        with suppress(StoreError):
            await self._require(address)
        refuse_if_nothing_else(body, unknown)
        step = Step(
            agent=body.agent or "",
            calls=tuple(
                Call(c.tool, c.arguments, cast(str, c.result), c.failed, c.id, c.held)
                for c in body.calls
            ),
            observation=body.observation or "",
            user=body.user or "",
            failed=body.failed,
            compacted=body.compacted,
            review=body.review,
            key=key_name(key) if key else None,
        )
        await self._send(address, step)
        return await self._progress(address, wait)

    async def reminder(
        self, address: Address, wait: float, client_left: ClientLeft
    ) -> bodies.Taken:
        """Take the waiting reminder. It is handed over once."""
        await self._require(address)
        await self._answered(address, wait)
        reminder = (await self._verdict(address)).reminder
        if not reminder:
            return bodies.Taken(None)
        await self._require_delivery(client_left)
        is_first = await self._store.raise_mark(address, "taken", reminder.step)
        # The mark alone keeps a second request from the reminder, and that one sends the receipt
        # again if this one is lost.
        with suppress(*BUS_ERRORS):
            await self._send(address, Receipt(shown=(reminder.id,)))
        return bodies.Taken(reminder if is_first else None)

    async def check(
        self, address: Address, body: bodies.CheckBody, client_left: ClientLeft
    ) -> bodies.Checked:
        """Look at a call before it runs. The same call is warned of once."""
        async with self._handle(address, client_left) as handle:
            warning = handle.check(body.tool, body.arguments)
        return bodies.Checked(
            bodies.WarningBody(warning.text, warning.evidence) if warning else None
        )

    async def vet(
        self, address: Address, body: bodies.CheckBody, wait: float, client_left: ClientLeft
    ) -> bodies.CallVetted:
        """As check, and then have the model read the call if it is consequential."""
        vetted = await self.vet_reply(
            address, bodies.ReplyBody(calls=(body,)), (), wait, client_left
        )
        warnings = (bodies.WarningBody(found.text, found.evidence) for found in vetted.warnings)
        return bodies.CallVetted(next(warnings, None), vetted.skipped)

    async def vet_reply(
        self,
        address: Address,
        body: bodies.ReplyBody,
        unknown: Sequence[str],
        wait: float,
        client_left: ClientLeft,
    ) -> bodies.ReplyVetted:
        """Vet a whole reply in one model call: its calls, or its claim that the task is done."""
        deadline = anyio.current_time() + wait
        try:
            async with self._handle(
                address, client_left, max(wait, _LEAST_STORE_SECONDS)
            ) as handle:
                refuse_if_nothing_else(body, unknown)
                calls = (Call(call.tool, call.arguments) for call in body.calls)
                proposal = handle.propose(body.text, calls)
                warnings, skipped = await self._vet(handle, proposal, deadline)
        except (StoreError, TimeoutError):
            return bodies.ReplyVetted([], "unavailable")
        return bodies.ReplyVetted(
            [bodies.ReplyWarning(found.text, found.evidence, found.call) for found in warnings],
            skipped,
        )

    async def mark(self, address: Address, body: bodies.MarkBody) -> None:
        """Say whether a reminder was useful or wrong."""
        await self._require(address)
        await self._send(address, Receipt(marks={body.reminder: body.mark}))

    async def finish(
        self, address: Address, body: bodies.FinishBody, wait: float
    ) -> bodies.Finished:
        """End a session, and get its recap."""
        await self._require(address)
        await self._send(address, End(score=body.score))
        answered = await self._answered(address, wait)
        return bodies.Finished((await self._verdict(address)).recap if answered else None)

    async def _vet(
        self, handle: Handle, proposal: Proposal, deadline: float
    ) -> tuple[list[CallWarning], str | None]:
        """The warnings, and the cause if the model gave no word."""
        if not proposal.vet:
            return proposal.warnings, None
        verdict = cast(Verdict, handle.verdict)
        vet = replace(proposal.vet, writer="", seq=0, after=max(verdict.ingested or 0, 0))
        if verdict.muted == "shadow":
            await self.relay.send(handle.address, vet)
            return proposal.warnings, "shadow"
        left = deadline - anyio.current_time()
        answer = await self.relay.send_and_wait(handle.address, vet, Vetted, left)
        if answer.objections or proposal.warnings:
            # An operator may have muted the session meanwhile.
            with suppress(StoreError), anyio.move_on_after(_LEAST_STORE_SECONDS):
                if (await self._verdict(handle.address)).muted:
                    return [], "shadow"
        return handle.settle(proposal, answer), answer.skipped

    @asynccontextmanager
    async def _handle(
        self, address: Address, client_left: ClientLeft, store_seconds: float | None = None
    ) -> AsyncIterator[Handle]:
        """A handle as an SDK would have it now. Its receipts are sent when the block ends."""
        with anyio.fail_after(store_seconds):
            await self._require(address)
            verdict = await self._verdict(address)
            (proposed_at,), _, _ = await self._store.read(address, "", "proposed")
        sent: list[Sent] = []
        handle = Handle(address, self._masker(address), lambda message, _: sent.append(message))
        handle.receive(verdict)
        # A write that passed a check counts as a change until the next step is reported.
        handle.checker.write_proposed = proposed_at == b"%d" % (verdict.ingested or 0)
        yield handle
        handle.close()
        if sent:
            await self._report(address, _as_one(cast(list[Receipt], sent)), client_left)
        # The mark follows the receipt, or it would silence the warning of a retried request.
        if handle.checker.write_proposed:
            with suppress(StoreError):
                await self._store.raise_mark(address, "proposed", verdict.ingested or 0)

    async def _report(self, address: Address, receipt: Receipt, client_left: ClientLeft) -> None:
        if receipt.shown:
            await self._require_delivery(client_left)
            # A receipt that timed out may yet be stored, so its warnings must be given. One that
            # was refused fails the request, or the same call would be held again and again.
            with suppress(TimeoutError):
                await self._send(address, receipt)
        elif self._bus.up:
            with suppress(*BUS_ERRORS):
                await self._send(address, receipt)

    async def _require_delivery(self, client_left: ClientLeft) -> None:
        if await client_left():
            raise HttpProblem(408, "The client has gone, so nothing was handed over.")
        if not self._bus.up:
            raise ConnectError("NATS is unreachable, so nothing was handed over.")

    async def _require(self, address: Address) -> None:
        if await self._store.marks(address) is None:
            # Redis may have lost what the stream still holds.
            await self._ingest.catch_up(address)
            if await self._store.marks(address) is None:
                raise no_such_session(address)

    async def _send(self, address: Address, message: Sent) -> None:
        masker = self._masker(address)
        message = scrub(replace(message, key=message.key or secrets.token_hex(12)), masker)[0]
        headers = {MASKED_BY: masker.name, **tracing.headers(tracing.sent(address))}
        await self._stream.append(address.subject(STEPS), encode(message), headers)
        with suppress(StoreError, *BUS_ERRORS):
            await self._ingest.catch_up(address)

    async def _progress(self, address: Address, wait: float) -> bodies.Progress:
        try:
            answered = await self._answered(address, wait)
            verdict = await self._verdict(address)
        except StoreError:
            return bodies.Progress()
        decision, degraded = (verdict.decision, verdict.degraded) if answered else (None, None)
        return bodies.Progress(
            answered,
            max(verdict.ingested or 0, 0),
            decision,
            degraded,
            bool(verdict.reminder),
            verdict.muted,
        )

    async def _answered(self, address: Address, wait: float) -> bool:
        """Whether all that the session has sent by now is answered within the wait."""
        deadline, pause = anyio.current_time() + wait, _FIRST_POLL
        marks = target = await self._store.marks(address)
        while marks and target and marks.answered < target.ingested:
            if (left := deadline - anyio.current_time()) <= 0:
                return False
            await anyio.sleep(min(pause, left))
            marks, pause = await self._store.marks(address), min(pause * 1.5, _LAST_POLL)
        return marks is not None

    def _masker(self, address: Address) -> Masker:
        return self._store.settings.of(address.tenant_name).masker

    async def _verdict(self, address: Address) -> Verdict:
        current = await self._store.current_state(address, "")
        return await self._reviewer.answer(address, current.state, current.pending)


def _as_one(receipts: Sequence[Receipt]) -> Receipt:
    """So that a request uses up all of its warnings, or none."""
    shown = dict.fromkeys(id for receipt in receipts for id in receipt.shown)
    return Receipt(
        shown=tuple(shown),
        vetting=any(receipt.vetting for receipt in receipts),
        user_turn=any(receipt.user_turn for receipt in receipts),
        unvetted={id: cause for receipt in receipts for id, cause in receipt.unvetted.items()},
    )
