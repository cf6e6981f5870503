"""Pulls from a consumer, handing over each message as soon as it comes.

nats-py's `fetch` waits to fill its batch, which adds its whole time-out to a lone step's latency.
"""

import asyncio
import json
import time
from typing import NamedTuple

from nats.aio.msg import Msg

from memcoach.client.connection import Connection
from memcoach.server.bus.stream import STREAM, Stored, stored_message

_BATCH, _BATCH_BYTES = 256, 8 * 1024 * 1024
_EXPIRES = 1.0
# Under load, a short wait lets more steps share each round trip to Redis. A lone step never waits.
_LINGER, _SMALL_BATCH = 0.015, 16
_REQUEST = json.dumps(
    {"batch": _BATCH, "max_bytes": _BATCH_BYTES, "expires": int(_EXPIRES * 1e9)}
).encode()


class Delivery(NamedTuple):
    message: Stored
    ack_subject: str
    # Its place among all that the consumer has delivered, from 1.
    ordinal: int
    # How many more the consumer had to deliver.
    left: int


class Puller:
    """At most one request is open, so a slow reader holds two batches at most."""

    def __init__(self, connection: Connection, consumer: str) -> None:
        self._connection = connection
        self._next = _next(consumer)
        self._inbox = connection.new_inbox()
        self._ready: list[Delivery] = []
        self._arrived = asyncio.Event()
        self._still_requested = 0
        self._request_expires = 0.0
        self._busy = False
        # Whether more than a batch was still waiting when the latest message was delivered.
        self.behind = False

    async def open(self) -> None:
        await self._connection.listen(self._inbox, self._receive)

    async def close(self) -> list[Delivery]:
        """Returns what had come but was not yet taken."""
        await self._connection.stop_listening(self._inbox)
        ready, self._ready = self._ready, []
        return ready

    def interrupt(self) -> None:
        self._arrived.set()

    async def pull(self) -> list[Delivery]:
        """What has come since the last call, waiting a second or two at most."""
        if not self._ready:
            self._arrived.clear()
            self.behind = self.behind and self._busy
            if self._still_requested <= 0 or time.monotonic() > self._request_expires:
                self._still_requested, self._request_expires = (
                    _BATCH,
                    time.monotonic() + _EXPIRES + 0.5,
                )
                await self._connection.publish(self._next, _REQUEST, self._inbox)
            timer = asyncio.get_running_loop().call_later(_EXPIRES + 0.6, self._arrived.set)
            await self._arrived.wait()
            timer.cancel()
        if self._busy and len(self._ready) < _SMALL_BATCH:
            await asyncio.sleep(_LINGER)
        ready, self._ready = self._ready, []
        self._busy = len(ready) > 1
        return ready

    async def _receive(self, msg: Msg) -> None:
        if msg.reply:
            delivery = _delivery(msg)
            self.behind = delivery.left > _BATCH
            self._ready.append(delivery)
            self._still_requested -= 1
        elif _is_ordinary_end(msg.headers or {}):
            self._still_requested = 0
        else:
            # No consumer, or no leader. Asking again at once would spin, so let the request lapse.
            return
        self._arrived.set()


async def first_message(connection: Connection, consumer: str) -> Stored | None:
    """Takes it from the consumer, if there is one now."""
    request = json.dumps({"batch": 1, "no_wait": True}).encode()
    # The message comes under its own subject, which only a request with its own inbox accepts.
    msg = await connection.client.request(_next(consumer), request, timeout=3, old_style=True)
    return _delivery(msg).message if msg.reply else None


def _next(consumer: str) -> str:
    return f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{consumer}"


def _delivery(msg: Msg) -> Delivery:
    # $JS.ACK.[domain.account.]stream.consumer.deliveries.seq.consumer_seq.time.pending
    tokens = msg.reply.split(".")
    seq, ordinal, nanos, left = map(int, tokens[5:9] if len(tokens) == 9 else tokens[7:11])
    stored = stored_message(msg.subject, msg.data, seq, nanos // 1000, msg.headers)
    return Delivery(stored, msg.reply, ordinal, left)


def _is_ordinary_end(headers: dict[str, str]) -> bool:
    reason = headers.get("Description", "")
    return headers.get("Status") == "408" or "MaxBytes" in reason or "Completed" in reason
