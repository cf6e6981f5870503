"""Many sessions at once, sent as a client in another language would."""

import asyncio
import json
from collections.abc import Mapping, Sequence

import anyio
import nats
from nats.aio.msg import Msg

from memcoach.wire.subjects import STEPS, Address
from tests.rig.servers import Deployment

Message = dict[str, object]


def shell(command: str, result: str, failed: bool = False) -> Message:
    call = {"tool": "bash", "arguments": {"command": command}, "result": result, "failed": failed}
    return {"type": "step", "calls": [call]}


def start(**fields: object) -> Message:
    return {"type": "start", "task": "Build it.", **fields}


async def send(
    deployment: Deployment,
    tenant: str,
    sessions: Mapping[str, Sequence[Message]],
    writer: str = "w",
) -> None:
    """`sessions` has each id's messages. Returns once a worker has answered them all."""
    waiting = {str(Address.of(tenant, name)): len(messages) for name, messages in sessions.items()}

    done = anyio.Event()

    async def note(msg: Msg) -> None:
        address = str(Address.parse(msg.subject))
        if json.loads(msg.data).get("writers", {}).get(writer) == waiting.get(address, -1):
            del waiting[address]
        if not waiting:
            done.set()

    async with await nats.connect(deployment.url) as client:
        await client.subscribe("memcoach.v1.replies.>", cb=note)
        stream = client.jetstream(timeout=30)

        async def publish(name: str) -> None:
            for seq, message in enumerate(sessions[name], 1):
                body = json.dumps({"writer": writer, "seq": seq, **message}).encode()
                await stream.publish(Address.of(tenant, name).subject(STEPS), body)

        await asyncio.gather(*map(publish, sessions))
        with anyio.fail_after(120):
            await done.wait()
