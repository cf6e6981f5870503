"""Replays runs under one arm, several at a time, and saves each as it ends."""

from collections.abc import Callable, Sequence

import anyio
from msgspec.structs import replace

from memcoach.client.coach import Coach, open_coach
from memcoach.client.feed import Answered, feed, patience
from memcoach.core.log import Record
from memcoach.core.review import Outcome
from memcoach.core.state import Arrival
from memcoach.engine.models import open_model
from memcoach.engine.models.base import Model
from memcoach.engine.models.prices import Prices
from memcoach.research.evaluation.cases import Case, Plan
from memcoach.research.evaluation.folder import Folder
from memcoach.research.evaluation.records import asking_a_model
from memcoach.research.evaluation.replays import Listener
from memcoach.settings import Settings
from memcoach.wire.subjects import DEFAULT_TENANT, Address

# Reviews and vets in a row that reach no model, after which an arm stops.
_MOST_UNREACHED = 3


class Runner:
    """`budget` is in US dollars. `advance` is called for each verdict."""

    def __init__(
        self, plan: Plan, folder: Folder, budget: float | None, advance: Callable[[], None]
    ) -> None:
        self._plan, self._folder, self._budget, self._advance = plan, folder, budget, advance
        self._listeners: dict[str, Listener] = {}
        self._unreached = 0
        self._scope = anyio.CancelScope()
        self.spent, self.priced = 0.0, True
        # Why runs were left undone, if any were.
        self.stopped: str | None = None

    async def run(self, cases: Sequence[Case], jobs: int) -> None:
        settings, waiting = self._settings(jobs), iter(cases)
        priced = not settings.model or Prices(settings.model, settings).known

        async def work(coach: Coach) -> None:
            for case in waiting:
                await self._replay(coach, case, priced)

        async with open_coach(
            settings, DEFAULT_TENANT, remote=False, model=model_of(self._plan), observer=self._note
        ) as coach:
            with self._scope:
                async with anyio.create_task_group() as group:
                    for _ in range(jobs):
                        group.start_soon(work, coach)

    def _settings(self, jobs: int) -> Settings:
        """Applies --max-cost as the tenant's budget, which reserves each call's worst case."""
        own = self._plan.settings
        caps = [cap for cap in (own.tenant_budget, self._budget) if cap is not None]
        return replace(own, tenant_budget=min(caps, default=None), model_slots=jobs)

    async def _replay(self, coach: Coach, case: Case, priced: bool) -> None:
        arm, settings, _ = self._plan
        listener = self._listeners[case.key] = Listener(uses_model=bool(arm.model), priced=priced)

        def report(answered: Answered) -> None:
            listener.note_answer(answered)
            self._advance()

        start = replace(case.start, policy=arm.policy)
        await feed(coach, case.key, start, case.run.steps, None, patience(settings), report)
        if not self.stopped:
            self._folder.save(arm, case, listener.replay)

    def _note(self, address: Address, _: Sequence[Arrival], outcome: Outcome) -> None:
        self._listeners[address.session_id].note_outcome(outcome)
        for record in asking_a_model(outcome.record, outcome.vets):
            self._note_record(record)

    def _note_record(self, record: Record) -> None:
        self.spent += sum(usage.cost for usage in record.usage)
        self.priced &= all(usage.priced for usage in record.usage)
        # A 500 does not count as an outage: some servers answer so when their model garbles a call.
        unreached = record.degraded == "model_error" and not record.detail.startswith("HTTP 500")
        self._unreached = self._unreached + 1 if unreached else 0
        if self._unreached >= _MOST_UNREACHED:
            self._stop(f"The model does not answer: {record.detail.rstrip('. ')}.")
        # The total is checked here too, as a tenant's budget starts afresh at midnight.
        elif record.degraded == "over_budget" or self.spent > (self._budget or self.spent):
            self._stop("The next call may not fit --max-cost, or a budget in the settings.")

    def _stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._scope.cancel()


def model_of(plan: Plan) -> Model | None:
    return open_model(plan.settings, plan.url)
