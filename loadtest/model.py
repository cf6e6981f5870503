"""The loopback model as a process of its own: `python -m loadtest.model PORT SECONDS`."""

import asyncio
import signal
import sys

from tests.rig.model_server import Asked, Calls, ModelServer
from tests.rig.stand_in import realistic_edits


async def _answer(asked: Asked) -> Calls:
    await asyncio.sleep(float(sys.argv[2]))
    return realistic_edits(asked) if "arm_cue" in asked.tools else asked.silence


if __name__ == "__main__":
    with ModelServer(_answer, port=int(sys.argv[1]), keep=False):
        print("ready", flush=True)
        signal.pause()
