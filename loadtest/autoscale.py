"""`python -m loadtest.autoscale`: the chart's scaling rule, on real workers, through a burst.

Helm renders the rule, and a real Prometheus answers its query. `Autoscaler` stands in for KEDA and
the Kubernetes controller, with every period of theirs divided by `SPEED`.
"""

import json
import math
import shutil
import signal
import time
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import anyio
import typer
import uvloop
from typer import Option

from loadtest import chart, rig, workload
from loadtest.driver import Fleet
from memcoach.server.store.operator import show_session
from memcoach.server.store.sessions import Store
from tests.rig.environment import isolate
from tests.rig.helm import render
from tests.rig.prometheus import Prometheus
from tests.rig.servers import Deployment, Worker

SPEED = 12
# The Kubernetes controller's defaults.
SYNC_SECONDS, TOLERANCE = 15, 0.1

# Few slots and a slow model, so that the model is the limit and this machine's cores are not.
_VALUES = {
    "trial": {"enabled": True},
    "settings": {"model_slots": 8},
    "worker": {"autoscaling": {"mode": "keda", "maxModelCalls": 64, "prometheusUrl": "http://p"}},
}
_SESSIONS, _MODEL_SECONDS = 100, 2.0
# Steps a second, and for how long.
_PHASES = ((6, 10), (60, 70), (6, 52))
_SLOTS_IN_USE = 'memcoach_model_slots{state="used"}'
_PANELS: chart.Panels = {
    "Steps a second": ("steps",),
    "Sessions": ("backlog", "model slots", "slots in use"),
    "Workers": ("wanted", "ready"),
    "Step to verdict, p99 (s)": ("p99",),
}


@dataclass(frozen=True)
class Rule:
    query: str
    threshold: float
    fewest: int
    most: int
    behavior: dict[str, Any]

    @classmethod
    def of(cls, scaled_object: Mapping[str, Any]) -> "Rule":
        spec = scaled_object["spec"]
        (trigger,) = spec["triggers"]
        return cls(
            trigger["metadata"]["query"],
            float(trigger["metadata"]["threshold"]),
            spec["minReplicaCount"],
            spec["maxReplicaCount"],
            spec["advanced"]["horizontalPodAutoscalerConfig"]["behavior"],
        )


class Autoscaler:
    """The HorizontalPodAutoscaler's algorithm for an AverageValue target, in the rule's seconds."""

    def __init__(self, rule: Rule) -> None:
        self._rule, self.replicas = rule, rule.fewest
        self._proposals: list[tuple[float, int]] = []
        self._changes: list[tuple[float, int]] = []

    def decide(self, now: float, backlog: float) -> int:
        rule, current = self._rule, self.replicas
        near = abs(backlog / (rule.threshold * current) - 1) <= TOLERANCE
        self._proposals.append((now, current if near else math.ceil(backlog / rule.threshold)))
        up, down = rule.behavior["scaleUp"], rule.behavior["scaleDown"]
        wanted = min(max(current, min(self._recent(now, up))), max(self._recent(now, down)))
        if wanted > current:
            wanted = min(wanted, current + self._allowance(now, up, 1), rule.most)
        elif wanted < current:
            wanted = max(wanted, current - self._allowance(now, down, -1), rule.fewest)
        self._changes.append((now, wanted - current))
        self.replicas = wanted
        return wanted

    def _recent(self, now: float, side: Mapping[str, Any]) -> list[int]:
        return [n for at, n in self._proposals if at >= now - side["stabilizationWindowSeconds"]]

    def _allowance(self, now: float, side: Mapping[str, Any], sign: int) -> int:
        """How many replicas may yet be added (1) or removed (-1) in the policies' periods."""
        left = []
        for policy in side["policies"]:
            moved = sum(n for at, n in self._changes if at > now - policy["periodSeconds"])
            step = policy["value"]
            if policy["type"] == "Percent":
                step = math.ceil((self.replicas - moved) * step / 100)
            left.append(max(step - sign * moved, 0))
        return int({"Max": max(left), "Min": min(left), "Disabled": 0}[side["selectPolicy"]])


class Pods:
    """Starts and stops workers as a Deployment does: without waiting, and the newest first."""

    def __init__(self, deployment: Deployment, prometheus: Prometheus) -> None:
        self._deployment, self._prometheus = deployment, prometheus
        self.running = list(deployment.workers)
        self.stopped: list[Worker] = []

    def scale(self, count: int) -> None:
        lab, variables = self._deployment.lab, self._deployment.variables
        while len(self.running) < count:
            self.running.append(lab.launch(Worker(lab.folder, variables)))
        while len(self.running) > count:
            self.stopped.append(self.running.pop())
            self.stopped[-1].send(signal.SIGTERM)
        self._prometheus.scrape({"memcoach-worker": [worker.port for worker in self.running]})

    @property
    def ready(self) -> int:
        return sum('"ready"' in worker.log.read_text() for worker in self.running)


async def _committed(deployment: Deployment, fleet: Fleet) -> int:
    """How many steps Redis holds as answered. It does not rely on what any client saw."""
    store = Store(deployment.settings)
    details = [await show_session(store, agent.session._handle.address) for agent in fleet.agents]
    await store.aclose()
    return sum(detail.state.answered for detail in details if detail)


