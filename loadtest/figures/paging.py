"""What a page of the list costs among few sessions and among many, on one real deployment.

python -m loadtest.figures.paging [FEW MANY]
"""

import statistics
import sys
import time

import anyio

from loadtest.rig import machine, rig
from memcoach.server.listing import ListQuery
from memcoach.server.store.finding import list_sessions
from memcoach.server.store.sessions import Store
from tests.rig.fleet import send, shell, start
from tests.rig.servers import Deployment

_ROUNDS, _AT_ONCE, _RARE = 15, 500, 100
_QUERIES = {
    "the latest": ListQuery(),
    "by steps": ListQuery(sort="steps"),
    "trouble": ListQuery(trouble=True),
    "a rare label": ListQuery(label=("tier=gold",)),
    "a common label": ListQuery(label=("team=a",)),
    "a common label in trouble, by cost": ListQuery(label=("team=a",), trouble=True, sort="cost"),
    "a common part of an id": ListQuery(q="RUN-"),
    "a part of one id": ListQuery(q="run-000777"),
}


async def fill(deployment: Deployment, count: int) -> None:
    """The same number of sessions is rare in a tenant of any size, so that pages are as long."""
    fails = [shell("make", "error: stale index", failed=True)] * 3
    for first in range(0, count, _AT_ONCE):
        sessions = {}
        for number in range(first, min(first + _AT_ONCE, count)):
            rare = number % (count // _RARE) == 0
            labels = {"team": "ab"[number % 2], "tier": "gold" if rare else "plain"}
            sessions[f"run-{number:06}"] = [start(labels=labels), *(fails if rare else ())]
        await send(deployment, str(count), sessions)


async def cpu_ms(store: Store, tenant: str, query: ListQuery) -> float:
    """This process's and Redis's."""

    async def used() -> float:
        info = await store.client.info("cpu")
        return float(time.process_time() + info["used_cpu_sys"] + info["used_cpu_user"])

    before = await used()
    await list_sessions(store, tenant, query)
    return 1000 * (await used() - before)


async def halfway(store: Store, count: int) -> ListQuery:
    cursor = ""
    for _ in range(count // 1000):
        page = await list_sessions(store, str(count), ListQuery(limit=500, cursor=cursor))
        cursor = page.next or ""
    return ListQuery(cursor=cursor)


async def measure(deployment: Deployment, few: int, many: int) -> None:
    for count in (few, many):
        await fill(deployment, count)
    deployment.workers[0].stop()
    store = Store(deployment.settings)
    print(f"CPU milliseconds for a page of 100, on {machine()}")
    print(f"{'':36}{few:>9,}{many:>9,}    ratio")

    def report(name: str, small: float, large: float) -> None:
        print(f"{name:36}{small:9.1f}{large:9.1f}{large / small:9.2f}")

    # This loads the scripts.
    await list_sessions(store, "none", _QUERIES["by steps"])
    for name in ("trouble", "by steps"):
        first = [await cpu_ms(store, str(count), _QUERIES[name]) for count in (few, many)]
        report(f"{name}, the first time", *first)
    pairs = {name: (query, query) for name, query in _QUERIES.items()}
    pairs["halfway down"] = await halfway(store, few), await halfway(store, many)
    for name, (of_few, of_many) in pairs.items():
        rounds = [
            (await cpu_ms(store, str(few), of_few), await cpu_ms(store, str(many), of_many))
            for _ in range(_ROUNDS)
        ]
        report(name, *map(statistics.median, zip(*rounds, strict=True)))
    await store.aclose()


if __name__ == "__main__":
    few, many = map(int, sys.argv[1:] or (1_000, 100_000))
    with rig(1) as deployment:
        anyio.run(measure, deployment, few, many)
