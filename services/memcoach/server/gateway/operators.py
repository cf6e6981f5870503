"""What an operator can do over HTTP."""

import asyncio
from urllib.parse import unquote

from memcoach.core.state import Numbered
from memcoach.server.bus.stream import Stream
from memcoach.server.experiments import read_reports
from memcoach.server.gateway import bodies
from memcoach.server.gateway.agents import no_such_session
from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.store import audit, operator, results, statistics
from memcoach.server.store.sessions import Store
from memcoach.server.views import Detail, SessionView, view_of
from memcoach.settings import Settings
from memcoach.wire.codec import decode_sent
from memcoach.wire.messages import Step
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import STEPS, Address

_TIMELINE_STEPS, _AT_ONCE = 200, 20


class Operators:
    def __init__(self, stream: Stream, store: Store, masker: Masker, settings: Settings) -> None:
        self._stream, self._store, self._masker, self._settings = stream, store, masker, settings
        # Reports are computed one at a time, so that they cannot crowd out the agents' calls.
        self._comparing = asyncio.Lock()

    async def fleet(self, tenant: str) -> statistics.Fleet:
        """The tenant's sessions, backlog and last 24 hours."""
        return await statistics.fleet(self._store, tenant)

    async def sessions(self, tenant: str, q: str, limit: int) -> bodies.Sessions:
        """List sessions, the most recently active first."""
        return bodies.Sessions(await operator.list_sessions(self._store, tenant, limit, q))

    async def show(self, address: Address, after: int, reviews_from: int) -> SessionView:
        """Show a session: its bank, its reviews and its latest 200 steps."""
        if (detail := await operator.show_session(self._store, address)) is None:
            raise no_such_session(address)
        view = view_of(address, detail, await self._timeline(address, detail, after))
        if reviews_from:
            view.reviews = [record for record in view.reviews if record.through >= reviews_from]
        return view

    async def erase(self, address: Address, author: str) -> None:
        """Erase a session from Redis and from the stream, even in mid-review."""
        if not await operator.erase_session(self._store, self._stream, address):
            raise no_such_session(address)
        await audit.record(
            self._store, address.tenant, author, "forget", session=address.session_id
        )

    async def lift(
        self, tenant: str, experiment: str, effect: float | None, abandoned_after: int
    ) -> bodies.Lift:
        """Compare the arms of an experiment, and name the tenant's others."""
        names = await results.experiments(self._store, tenant)
        if experiment and experiment not in names:
            raise HttpProblem(404, f"There are no results of an experiment {experiment!r}.")
        if not names:
            return bodies.Lift(unquote(tenant), [], [])
        async with self._comparing:
            reports = await read_reports(
                self._store,
                self._settings,
                tenant,
                experiment or names[0],
                effect=effect,
                abandoned_after=abandoned_after,
            )
        return bodies.Lift(unquote(tenant), names, reports)

    async def _timeline(self, address: Address, detail: Detail, after: int) -> list[Numbered]:
        """Whole steps from the stream, or failing that the clipped ones that Redis has."""
        positions = {
            number: position
            for record in detail.reviews
            for number, position in enumerate(
                record.positions, record.through + 1 - len(record.positions)
            )
        }
        steps = {item.number: item.step for item in detail.tail}
        wanted = sorted(n for n in positions.keys() | steps.keys() if n > after)[-_TIMELINE_STEPS:]
        for first in range(0, len(wanted), _AT_ONCE):
            part = wanted[first : first + _AT_ONCE]
            found = await asyncio.gather(*(self._read(address, positions.get(n)) for n in part))
            steps |= {number: step for number, step in zip(part, found, strict=True) if step}
        return [Numbered(number, steps[number]) for number in wanted if number in steps]

    async def _read(self, address: Address, position: int | None) -> Step | None:
        stored = await self._stream.at(position) if position else None
        # If the stream was deleted and made again, the position may be another session's.
        if stored is None or stored.subject != address.subject(STEPS):
            return None
        message = decode_sent(stored.data)
        return scrub(message, self._masker)[0] if isinstance(message, Step) else None
