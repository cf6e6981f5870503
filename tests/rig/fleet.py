"""Many sessions at once, sent as a client in another language would."""

import asyncio
import json

import nats

from memcoach.wire.subjects import STEPS, Address
from tests.rig.waiting import until


def shell(command, result, failed=False):
    call = {"tool": "bash", "arguments": {"command": command}, "result": result, "failed": failed}
    return {"type": "step", "calls": [call]}


def start(**fields):
    return {"type": "start", "task": "Build it.", **fields}


async def send(deployment, tenant, sessions, writer="w"):
    """`sessions` has each id's messages. Returns once a worker has answered them all."""
    waiting = {str(Address.of(tenant, name)): len(messages) for name, messages in sessions.items()}

    async def note(msg):
        address = str(Address.parse(msg.subject))
        if json.loads(msg.data).get("writers", {}).get(writer) == waiting.get(address, -1):
            del waiting[address]

    async with await nats.connect(deployment.url) as client:
        await client.subscribe("memcoach.v1.replies.>", cb=note)
        stream = client.jetstream(timeout=30)

        async def publish(name):
            for seq, message in enumerate(sessions[name], 1):
                body = json.dumps({"writer": writer, "seq": seq, **message}).encode()
                await stream.publish(Address.of(tenant, name).subject(STEPS), body)

        await asyncio.gather(*map(publish, sessions))
        await until(lambda: not waiting)
