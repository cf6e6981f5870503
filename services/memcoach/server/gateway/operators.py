"""What an operator can do over HTTP."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from memcoach.errors import ConfigError
from memcoach.server.bus.stream import Stream
from memcoach.server.experiments import planned_name, read_reports
from memcoach.server.gateway import bodies
from memcoach.server.gateway.agents import no_such_session
from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.listing import ListQuery, Sessions
from memcoach.server.steps import StepPage, Steps
from memcoach.server.store import finding, operator, results, statistics
from memcoach.server.store.sessions import Store
from memcoach.server.views import Detail, SessionView, view_of
from memcoach.wire.subjects import Address

_TIMELINE_STEPS = 200


class Operators:
    def __init__(self, stream: Stream, store: Store) -> None:
        self._stream, self._store = stream, store
        # Reports are computed one at a time, so that they cannot crowd out the agents' calls.
        self._comparing = asyncio.Lock()

    async def fleet(self, tenant: str) -> statistics.Fleet:
        """The tenant's sessions, backlog and last 24 hours."""
        return await statistics.fleet(self._store, tenant)

    async def sessions(self, tenant: str, query: ListQuery) -> Sessions:
        """List a page of sessions, by default the most recently active first."""
        with _as_bad_request():
            return await finding.list_sessions(self._store, tenant, query)

    async def steps(self, address: Address, after: int, limit: int) -> StepPage:
        """List a session's steps in order, whole and masked, as far back as they are kept."""
        detail = await self._detail(address)
        return await self._steps(address, detail).page(after, limit)

    async def show(self, address: Address, after: int, reviews_from: int) -> SessionView:
        """Show a session: its bank, its reviews and its latest 200 steps."""
        detail = await self._detail(address)
        steps = self._steps(address, detail)
        view = view_of(address, detail, await steps.latest(after, _TIMELINE_STEPS))
        if reviews_from:
            view.reviews = [record for record in view.reviews if record.through >= reviews_from]
        return view

    async def lift(
        self, tenant: str, experiment: str, effect: float | None, abandoned_after: int
    ) -> bodies.Lift:
        """Compare the arms of an experiment, and name the tenant's others."""
        names = await results.experiments(self._store, tenant)
        planned = planned_name(self._store.settings, tenant)
        if experiment and experiment not in (*names, planned):
            raise HttpProblem(404, f"There are no results of an experiment {experiment!r}.")
        if not names:
            return bodies.Lift(unquote(tenant), [], [], planned)
        async with self._comparing:
            reports = await read_reports(
                self._store,
                self._store.settings,
                tenant,
                experiment or names[0],
                effect=effect,
                abandoned_after=abandoned_after,
            )
        return bodies.Lift(unquote(tenant), names, reports, planned)

    def _steps(self, address: Address, detail: Detail) -> Steps:
        masker = self._store.settings.of(address.tenant_name).masker
        return Steps(self._stream, masker, address, detail)

    async def _detail(self, address: Address) -> Detail:
        if (detail := await operator.show_session(self._store, address)) is None:
            raise no_such_session(address)
        return detail


@contextmanager
def _as_bad_request() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise HttpProblem(400, str(error)) from None
