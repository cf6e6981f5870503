"""Background jobs that wait out an outage."""

from collections.abc import Awaitable, Callable

import anyio
import structlog

from memcoach.client.connection import BUS_ERRORS
from memcoach.errors import StoreError
from memcoach.server.store.sessions import Store
from memcoach.server.store.statistics import backlog
from memcoach.telemetry import metrics

log = structlog.get_logger(__name__)

Job = Callable[[], Awaitable[None]]

_RETRY_SECONDS = 0.25


class Jobs:
    def __init__(self) -> None:
        self._failing: dict[str, str] = {}

    @property
    def why_not_ready(self) -> str | None:
        return next(iter(self._failing.values()), None)

    async def repeat(self, name: str, job: Job) -> None:
        while True:
            await self.until_done(name, job)

    async def until_done(self, name: str, job: Job) -> None:
        """Retries until the job succeeds. A failure is logged once, and sets `why_not_ready`."""
        while True:
            try:
                await job()
            except Exception as error:
                if name not in self._failing:
                    expected = isinstance(error, (StoreError, *BUS_ERRORS))
                    log.warning("job failing", job=name, error=repr(error), exc_info=not expected)
                self._failing[name] = f"{name}: {error!r}"
                await anyio.sleep(_RETRY_SECONDS)
            else:
                if self._failing.pop(name, None):
                    log.info("job working again", job=name)
                return


async def sample_backlog(store: Store) -> None:
    try:
        waiting = await backlog(store)
    except StoreError:
        # An autoscaler must see no figure, rather than a stale one.
        metrics.backlog.clear()
        metrics.oldest.clear()
        raise
    metrics.backlog.set(waiting.due, "due")
    metrics.backlog.set(waiting.leased, "leased")
    metrics.oldest.set(waiting.oldest_seconds)
    await anyio.sleep(1)
