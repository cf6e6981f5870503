"""The link to a coach over NATS."""

import asyncio
import logging
import random
from functools import partial

import anyio
import nats.errors
from msgspec.structs import replace
from nats.aio.msg import Msg
from nats.js.errors import APIError

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.client.link import FLUSH_SECONDS
from memcoach.client.outbox import Outbox, Queued
from memcoach.errors import ConnectError
from memcoach.settings import Settings
from memcoach.telemetry import tracing
from memcoach.wire.codec import decode_answer, encode
from memcoach.wire.lookups import Lookup
from memcoach.wire.messages import Answer, Listener, Problem, Query, Sent, Start, Verdict, Vet
from memcoach.wire.subjects import MASKED_BY, QUERIES, REPLIES, STEPS, Address

log = logging.getLogger(__name__)

_NO_WORKER = Problem("unavailable", "No worker is listening.")
_ACK_SECONDS = 2.0
_TOO_LARGE, _ID_IN_USE = 10054, 10158


async def ask(bus: Connection, address: Address, message: Query | Vet | Lookup) -> None:
    trace = tracing.sent(address, QUERIES) if isinstance(message, Vet) else ""
    # Naming a reply subject makes the server say at once if no worker is there.
    await bus.publish(address.subject(QUERIES), encode(message), address.subject(REPLIES), trace)


def read_answer(msg: Msg) -> Answer:
    return decode_answer(msg.data) if msg.data else _NO_WORKER


class Remote:
    local = False

    def __init__(self, settings: Settings, tenant: str) -> None:
        self._settings, self._tenant = settings, tenant
        # A forked child's first connection, while it is being made.
        self._opening: asyncio.Task[None] | None = None
        self._bus = Connection(settings, inbox=f"tenant.{tenant}")
        self._bus.on_connect = self._on_connect
        self._outbox = Outbox()
        self._questions: set[asyncio.Task[None]] = set()
        self._senders: dict[Address, asyncio.Task[None]] = {}
        # Each listener, with the ids that earlier handles had shown but not yet sent as it came.
        self._listeners: dict[Address, dict[Listener, tuple[str, ...]]] = {}
        # Whether the last attempt to publish failed, as when the stream is full or missing.
        self._refused = False

    @property
    def up(self) -> bool:
        return self._opening is not None or (self._bus.up and not self._refused)

    @property
    def dropped(self) -> int:
        return self._outbox.dropped

    async def open(self, *, required: bool) -> None:
        await self._bus.open(required=required)

    def for_child(self) -> "Remote":
        child = Remote(self._settings, self._tenant)
        child._opening = asyncio.create_task(child._open_in_background())
        return child

    def check_policy(self, name: str | None) -> None:
        """Only the workers know their policies; a verdict says if this one is unknown."""

    async def attach(self, address: Address, listener: Listener) -> None:
        listeners = self._listeners.setdefault(address, {})
        listeners[listener] = self._outbox.shown(address)
        if len(listeners) == 1:
            await self._bus.listen(address.subject(REPLIES), self._receive)

    async def detach(self, address: Address, listener: Listener) -> None:
        del self._listeners[address][listener]
        if not self._listeners[address]:
            del self._listeners[address]
            await self._bus.stop_listening(address.subject(REPLIES))

    def send(self, address: Address, message: Sent, size: int) -> None:
        self._outbox.add(address, message, tracing.sent(address), size)
        if address not in self._senders:
            self._senders[address] = asyncio.create_task(self._send_all(address))

    def ask(self, address: Address, question: Vet | Lookup) -> None:
        self._questions.add(task := asyncio.create_task(self._send_question(address, question)))
        task.add_done_callback(self._questions.discard)

    async def query(self, address: Address, query: Query) -> None:
        await ask(self._bus, address, query)

    async def flush(self, address: Address) -> None:
        if self._opening:
            await asyncio.wait([self._opening])
            if not self.up:
                return
        if sender := self._senders.get(address):
            await asyncio.wait([sender])

    async def aclose(self) -> None:
        with anyio.move_on_after(FLUSH_SECONDS, shield=True):
            while self._senders or self._questions:
                await asyncio.wait([*self._senders.values(), *self._questions])
        for task in filter(None, (*self._senders.values(), *self._questions, self._opening)):
            task.cancel()
        self._outbox.abandon()
        await self._bus.close()

    async def _open_in_background(self) -> None:
        try:
            await self.open(required=False)
        except ConnectError as error:
            log.warning("%s", error)
        finally:
            self._opening = None

    async def _send_question(self, address: Address, question: Vet | Lookup) -> None:
        with anyio.move_on_after(FLUSH_SECONDS):
            await self.flush(address)
        await ask(self._bus, address, question)

    async def _send_all(self, address: Address) -> None:
        """One message at a time, so that the stream holds a session's messages in order."""
        delay = 0.05
        try:
            while queued := self._outbox.first(address):
                await self._bus.wait_until_up()
                await self._after_parent(address, queued.message)
                if await self._publish(address, queued):
                    delay = 0.05
                else:
                    await anyio.sleep(delay * (1 + random.random()))
                    delay = min(delay * 2, 0.5)
                # nats-py can swallow a cancellation.
                if (task := asyncio.current_task()) and task.cancelling():
                    return
        finally:
            del self._senders[address]

    async def _after_parent(self, address: Address, message: Sent) -> None:
        """A child inherits only what the stream had of its parent by the time of its start."""
        if isinstance(message, Start) and message.parent:
            with anyio.move_on_after(FLUSH_SECONDS):
                await self.flush(address.beside(message.parent))

    async def _publish(self, address: Address, queued: Queued) -> bool:
        message, trace, _ = queued
        stream, subject = self._bus.client.jetstream(), address.subject(STEPS)
        publish = partial(stream.publish, subject, encode(message), _ACK_SECONDS)
        headers = {MASKED_BY: self._settings.masker.name, **tracing.headers(trace)}
        try:
            try:
                await publish(headers={"Nats-Msg-Id": f"{message.writer}.{message.seq}", **headers})
            except APIError as error:
                if error.err_code != _ID_IN_USE:
                    raise
                # A cluster keeps the id of a message that it refused. Workers drop duplicates too.
                await publish(headers=headers)
        # uvloop raises RuntimeError for a socket that has just closed.
        except (*BUS_ERRORS, ValueError, RuntimeError) as error:
            too_large = isinstance(error, APIError) and error.err_code == _TOO_LARGE
            if too_large or isinstance(error, nats.errors.MaxPayloadError):
                self._outbox.give_up(address, queued, "the server takes no message that large")
                return True
            if not self._refused:
                log.warning("Steps are waiting, as the stream did not take one: %r", error)
            self._refused = True
            return False
        self._refused = False
        self._outbox.acknowledge(address, queued)
        return True

    async def _receive(self, msg: Msg) -> None:
        answer = read_answer(msg)
        address = Address.parse(msg.subject)
        tracing.verdict_received(address, tracing.from_headers(msg.headers))
        for listener, unsent in list(self._listeners.get(address, {}).items()):
            # A verdict cannot know of receipts that were still in the outbox, so add them.
            if unsent and isinstance(answer, Verdict):
                listener(replace(answer, shown=answer.shown + unsent))
            else:
                listener(answer)

    async def _on_connect(self) -> None:
        for listeners in self._listeners.values():
            for listener in listeners:
                listener(None)
