"""Tells any one worker which shards have new work, so that reviews spread over all workers and not
only those that read. A lost message costs a short wait, as workers also poll."""

from collections.abc import Callable, Iterable

from nats.aio.msg import Msg

from memcoach.client.connection import Connection

_SUBJECT = "memcoach.v1.wakes"


async def send(bus: Connection, shards: Iterable[int]) -> None:
    await bus.publish(_SUBJECT, bytes(shards))


async def listen(bus: Connection, wake: Callable[[int], None]) -> None:
    async def receive(msg: Msg) -> None:
        for shard in msg.data:
            wake(shard)

    await bus.listen(_SUBJECT, receive, queue="workers")


async def stop_listening(bus: Connection) -> None:
    await bus.stop_listening(_SUBJECT)
