"""Waiting on conditions, and looking into a deployment as an operator would."""

import inspect
import json
from contextlib import asynccontextmanager

import anyio
import nats

from memcoach.client.connection import Connection
from memcoach.server.bus.stream import Stream
from memcoach.server.store.erasure import erase_session
from memcoach.server.store.keys import PREFIXES, SHARDS, shard_of
from memcoach.server.store.operator import show_session
from memcoach.server.store.sessions import Store
from memcoach.wire.subjects import Address

MODEL = "anthropic:claude-opus-5-5"
LONG = 40


async def until(condition):
    """Polls until the condition is true, and returns its value."""
    with anyio.fail_after(LONG):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await anyio.sleep(0.02)


async def settled(session):
    """Waits for the verdict, and leaves its reminder waiting."""
    await until(lambda: session._handle.answered)
    return session.verdict


@asynccontextmanager
async def store_of(deployment):
    store = Store(deployment.settings)
    try:
        yield store
    finally:
        await store.aclose()


async def stored(deployment, session, tenant="default"):
    async with store_of(deployment) as store:
        return await show_session(store, Address.of(tenant, session))


async def answered(deployment, session, through, tenant="default"):
    async def reached():
        detail = await stored(deployment, session, tenant)
        return detail if detail and detail.state.answered >= through else None

    return await until(reached)


@asynccontextmanager
async def stream_of(deployment):
    bus = Connection(deployment.settings, inbox="test")
    await bus.open(required=True)
    try:
        yield Stream(bus, deployment.settings)
    finally:
        await bus.close()


async def forget(deployment, name, tenant="default"):
    async with store_of(deployment) as store, stream_of(deployment) as stream:
        assert await erase_session(store, stream, Address.of(tenant, name))


def stall_reading(deployment, session, tenant="default"):
    """Gives the session's shard to workers that stay alive and read nothing."""
    prefix = PREFIXES[shard_of(Address.of(tenant, session))]
    with deployment.redis.client() as client:
        client.zadd(f"{prefix}workers", {f"!{number}": 2**50 for number in range(SHARDS)})
        client.hset(f"{prefix}reading", "owner", "!0")


def covered(detail):
    """Every step number that the log answers, in order."""
    return [n for record in detail.reviews for n in range(record.first, record.through + 1)]


class Publisher:
    """A client in another language: raw JSON on the documented subjects."""

    def __init__(self, client, tenant, session):
        self.client = client
        self.steps = f"memcoach.v1.steps.{tenant}.{session}"
        self.replies = []

    async def send(self, message=None, **fields):
        body = json.dumps(fields).encode() if message is None else message
        return await self.client.jetstream().publish(self.steps, body)

    async def reply(self, **wanted):
        return await until(
            lambda: next((r for r in self.replies if wanted.items() <= r.items()), None)
        )


@asynccontextmanager
async def publisher(deployment, tenant="default", session="s"):
    async with await nats.connect(deployment.url) as client:
        sender = Publisher(client, tenant, session)

        async def keep(msg):
            sender.replies.append(json.loads(msg.data))

        await client.subscribe(f"memcoach.v1.replies.{tenant}.{session}", cb=keep)
        yield sender
