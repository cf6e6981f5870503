"""Reads all of one subject of the stream, many messages to a round trip."""

import asyncio
from collections.abc import AsyncGenerator

import anyio
from nats.js import api

from memcoach.client.connection import Connection
from memcoach.server.bus.consumer import temporary
from memcoach.server.bus.pull import Puller
from memcoach.server.bus.stream import Stored

_SILENCE_SECONDS = 5


async def read_subject(
    bus: Connection, subject: str, after: int, through: int
) -> AsyncGenerator[Stored, None]:
    """Raises one of `BUS_ERRORS` rather than leave a message out."""
    config = api.ConsumerConfig(
        filter_subject=subject,
        deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
        opt_start_seq=after + 1,
    )
    async with temporary(bus, config) as consumer:
        puller, count = Puller(bus, consumer.name), 0
        try:
            await puller.open()
            while count < (consumer.num_pending or 0):
                async with asyncio.timeout(_SILENCE_SECONDS):
                    while not (batch := await puller.pull()):
                        pass
                for delivery in batch:
                    if delivery.ordinal != (count := count + 1):
                        raise ConnectionError("A message was lost on its way.")
                    if delivery.message.seq > through:
                        return
                    yield delivery.message
        finally:
            with anyio.move_on_after(1, shield=True):
                await puller.close()
