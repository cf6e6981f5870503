"""How soon a mute reaches open SDK sessions: `python -m loadtest.figures.mute [SESSIONS]`.

Each session holds a reminder. The time runs from the request to a gateway until the last of them
has dropped it. All processes share one machine.
"""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

import httpx2

import memcoach
from tests.rig.environment import isolate
from tests.rig.servers import Deployment, Lab

_PATIENCE = 120
_FAILURE = memcoach.Call("bash", {"command": "make"}, "error: stale index", failed=True)


async def _until(condition: Callable[[], bool]) -> None:
    async with asyncio.timeout(_PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)


async def measure(nats_url: str, gateway_url: str, count: int) -> None:
    async with AsyncExitStack() as stack:
        coach = await stack.enter_async_context(memcoach.connect(nats_url))
        client = httpx2.AsyncClient(base_url=gateway_url, timeout=_PATIENCE)
        await stack.enter_async_context(client)
        sessions = []
        for number in range(count):
            opening = coach.session(f"run-{number}", "Build it.", labels={"team": "a"})
            sessions.append(session := await stack.enter_async_context(opening))
            for _ in range(2):
                await session.step(calls=[_FAILURE])
        await _until(lambda: all(s.verdict and s.verdict.reminder for s in sessions))

        async def switch(
            route: str, selection: dict[str, object], covered: list[memcoach.Session]
        ) -> float:
            began, muted = time.perf_counter(), "shadow" if route == "mute" else None
            request = asyncio.create_task(client.post(f"/v1/{route}", json=selection))
            await _until(lambda: all(s.verdict and s.verdict.muted == muted for s in covered))
            seconds = time.perf_counter() - began
            (await request).raise_for_status()
            return seconds

        print(
            f"{count:,} open sessions, load {os.getloadavg()[0]:.1f}. Seconds to mute, to unmute:"
        )
        selections: dict[str, dict[str, object]] = {
            "one": {"sessions": ["run-0"]},
            "all": {"all": True},
            "label": {"labels": {"team": "a"}},
        }
        for name, selection in selections.items():
            covered = sessions[:1] if name == "one" else sessions
            took = [await switch(route, selection, covered) for route in ("mute", "unmute")]
            print(f"{name:<8}{took[0]:>8.2f}{took[1]:>8.2f}")


def main() -> None:
    isolate()
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        deployment = Deployment(lab)
        deployment.add_workers()
        asyncio.run(measure(deployment.url, deployment.add_gateway().url, count))


if __name__ == "__main__":
    main()
