"""How long an agent waits for a vet when things go badly: `python -m loadtest.vets`."""

import random
import time

import anyio
import uvloop

import memcoach
from loadtest import rig
from tests.rig.environment import isolate
from tests.rig.model_server import ModelServer, hang
from tests.rig.servers import Deployment

# Model slots, the model's seconds, and the agents that vet at once.
_LOADS = ((20, 2.0, 5), (200, 2.0, 5), (200, 5.0, 12))
_VETS, _WAIT = 200, 3.0


async def _timed_vet(coach: memcoach.Coach, name: str, wait: float) -> float:
    """A new session's vet, which has to overtake that session's own first review."""
    async with coach.session(name, "Refund order 7.", policy="fleet") as session:
        await session.step(calls=[memcoach.Call("get_order", {"id": 7}, "paid")])
        began = time.perf_counter()
        await session.vet("refund", {"order": 7}, wait=wait)
        return time.perf_counter() - began


async def _keep_reviewing(coach: memcoach.Coach, name: str, seconds: float) -> None:
    await anyio.sleep(random.random() * seconds)
    async with coach.session(name, "Count.", policy="fleet") as session:
        while True:
            await session.step(agent="Next.", review=True)
            await session.reminder(wait=60)


async def under_load(slots: int, seconds: float, vetting: int) -> list[float]:
    times: list[float] = []

    async def agent(number: int) -> None:
        while len(times) < _VETS:
            await anyio.sleep(random.random() * 0.5)
            times.append(await _timed_vet(coach, f"agent-{number}-{len(times)}", 60))

    with rig.rig(1, seconds, MEMCOACH_MODEL_SLOTS=str(slots)) as deployment:
        async with memcoach.connect(deployment.url) as coach, anyio.create_task_group() as reviews:
            for number in range(2 * slots):
                reviews.start_soon(_keep_reviewing, coach, f"background-{number}", seconds)
            await anyio.sleep(2 * seconds)
            async with anyio.create_task_group() as agents:
                for number in range(vetting):
                    agents.start_soon(agent, number)
            reviews.cancel_scope.cancel()
    return times


async def under_fault(*, kill: bool) -> list[float]:
    times: list[float] = []

    async def agent(number: int) -> None:
        times.append(await _timed_vet(coach, str(number), _WAIT))

    with ModelServer(hang) as model, rig.private_lab() as lab:
        deployment = Deployment(lab, MEMCOACH_MODEL=rig.MODEL, **model.variables)
        (worker,) = deployment.add_workers()
        async with memcoach.connect(deployment.url) as coach, anyio.create_task_group() as agents:
            for number in range(50):
                agents.start_soon(agent, number)
            await anyio.sleep(_WAIT / 2)
            if kill:
                worker.kill()
    return times


async def main() -> None:
    print(rig.machine())
    for slots, seconds, vetting in _LOADS:
        times = await under_load(slots, seconds, vetting)
        p50, p99 = (rig.percentile(times, rank) / seconds for rank in (50, 99))
        print(
            f"{slots} slots, a {seconds:g} s model, {2 * slots} sessions always due,"
            f" {len(times)} vets: p50 {p50:.2f} and p99 {p99:.2f} times the model"
        )
    for kill, fault in ((False, "the model hangs"), (True, "the worker is killed")):
        longest = max(await under_fault(kill=kill))
        print(f"{fault}: the longest of 50 vets with wait={_WAIT:g} took {longest:.3f} s")


if __name__ == "__main__":
    isolate()
    random.seed(1)
    uvloop.run(main())
