"""The reviewer alone, with the test in the place of the store."""

import time

from memcoach.core.policies.rules.coach import RuleCoach
from memcoach.core.state import Arrival
from memcoach.core.stored import Packed, pack
from memcoach.engine.models import open_model
from memcoach.engine.models.ledger import LocalLedger
from memcoach.engine.reviewer import Reviewer
from memcoach.errors import StoreError
from memcoach.settings import Experiment, Settings
from memcoach.wire.messages import Start, Step, Tool
from memcoach.wire.subjects import Address
from tests.rig.waiting import MODEL

ADDRESS = Address("t", "s")
TRIAL = Settings(experiment=Experiment("trial", {"off": 1, "rules": 1}))


class Parent:
    """A session that awaits its first review."""

    def __init__(self, *messages):
        self.pending = [Arrival(message, number) for number, message in enumerate(messages)]

    async def adopt(self, *_):
        return True

    async def current_state(self, _):
        return Packed(), self.pending

    async def changed_at(self, _):
        return 0


async def test_a_session_whose_late_start_names_a_policy_leaves_the_experiment():
    reviewer = Reviewer(TRIAL, None, LocalLedger(), None)
    early = await reviewer.review(ADDRESS, Packed(), [Arrival(Step(agent="Hello."), 1)], None)
    start = [Arrival(Start(task="Go.", policy="rules"), 1)]
    assert (await reviewer.review(ADDRESS, pack(early.state), start, None)).state.enrolment is None


async def test_a_recovered_session_is_not_counted_in_an_experiment_that_it_may_predate():
    before = time.time_ns() // 1000 - 1
    reviewer = Reviewer(TRIAL, None, LocalLedger(), None)

    async def enrolment(**arrived):
        batch = [Arrival(Start(task="Go."), 0, **arrived)]
        return (await reviewer.review(ADDRESS, Packed(), batch, None)).state.enrolment

    assert await enrolment(time=before, recovered=True) is None
    assert await enrolment(time=before)
    assert await enrolment(time=time.time_ns() // 1000, recovered=True)


async def test_a_step_of_the_parents_that_the_rules_trip_over_does_not_stop_its_child(monkeypatch):
    monkeypatch.setattr(RuleCoach, "read_step", lambda *_, **__: 1 / 0)
    parent = Parent(Start(task="Never push to main."), Step(agent="Hello."))
    reviewer = Reviewer(Settings(), None, LocalLedger(), parent)
    outcome = await reviewer.review(ADDRESS, Packed(), [Arrival(Start(parent="p"), 0)], None)
    assert [entry.content for entry in outcome.state.bank.entries] == ["Never push to main."]


async def test_a_child_that_awaits_its_first_review_knows_its_own_tools_and_its_parents():
    parent = Parent(Start(tools=(Tool("pay", writes=True),)))
    pending = [Arrival(Start(tools=(Tool("look", writes=False),), parent="p"), 0)]
    reviewer = Reviewer(Settings(), None, LocalLedger(), parent)
    verdict = await reviewer.answer(ADDRESS, Packed(), pending)
    assert verdict.writes == {"pay": True, "look": False}


async def test_a_review_that_was_paid_for_needs_no_more_of_the_store_to_be_recorded(model):
    async def history():
        if model.requests:
            raise StoreError("Redis went down during the model's call.")
        return None, []

    settings = Settings(model=MODEL)
    served = open_model(settings)
    reviewer = Reviewer(settings, served, LocalLedger(), None)
    batch = [Arrival(Start(task="Go."), 0)]
    outcome = await reviewer.review(ADDRESS, Packed(), batch, history, keep_input=True)
    await served.aclose()
    assert outcome.review_input.batch == batch
