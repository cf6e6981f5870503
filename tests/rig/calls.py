"""Calls a model as a review does: through its real SDK, with slots, budgets and retries."""

from contextlib import asynccontextmanager

from memcoach.core.chat import Block, Request
from memcoach.core.policies.paper.review import DECISIONS
from memcoach.core.prompting.tools import specs
from memcoach.engine.models import open_model
from memcoach.engine.models.caller import Caller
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
    model = open_model(settings)
    try:
        asker = Caller(model, LocalLedger(), settings)
        yield lambda session="s", tenant="t", request=REQUEST: asker.call(
            Address(tenant, session), request, settings.budget(tenant)
        )
    finally:
        await model.aclose()
