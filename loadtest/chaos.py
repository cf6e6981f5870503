"""`make chaos`: seeded faults under load, then a check of what was sent against what was committed.

The seed fixes the faults and their order. Their timing against the load differs from run to run.
"""

import json
import logging
import random
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import anyio
import httpx2
import typer
import uvloop
from typer import Option

import memcoach
from loadtest import rig
from loadtest.agents import STEPS_A_SESSION, Agent
from loadtest.checker import Journal, check_session
from loadtest.faults import TOPOLOGIES, Target
from memcoach.errors import StoreError
from memcoach.server.store.keys import session_key
from memcoach.server.store.operator import show_session
from memcoach.server.store.sessions import Store
from memcoach.server.views import Detail
from memcoach.wire.subjects import Address
from tests.rig.environment import isolate
from tests.rig.servers import keys_without_expiry

_SETTLE_SECONDS = 180


async def _settled(store: Store, journals: list[Journal]) -> list[Detail | None]:
    """Reads the sessions once all have their every step answered, or when time is up."""
    deadline = time.monotonic() + _SETTLE_SECONDS
    details: list[Detail | None] = []
    for number, journal in enumerate(journals):
        detail = None
        while True:
            with suppress(StoreError):
                detail = await show_session(store, Address.of("default", str(number)))
            caught_up = detail and detail.state.answered >= max(len(journal.sent), detail.ingested)
            if caught_up or time.monotonic() > deadline:
                break
            await anyio.sleep(0.2)
        details.append(detail)
    return details


async def run_round(
    topology: str, steps: int, faults: int, seed: int, plant: bool
) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """Returns what was done, the faults injected, and the guarantees broken."""
    chance, injected, broken = random.Random(seed), Counter[str](), Counter[str]()
    journals = [Journal() for _ in range(max(steps // STEPS_A_SESSION, 1))]
    begun = [anyio.Event() for _ in range(faults)]
    with rig.private_lab() as lab:
        async with Target(lab, topology, chance) as target:
            await target.start()
            names = list(target.faults)
            # Every kind comes up once before any comes up again.
            plan = [name for _ in range(faults) for name in chance.sample(names, len(names))][
                :faults
            ]
            store = Store(target.deployment.settings)
            async with (
                memcoach.connect(target.deployment.url) as coach,
                httpx2.AsyncClient(base_url=target.gateway.url, timeout=30) as gateway,
            ):
                async with anyio.create_task_group() as agents:
                    for number, journal in enumerate(journals):
                        agent = Agent(number, journal, begun, random.Random(chance.random()))
                        agents.start_soon(agent.run, coach, gateway)
                    for name, event in zip(plan, begun, strict=True):
                        await anyio.sleep(chance.uniform(0.3, 1.2))
                        sent = sum(len(journal.sent) for journal in journals)
                        print(f"  at step {sent:,}: {name}", flush=True)
                        injected[name] += 1
                        event.set()
                        await target.faults[name]()
                await _settled(store, journals)
                if plant:
                    await store.client.lpop(f"{session_key(Address.of('default', '0'))}:tail")
                for journal, detail in zip(journals, await _settled(store, journals), strict=True):
                    broken += check_session(journal, detail)
            await store.aclose()
            broken += Counter(
                dropped_by_the_sdk=coach.dropped,
                key_without_expiry=sum(len(keys_without_expiry(s.client())) for s in target.stores),
                fault_unreported=target.unreported,
                traceback=sum(
                    service.log.read_text().count("Traceback")
                    for service in (*target.deployment.workers, target.gateway)
                ),
            )
            if broken and not plant:
                shutil.copytree(lab.folder, f"results/chaos-{seed}", dirs_exist_ok=True)
    done = Counter(
        steps=sum(len(j.sent) for j in journals), reminders=sum(len(j.reminders) for j in journals)
    )
    return done, injected, broken


def main(
    rounds: Annotated[
        int, Option(min=1, max=100, help="Each on new servers; topologies take turns.")
    ] = 4,
    steps: Annotated[int, Option(min=50, max=1_000_000, help="In each round.")] = 25_500,
    faults: Annotated[int, Option(min=1, max=STEPS_A_SESSION, help="In each round.")] = 21,
    seed: int = 0,
    plant: Annotated[
        bool, Option(help="Remove a committed step, to see the checker catch it.")
    ] = False,
    out: Path = Path("results/chaos.json"),
) -> None:
    """Break a deployment in every way while agents use it, and check that nothing was lost."""
    isolate()
    logging.getLogger("memcoach").setLevel(logging.ERROR)
    totals = {"done": Counter[str](), "faults": Counter[str](), "broken": Counter[str]()}
    for number in range(seed, seed + rounds):
        topology = TOPOLOGIES[number % len(TOPOLOGIES)]
        print(f"Seed {number}: {topology}", flush=True)
        results = uvloop.run(run_round(topology, steps, faults, number, plant))
        for total, result in zip(totals.values(), results, strict=True):
            total.update(result)
        print(f"  broken: {dict(results[2]) or 'nothing'}", flush=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps(totals, indent=2))
    done, broken = totals["done"], totals["broken"]
    print(
        f"{done['steps']:,} steps and {done['reminders']:,} reminders through"
        f" {totals['faults'].total()} faults:"
        f" {broken['lost']} lost, {broken['applied_twice']} applied twice, {broken.total()}"
        " broken in all."
    )
    raise typer.Exit(bool(broken))


if __name__ == "__main__":
    typer.run(main)
