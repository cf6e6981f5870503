"""The least that any worker on this design must do: fetch, run one script, ack and reply.

It batches through the worker's own puller and a pipeline, and never looks inside a step.
"""

import uvloop
from redis.asyncio import Redis

from memcoach.client.connection import Connection
from memcoach.server.bus.pull import Puller
from memcoach.server.bus.stream import STREAM, Stream
from memcoach.settings import load_settings
from memcoach.wire.codec import encode
from memcoach.wire.messages import Verdict
from memcoach.wire.subjects import REPLIES, Address

_CONSUMER = "floor"
_SCRIPT = "redis.call('SET', KEYS[1], ARGV[1], 'EX', 600)"
_REPLY = encode(Verdict(revision=1, decision="silent", first=0, through=0))


async def main() -> None:
    settings = load_settings()
    bus, store = Connection(settings, inbox="floor"), Redis.from_url(settings.redis_url)
    await bus.open(required=True)
    await Stream(bus, settings).set_up()
    await bus.client.jetstream().add_consumer(
        STREAM, durable_name=_CONSUMER, ack_wait=5, max_ack_pending=100_000, max_waiting=10_000
    )
    script, puller = await store.script_load(_SCRIPT), Puller(bus, _CONSUMER)
    await puller.open()
    print("ready", flush=True)
    while True:
        deliveries = await puller.pull()
        pipeline = store.pipeline(transaction=False)
        for message, *_ in deliveries:
            pipeline.execute_command("EVALSHA", script, 1, message.subject, message.data)
        await pipeline.execute()
        for message, ack_subject, *_ in deliveries:
            await bus.publish(ack_subject, b"")
            await bus.publish(Address.parse(message.subject).subject(REPLIES), _REPLY)


if __name__ == "__main__":
    uvloop.run(main())
