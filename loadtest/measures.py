"""Single questions about performance: `python -m loadtest.measures [NAME...]`."""

import json
import random
import statistics
import sys
import time
from collections.abc import Callable, Coroutine, Sequence
from itertools import cycle, islice
from typing import Any

import anyio
import msgspec
import nats
import uvloop
from msgspec.structs import replace

import memcoach
from loadtest import rig, workload
from loadtest.driver import Fleet
from memcoach.server.bus.stream import STREAM
from memcoach.trajectories.run import Run
from memcoach.wire.codec import encode
from memcoach.wire.messages import Start, Step
from memcoach.wire.subjects import REPLIES, STEPS, Address
from tests.rig.environment import isolate
from tests.rig.model_server import ModelServer, hang
from tests.rig.servers import Deployment, free_port

Runs = Sequence[Run]
_WAIT = 120


def _fields(step: Step) -> dict[str, Any]:
    calls = [memcoach.Call(c.tool, c.arguments, c.result, failed=c.failed) for c in step.calls]
    return {
        "agent": step.agent,
        "calls": calls,
        "observation": step.observation,
        "failed": step.failed,
    }


def _steps(runs: Runs, count: int) -> list[dict[str, Any]]:
    return [_fields(step) for step in islice(cycle(s for run in runs for s in run.steps), count)]


async def _play(
    coach: memcoach.Coach, name: str, run: Run, steps: Sequence[dict[str, Any]], policy: str
) -> None:
    async with coach.session(
        name, run.task, instructions=run.instructions, policy=policy
    ) as session:
        for step in steps:
            await session.step(**step)
            await session.reminder(wait=_WAIT)


async def overhead(runs: Runs) -> None:
    """Time that `reminder`, `check` and `step` together add to an agent's step."""
    steps = _steps(runs, 2_000)

    async def asynchronous(url: str) -> list[float]:
        times = []
        async with memcoach.connect(url) as coach, coach.session("async", runs[0].task) as session:
            for step in steps:
                await anyio.sleep(0.005)
                began = time.perf_counter()
                await session.reminder()
                for call in step["calls"]:
                    session.check(call.tool, call.arguments)
                await session.step(**step)
                times.append(time.perf_counter() - began)
        return times

    def synchronous(url: str) -> list[float]:
        times = []
        with memcoach.connect_sync(url) as coach, coach.session("sync", runs[0].task) as session:
            for step in steps:
                time.sleep(0.005)
                began = time.perf_counter()
                session.reminder()
                for call in step["calls"]:
                    session.check(call.tool, call.arguments)
                session.step(**step)
                times.append(time.perf_counter() - began)
        return times

    plain, began = msgspec.to_builtins(steps), time.perf_counter()
    for step in plain:
        json.dumps(step)
    yardstick = (time.perf_counter() - began) / len(steps)
    with rig.rig(workers=1) as deployment:
        for state, url in (("up", deployment.url), ("down", f"nats://127.0.0.1:{free_port()}")):
            for kind, times in (
                ("async", await asynchronous(url)),
                ("sync", await anyio.to_thread.run_sync(synchronous, url)),
            ):
                p50, p99 = (rig.percentile(times, rank) for rank in (50, 99))
                print(
                    f"{kind}, coach {state}: p50 {p50 * 1e6:.0f} µs ({p50 / yardstick:.0f}"
                    " times json.dumps),"
                    f" p99 {p99 * 1e6:.0f} µs"
                )


async def scaling(runs: Runs) -> None:
    """Reviews a second when slots are the limit: 10 a worker, and two 0.5 s calls a review."""

    async def throughput(workers: int) -> float:
        done = 0

        async def agent(name: str) -> None:
            nonlocal done
            async with coach.session(name, "Count.", policy="paper") as session:
                while True:
                    await session.reminder(wait=_WAIT)
                    done += bool(session.verdict and not session.verdict.degraded)
                    await session.step(agent="Next.")

        with rig.rig(workers, 0.5, MEMCOACH_MODEL_SLOTS="10") as deployment:
            async with (
                memcoach.connect(deployment.url) as coach,
                anyio.create_task_group() as tasks,
            ):
                for number in range(30 * workers):
                    tasks.start_soon(agent, str(number))
                await anyio.sleep(6)
                before = done
                await anyio.sleep(18)
                tasks.cancel_scope.cancel()
        return (done - before) / 18

    rates = {workers: await throughput(workers) for workers in (1, 2, 4)}
    for workers, rate in rates.items():
        print(
            f"{workers} workers: {rate:.1f} reviews a second, {rate / workers / rates[1]:.0%}"
            " of linear"
        )


