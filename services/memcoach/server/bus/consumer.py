"""A reader's consumer of the whole stream, which starts no later than its cursors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import anyio
from nats.js import api

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.server.bus.pull import first_message
from memcoach.server.bus.stream import STREAM, Place

# How far the clocks of a cluster's nodes may differ.
_CLOCK_SKEW = timedelta(seconds=10)


class Consumer(NamedTuple):
    name: str
    # How many of its messages are taken already.
    taken: int = 0


@asynccontextmanager
async def consumer_after(bus: Connection, place: Place, end: int) -> AsyncIterator[Consumer]:
    """The place's position is tried first, and checked on the replica that has the consumer."""
    by_position = api.ConsumerConfig(deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE)
    if not place.time:
        start = place.position + 1 if place.position <= end else 1
        async with temporary(bus, by_position.evolve(opt_start_seq=start)) as info:
            yield Consumer(info.name)
        return
    async with temporary(bus, by_position.evolve(opt_start_seq=place.position)) as info:
        if (first := await first_message(bus, info.name)) and place.covers(first):
            yield Consumer(info.name, taken=1)
            return
    since = datetime.fromtimestamp(place.time / 1e6, UTC) - _CLOCK_SKEW
    by_time = api.ConsumerConfig(
        deliver_policy=api.DeliverPolicy.BY_START_TIME, opt_start_time=since
    )
    async with temporary(bus, by_time) as info:
        yield Consumer(info.name)


@asynccontextmanager
async def temporary(bus: Connection, config: api.ConsumerConfig) -> AsyncIterator[api.ConsumerInfo]:
    config = config.evolve(
        ack_policy=api.AckPolicy.NONE, inactive_threshold=30, mem_storage=True, num_replicas=1
    )
    info = await bus.client.jetstream(timeout=3).add_consumer(STREAM, config)
    try:
        yield info
    finally:
        with anyio.move_on_after(1, shield=True):
            await bus.publish(f"$JS.API.CONSUMER.DELETE.{STREAM}.{info.name}", b"")


async def delivered(bus: Connection, name: str) -> int | None:
    """How many messages the consumer has delivered, if it is still there."""
    with suppress(*BUS_ERRORS):
        info = await bus.client.jetstream(timeout=3).consumer_info(STREAM, name)
        return info.delivered.consumer_seq if info.delivered else 0
    return None
