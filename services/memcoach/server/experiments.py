"""The experiments of a deployment, as the command and the gateway read them."""

import time
from urllib.parse import unquote

from anyio import to_thread

from memcoach.research.lift.report import Report
from memcoach.research.lift.tally import Tallies
from memcoach.server.store.results import results
from memcoach.server.store.sessions import Store
from memcoach.settings import Settings


def planned_name(settings: Settings, tenant: str) -> str | None:
    """The experiment that new sessions join. `tenant` is the encoded token."""
    settings = settings.of(unquote(tenant))
    planned = settings.experiment
    return planned.name if planned else None


async def read_reports(
    store: Store,
    settings: Settings,
    tenant: str,
    name: str,
    *,
    effect: float | None,
    abandoned_after: float,
) -> list[Report]:
    """`tenant` is the encoded token."""
    settings = settings.of(unquote(tenant))
    planned = settings.experiment
    weights, control = (
        (planned.arms, planned.control) if planned and planned.name == name else (None, None)
    )
    # An expired session cannot go on, so it counts as abandoned whatever the caller's limit.
    silence = min(abandoned_after, settings.idle_expiry)
    tallies = Tallies(active_since=time.time() - silence, weights=weights, control=control)
    async for result in results(store, tenant, name):
        tallies.add(result)

    def compute() -> list[Report]:
        # Imported here, as the statistics take seconds to load and most gateways never need them.
        from memcoach.research.lift.experiment import reports

        return reports(name, tallies, effect)

    return await to_thread.run_sync(compute)