async def long_session(runs: Runs) -> None:
    """The same 5,000 steps as ten sessions, and as one."""
    steps = _steps(runs, 5_000)

    async def cost(policy: str, length: int) -> tuple[float, float]:
        sizes, parts = [], range(0, len(steps), length)
        with rig.rig(1, None if policy == "rules" else 0) as deployment:
            cpu = rig.cpu_seconds(deployment.workers)
            async with memcoach.connect(deployment.url) as coach:
                for first in parts:
                    # Sizes rise and fall with the window, so the last fifth is sampled.
                    before, stops = (
                        rig.redis_bytes(deployment),
                        range(length * 4 // 5, length + 1, length // 50),
                    )
                    for begin, end in zip((0, *stops), stops, strict=False):
                        await _play(
                            coach, str(first), runs[0], steps[first + begin : first + end], policy
                        )
                        sizes.append(rig.redis_bytes(deployment) - before)
            return 1e6 * (rig.cpu_seconds(deployment.workers) - cpu) / len(steps), statistics.mean(
                sizes
            )

    for policy in ("rules", "fleet"):
        (short_cpu, short_bytes), (cpu, size) = await cost(policy, 500), await cost(policy, 5_000)
        print(
            f"{policy}: CPU a step {short_cpu:.0f} and {cpu:.0f} µs ({cpu / short_cpu:.2f} times);"
            f" Redis {short_bytes / 1e3:.0f} and {size / 1e3:.0f} KB ({size / short_bytes:.2f}"
            " times)"
        )


async def memory(runs: Runs) -> None:
    """Redis bytes for a `fleet` session, at a random point of its run and at its last step."""
    chance = random.Random(1)
    stops = [chance.randrange(len(run.steps)) for run in runs]
    with rig.rig(1, 0) as deployment:
        async with memcoach.connect(deployment.url) as coach:
            for label in ("at a random step", "at the last step"):
                async with anyio.create_task_group() as tasks:
                    for number, (run, stop) in enumerate(zip(runs, stops, strict=True)):
                        part = run.steps[:stop] if "random" in label else run.steps[stop:]
                        tasks.start_soon(
                            _play, coach, str(number), run, list(map(_fields, part)), "fleet"
                        )
                print(f"{label}: {rig.redis_bytes(deployment) / len(runs) / 1e3:.0f} KB a session")


async def takeover(runs: Runs) -> None:
    """From SIGKILL of a worker in mid-review until all of its sessions have their verdicts."""
    with ModelServer(hang) as model, rig.private_lab() as lab:
        deployment = Deployment(lab, MEMCOACH_MODEL=rig.MODEL, **model.variables)
        (doomed,) = deployment.add_workers()
        async with Fleet(deployment.url, runs) as fleet:
            await fleet.open(100, "fleet", wait=0)
            deployment.add_workers()
            model.script = lambda _: None
            # Just after a renewal, which is the worst moment.
            with deployment.redis.client() as client:
                key = str(client.keys("*:leases")[0])
                leases = client.zrange(key, 0, 0, withscores=True)
                while client.zrange(key, 0, 0, withscores=True) == leases:
                    await anyio.sleep(0.01)
            doomed.kill()
            began = time.monotonic()
            for agent in fleet.agents:
                await agent.session.reminder(wait=_WAIT)
            print(
                f"{time.monotonic() - began:.1f} s, with a lease of {deployment.settings.lease:g} s"
            )


async def overload(runs: Runs) -> None:
    """A quiet tenant beside one that floods a single worker with 2,000 steps a second."""
    for sessions in (0, 1, 200, 5_000):
        with rig.rig(workers=1) as deployment:
            async with Fleet(deployment.url, runs, tenant="quiet") as quiet:
                await quiet.open(50, "rules")
                if sessions:
                    lab, variables = deployment.lab, deployment.variables
                    rig.launch_module(lab, "loadtest.flood", sessions, 2_000, variables=variables)
                await quiet.drive(20, 30)
                await quiet.settle(_WAIT)
            async with await nats.connect(deployment.url) as client:
                held = (await client.jetstream().stream_info(STREAM)).state.messages
            sent = held - len(quiet.agents) - sessions
            behind = sent - (deployment.workers[0].figure("memcoach_steps_total") or 0)
            p50, p99 = (rig.percentile([s.latency for s in quiet.samples], r) for r in (50, 99))
            print(
                f"a flood from {sessions} sessions: quiet p50 {p50 * 1e3:.0f} ms, p99"
                f" {p99 * 1e3:.0f} ms; the flood is {behind:,.0f} of {sent:,} steps behind;"
                f" worker {rig.largest_memory(deployment.workers) / 1e6:.0f} MB,"
                f" Redis {rig.redis_bytes(deployment) / 1e6:.0f} MB"
            )


async def gaps(runs: Runs) -> None:
    """CPU of the worker and NATS for a step that follows a gap, in sessions of two lengths."""
    steps, count = cycle(step for run in runs for step in run.steps), 200

    async def cost(deployment: Deployment, length: int) -> float:
        address, processes = Address("load", str(length)), [*deployment.workers, deployment.nats]
        async with await nats.connect(deployment.url) as client:
            replies = await client.subscribe(address.subject(REPLIES))

            async def send(message: Start | Step, seq: int) -> None:
                data = encode(replace(message, writer="w", seq=seq))
                await client.publish(address.subject(STEPS), data)
                await replies.next_msg(_WAIT)

            await send(Start(task=runs[0].task), 1)
            for seq in range(2, length + 2):
                await send(next(steps), seq)
            cpu = rig.cpu_seconds(processes)
            for number in range(1, count + 1):
                await send(next(steps), length + 1 + 2 * number)
            return 1e3 * (rig.cpu_seconds(processes) - cpu) / count

    with rig.rig(workers=1, MEMCOACH_GAP_WAIT="0.0001") as deployment:
        short, long = await cost(deployment, 500), await cost(deployment, 5_000)
    print(f"{short:.1f} ms after 500 steps, {long:.1f} ms after 5,000 ({long / short:.2f} times)")


MEASURES: dict[str, Callable[[Runs], Coroutine[None, None, None]]] = {
    measure.__name__: measure
    for measure in (overhead, scaling, long_session, memory, takeover, overload, gaps)
}

if __name__ == "__main__":
    isolate()
    if unknown := set(sys.argv[1:]) - set(MEASURES):
        sys.exit(f"There is no measure {min(unknown)}. Choose from: {', '.join(MEASURES)}.")
    source, loaded = workload.load(seed=1)
    print(f"{rig.machine()}; {source}")
    for name in sys.argv[1:] or MEASURES:
        print(f"\n{name}: {MEASURES[name].__doc__}", flush=True)
        uvloop.run(MEASURES[name](loaded))
