"""`make load`: puts a steady load on a deployment, and writes what happened as JSON and a chart."""

import gc
import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import anyio
import typer
import uvloop
from rich.console import Console
from typer import Option

from loadtest import chart, rig, workload
from loadtest.driver import Fleet
from memcoach.trajectories.run import Run
from tests.rig.environment import isolate
from tests.rig.servers import Deployment, Process

_FLOOR_SECONDS = 15
console = Console(stderr=True)


@dataclass
class Plan:
    sessions: int
    rate: float
    seconds: float
    workers: int
    policy: str
    model_latency: float
    slots: int
    aof_rewrites: bool
    seed: int
    tenants: int


async def measure(
    plan: Plan, url: str, runs: Sequence[Run], deployment: Deployment | None
) -> dict[str, Any]:
    workers: Sequence[Process] = deployment.workers if deployment else ()
    timeline: list[dict[str, float]] = []
    async with (
        Fleet(url, runs, plan.seed, tenants=plan.tenants) as fleet,
        anyio.create_task_group() as tasks,
    ):
        with console.status("") as status:

            async def watch() -> None:
                while True:
                    await anyio.sleep(1)
                    status.update(
                        f"{len(fleet.agents):,} sessions, {fleet.sent:,} steps,"
                        f" {fleet.unanswered:,} unanswered"
                    )
                    if fleet.sent:
                        memory = rig.largest_memory(workers) / 1e6
                        point = {"unanswered": fleet.unanswered, "worker_mb": memory}
                        timeline.append({"second": time.monotonic() - began, **point})

            tasks.start_soon(watch)
            at_once = 32 if plan.policy == "rules" else plan.slots * plan.workers // 2 + 1
            await fleet.open(plan.sessions, plan.policy, at_once=at_once)
            # Pauses for the driver's own garbage collection must not count as the coach's latency.
            gc.collect()
            gc.freeze()
            gc.set_threshold(20_000)
            began, cpu = time.monotonic(), rig.cpu_seconds(workers)
            await fleet.drive(plan.rate, plan.seconds)
            loaded = len(timeline)
            await fleet.settle(30 + 4 * plan.model_latency)
            cpu = rig.cpu_seconds(workers) - cpu
            tasks.cancel_scope.cancel()

    samples = fleet.samples
    for point in timeline:
        recent = [s.latency for s in samples if 0 <= point["second"] - (s.due - began) < 1]
        point |= {f"p{rank}_ms": 1000 * rig.percentile(recent, rank) for rank in (50, 99)}
    latencies = [sample.latency for sample in samples]
    thirds = [timeline[n * loaded // 3 : (n + 1) * loaded // 3] for n in range(3)]
    result: dict[str, Any] = {
        "steps": fleet.sent,
        "never_answered": fleet.unanswered,
        "steps_a_review": len(samples) / max(fleet.reviews, 1),
        "p50_ms": 1000 * rig.percentile(latencies, 50),
        "p99_ms": 1000 * rig.percentile(latencies, 99),
        "unanswered_by_third": [
            round(sum(p["unanswered"] for p in part) / max(len(part), 1)) for part in thirds
        ],
        "degraded": dict(Counter(sample.degraded for sample in samples if sample.degraded)),
    }
    if plan.policy != "rules":
        reviewed = [sample for sample in samples if sample.decision != "skipped"]
        result["model_reviewed_p99_ms"] = 1000 * rig.percentile([s.latency for s in reviewed], 99)
        result["model_reviews_a_second"] = fleet.model_reviews / plan.seconds
    if deployment:
        result["worker_cpu_us_a_step"] = 1e6 * cpu / max(fleet.sent, 1)
        result["worker_mb"] = max((point["worker_mb"] for point in timeline), default=0)
        result["redis_kb_a_session"] = rig.redis_bytes(deployment) / 1000 / plan.sessions
    return result | {"timeline": timeline}


async def measure_floor(plan: Plan, runs: Sequence[Run]) -> float:
    """Microseconds of CPU a step, with as many processes under the same arrivals."""
    with rig.rig(workers=0) as deployment, console.status("Measuring the floor"):
        lab, variables = deployment.lab, deployment.variables
        bare = [
            rig.launch_module(lab, "loadtest.floor", variables=variables)
            for _ in range(plan.workers)
        ]
        async with Fleet(deployment.url, runs, plan.seed) as fleet:
            await fleet.open(min(plan.sessions, 1000), "rules", wait=0)
            await fleet.drive(plan.rate, 1)
            sent, cpu = fleet.sent, rig.cpu_seconds(bare)
            await fleet.drive(plan.rate, min(plan.seconds, _FLOOR_SECONDS))
            return 1e6 * (rig.cpu_seconds(bare) - cpu) / max(fleet.sent - sent, 1)


def main(
    sessions: Annotated[int, Option(min=1, max=200_000)] = 2000,
    rate: Annotated[
        float | None, Option(min=0.1, max=1e5, help="Steps a second. Default: sessions / 10.")
    ] = None,
    seconds: Annotated[float, Option(min=1, max=3600)] = 30,
    workers: Annotated[int, Option(min=1, max=64)] = 1,
    policy: str = "rules",
    model_latency: Annotated[float, Option(min=0, help="Of the loopback model, in seconds.")] = 5,
    slots: Annotated[int, Option(min=1, help="Model slots of each worker.")] = 200,
    url: Annotated[
        str | None, Option(help="Load your own deployment, as the tenant `load`.")
    ] = None,
    aof_rewrites: Annotated[
        bool, Option(help="Let Redis rewrite its log, which takes a core for seconds.")
    ] = True,
    seed: int = 1,
    tenants: Annotated[int, Option(min=1, max=1000, help="Each with a connection.")] = 1,
    tracing: Annotated[bool, Option(help="Have workers trace to a loopback collector.")] = False,
    out: Annotated[Path, Option(help="Written with .json and .png after it.")] = Path(
        "results/load"
    ),
) -> None:
    """Drive sessions with Poisson arrivals through the SDK, NATS, Redis and workers."""
    if url is None:
        isolate()
    plan = Plan(
        sessions,
        rate or sessions / 10,
        seconds,
        workers,
        policy,
        model_latency,
        slots,
        aof_rewrites,
        seed,
        tenants,
    )
    source, runs = workload.load(seed)
    with ExitStack() as stack:
        deployment = None
        if url is None:
            latency = None if policy == "rules" else model_latency
            variables = stack.enter_context(rig.collector()) if tracing else {}
            deployment = stack.enter_context(
                rig.rig(workers, latency, MEMCOACH_MODEL_SLOTS=str(slots), **variables)
            )
            url = deployment.url
            if not aof_rewrites:
                deployment.redis.client().config_set("auto-aof-rewrite-percentage", 0)
        result = uvloop.run(measure(plan, url, runs, deployment))
    if deployment:
        floor = result["floor_cpu_us_a_step"] = uvloop.run(measure_floor(plan, runs))
        result["times_the_floor"] = result["worker_cpu_us_a_step"] / max(floor, 1)

    report = {"plan": asdict(plan), "workload": source, "machine": rig.machine(), **result}
    out.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{out}.json").write_text(json.dumps(report, indent=2))
    chart.draw(
        result["timeline"],
        f"{sessions:,} sessions on {policy}, {plan.rate:g} steps a second",
        Path(f"{out}.png"),
    )
    for name, value in report.items():
        if name != "timeline":
            print(f"{name}: {round(value, 2) if isinstance(value, float) else value}")
    print(f"Wrote {out}.json and {out}.png.")


if __name__ == "__main__":
    typer.run(main)
