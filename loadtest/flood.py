"""One tenant's flood, from a process of its own: `python -m loadtest.flood SESSIONS RATE`.

It publishes as a client in another language would, so workers have to mask its steps. The SDK could
not send this fast beside everything else on a small machine.
"""

import asyncio
import sys
import time
from itertools import count

import nats
import uvloop
from msgspec.structs import replace

from loadtest import workload
from memcoach.settings import load_settings
from memcoach.wire.codec import encode
from memcoach.wire.messages import Start
from memcoach.wire.subjects import STEPS, Address

_LONGEST_SECONDS = 60


async def main(sessions: int, rate: float) -> None:
    _, runs = workload.load(seed=1)
    client = await nats.connect(load_settings().nats_url)
    print("ready", flush=True)
    began = time.monotonic()
    for sent in count():
        if sent % 20 == 0:
            if time.monotonic() > began + _LONGEST_SECONDS:
                return
            await asyncio.sleep(began + sent / rate - time.monotonic())
        done, session = divmod(sent, sessions)
        run = runs[session % len(runs)]
        message = run.steps[(done - 1) % len(run.steps)] if done else Start(task=run.task)
        await client.publish(
            Address("flood", str(session)).subject(STEPS),
            encode(replace(message, writer="flood", seq=done + 1)),
        )


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), float(sys.argv[2])))
