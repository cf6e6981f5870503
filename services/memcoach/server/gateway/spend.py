"""Spend over HTTP. A finance token gets figures, and no text that a session chose."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from memcoach.errors import ConfigError
from memcoach.server import spending
from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.store.sessions import Store
from memcoach.settings import MOST_SPEND_DAYS
from memcoach.settings.tokens import Grant
from memcoach.wire.subjects import tenant_token

_BY = "Any of tenant, day, model, policy and one label:KEY, with commas between."


class SpendQuery(Struct):
    days: Annotated[
        int, Meta(ge=1, le=MOST_SPEND_DAYS, description="UTC days, ending with today.")
    ] = 30
    by: Annotated[str, Meta(max_length=200, description=_BY)] = "tenant"
    tenant: Annotated[str, Meta(description="Default: all that the token may see.")] = ""
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 1000


class Spend:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Reports are computed one at a time, so that they cannot crowd out the agents' calls.
        self._reporting = asyncio.Lock()

    async def spend(self, grant: Grant, query: SpendQuery) -> spending.SpendReport:
        """What was spent on models, and what is left of today's budgets."""
        try:
            by = spending.Grouping.parse([query.by])
            tenant = tenant_token(query.tenant) if query.tenant else grant.tenant
        except ConfigError as error:
            raise HttpProblem(400, str(error)) from None
        if grant.tenant not in ("", tenant):
            raise HttpProblem(403, "This token is for another tenant.")
        # A label's value may name a person.
        shared = self._store.settings.spend_labels
        if grant.role == "finance" and by.label not in (None, *shared):
            raise HttpProblem(403, "A finance token sees only the labels in `spend_labels`.")
        async with self._reporting:
            report = await spending.report(self._store, tenant, by, query.days, query.limit)
        if grant.role == "finance":
            report.labels = [key for key in report.labels if key in shared]
        return report