async def _run(rule: Rule, slots: int, deployment: Deployment, seed: int) -> dict[str, Any]:
    sync = SYNC_SECONDS / SPEED
    prometheus = deployment.lab.launch(Prometheus(deployment.lab.folder, sync)).wait()
    autoscaler, pods = Autoscaler(rule), Pods(deployment, prometheus)
    pods.scale(rule.fewest)
    source, runs = workload.load(seed)
    timeline: list[dict[str, float]] = []
    asked = 0

    async def control() -> None:
        nonlocal asked
        while True:
            await anyio.sleep(sync)
            second = time.monotonic() - began
            answer = await anyio.to_thread.run_sync(prometheus.query, rule.query)
            used = await anyio.to_thread.run_sync(prometheus.query, _SLOTS_IN_USE)
            asked += 1
            # As with KEDA, an empty answer leaves the count alone.
            for backlog in answer:
                pods.scale(autoscaler.decide(second * SPEED, backlog))
                ready = pods.ready
                point = {"second": second, "backlog": backlog, "model slots": ready * slots}
                point |= {"slots in use": sum(used), "wanted": autoscaler.replicas, "ready": ready}
                timeline.append(point)

    async with Fleet(deployment.url, runs, seed) as fleet, anyio.create_task_group() as tasks:
        await fleet.open(_SESSIONS, "fleet", at_once=slots * rule.fewest * 3 // 2)
        # Opening the sessions makes a burst, which must be gone from Prometheus's last scrape.
        await anyio.sleep(2 * sync)
        with anyio.fail_after(30):
            while not prometheus.query(rule.query):
                await anyio.sleep(sync)
        began = time.monotonic()
        tasks.start_soon(control)
        for rate, seconds in _PHASES:
            await fleet.drive(rate, seconds)
        tasks.cancel_scope.cancel()
        with anyio.CancelScope(shield=True):
            await fleet.settle(15)
            committed = await _committed(deployment, fleet)

    for point in timeline:
        recent = [s.latency for s in fleet.samples if 0 <= point["second"] - (s.due - began) < sync]
        point |= {"steps": len(recent) / sync, "p99": rig.percentile(recent, 99)}
    burst_start = _PHASES[0][1]
    burst_end = burst_start + _PHASES[1][1]
    peak = max(timeline, key=lambda p: p["backlog"])
    largest = max(timeline, key=lambda p: p["ready"])
    # The backlog counts as cleared when few sessions wait. Free slots do not show that, as they may
    # be on other workers than the waiting sessions.
    clear = [p["second"] for p in timeline if p["backlog"] - p["slots in use"] < slots]
    cleared = min((second for second in clear if second > peak["second"]), default=None)
    larger = [p["second"] for p in timeline if p["wanted"] > rule.fewest]
    return {
        "workload": source,
        "steps": fleet.sent,
        "degraded": dict(Counter(sample.degraded for sample in fleet.samples if sample.degraded)),
        "peak_backlog": peak["backlog"],
        "peak_workers": largest["ready"],
        "seconds_from_burst_to_peak_workers": largest["second"] - burst_start,
        "seconds_from_burst_to_cleared": cleared and cleared - burst_start,
        "seconds_from_calm_to_fewest": max(larger, default=burst_end) - burst_end,
        "checks": {
            "rule_always_had_data": len(timeline) == asked,
            "scaled_out": largest["ready"] > rule.fewest,
            "cleared_during_burst": cleared is not None and cleared < burst_end,
            "scaled_in": autoscaler.replicas == rule.fewest,
            "every_step_answered": fleet.unanswered == 0,
            "every_step_committed_once": committed == fleet.sent,
            "workers_drained_cleanly": all(
                w.process and w.process.wait(30) == 0 for w in pods.stopped
            ),
        },
        "timeline": timeline,
    }


def main(
    seed: int = 1,
    out: Annotated[Path, Option(help="Written with .json and .png after it.")] = Path(
        "results/autoscale"
    ),
) -> None:
    """Scale real workers by the chart's KEDA rule through a tenfold burst. Takes three minutes."""
    isolate()
    for program in ("helm", "prometheus"):
        if not shutil.which(program):
            raise SystemExit(f"{program} is not on PATH. Run infra/scripts/install-tools.sh.")
    rendered = {resource["kind"]: resource for resource in render(_VALUES)}
    rule = Rule.of(rendered["ScaledObject"])
    slots = int(tomllib.loads(rendered["ConfigMap"]["data"]["memcoach.toml"])["model_slots"])
    with rig.rig(rule.fewest, _MODEL_SECONDS, MEMCOACH_MODEL_SLOTS=str(slots)) as deployment:
        result = uvloop.run(_run(rule, slots, deployment, seed))

    report = {"rule": asdict(rule), "speed": SPEED, "machine": rig.machine(), **result}
    out.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{out}.json").write_text(json.dumps(report, indent=2))
    title = f"The chart's scaling rule through a tenfold burst, its timers at {SPEED} times speed"
    chart.draw(result["timeline"], title, Path(f"{out}.png"), _PANELS)
    for name, value in report.items():
        if name != "timeline":
            print(f"{name}: {round(value, 1) if isinstance(value, float) else value}")
    print(f"Wrote {out}.json and {out}.png.")
    if failed := [name for name, passed in result["checks"].items() if not passed]:
        raise SystemExit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    typer.run(main)
