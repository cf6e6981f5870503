"""Calls a model as a review does: through its real SDK, with slots, budgets and retries."""

from contextlib import asynccontextmanager

from memcoach.core.chat import Block, Request
from memcoach.core.policies.paper.review import DECISIONS
from memcoach.core.prompting.tools import specs
from memcoach.engine.models.callers import Callers
from memcoach.engine.models.ledger import LocalLedger
from memcoach.settings import Settings
from memcoach.wire.subjects import Address
from tests.rig.waiting import MODEL

REQUEST = Request(
    "decide", "Coach.", (Block("steps " * 1000, cache=True), Block("Now.")), specs(DECISIONS)
)
REMIND = [("remind", {"text": "Hello."})]


@asynccontextmanager
async def calling(name=MODEL, **options):
    settings = Settings(model=name, **options)
    callers = Callers(settings, LocalLedger())
    try:
        callers.use(settings, callers.open_all(settings))
        yield lambda session="s", tenant="t", request=REQUEST: callers.of(tenant, "fleet").call(
            Address(tenant, session), request, settings.budget(tenant)
        )
    finally:
        await callers.aclose()
