"""When a model is left alone, with the ledger in this process and in Redis."""

import secrets

import anyio
import pytest

from memcoach.core.chat import Block, Reply, Request
from memcoach.engine.models import breaker
from memcoach.engine.models.base import ModelError
from memcoach.engine.models.caller import Caller
from memcoach.engine.models.ledger import LocalLedger
from memcoach.errors import StoreError
from memcoach.server.store.ledger import RedisLedger
from memcoach.settings import Budget, Price, Settings
from memcoach.wire.subjects import Address
from tests.rig.waiting import store_of, until

DOWN = ModelError("model_error", "HTTP 401: a key of someone's")
NO_LIMIT = Budget()


class Model:
    """Raises or returns `answer`, and hangs if that is None."""

    def __init__(self, ledger, answer, **options):
        self.name, self.answer, self.calls = secrets.token_hex(4), answer, 0
        settings = Settings(prices={self.name: Price(1, 1)}, **options)
        self._caller = Caller(self, ledger, settings)

    async def complete(self, request):
        self.calls += 1
        if self.answer is None:
            await anyio.sleep_forever()
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer

    async def ask(self, session="s", budget=NO_LIMIT, purpose="review"):
        request = Request(purpose, "Coach.", (Block("Now."),), ())
        return await self._caller.call(Address(self.name, session), request, budget)


@pytest.fixture(params=["local", "redis"])
async def ledger(request):
    if request.param == "local":
        yield LocalLedger()
    else:
        shared = request.getfixturevalue("shared")
        async with store_of(shared) as store:
            yield RedisLedger(store)


@pytest.mark.parametrize(("answer", "cause"), [(DOWN, "model_error"), (None, "model_timeout")])
async def test_three_failed_calls_in_a_row_open_it_for_all(ledger, answer, cause):
    model = Model(ledger, answer, model_deadline=0.02)
    replies = [await model.ask(str(number)) for number in range(6)]
    assert ({reply.failure for reply in replies}, model.calls) == ({cause}, 3)
    assert "someone's" not in replies[-1].detail


async def test_an_answer_starts_the_count_again(ledger):
    model = Model(ledger, DOWN)
    for model.answer in [DOWN, DOWN, Reply()] * 3:
        await model.ask()
    assert model.calls == 9


async def test_one_call_tries_again_after_each_longer_pause(ledger, monkeypatch):
    monkeypatch.setattr(breaker, "FIRST_PAUSE", 0.2)
    model = Model(ledger, DOWN)

    async def ask_many():
        async with anyio.create_task_group() as tasks:
            for number in range(10):
                tasks.start_soon(model.ask, str(number))
        return model.calls > 3

    for _ in range(3):
        await model.ask()
    await until(ask_many)
    assert model.calls == 4
    assert 0.2 < (await ledger.outage(model.name)).pause <= 0.4

    async def is_answered():
        return not (await model.ask()).failure

    model.answer = Reply()
    await until(is_answered)
    assert [await is_answered() for _ in range(3)] == [True] * 3


@pytest.mark.parametrize(
    ("answer", "budget", "calls"),
    [
        (Reply(failure="model_refused"), NO_LIMIT, 6),
        (ModelError("model_context", "HTTP 400: too long"), NO_LIMIT, 6),
        (ModelError("model_error", "HTTP 400: filtered"), NO_LIMIT, 3),
        (Reply(), Budget(tenant_budget=0), 0),
    ],
)
async def test_a_sessions_own_failures_do_not_open_it_for_others(ledger, answer, budget, calls):
    model = Model(ledger, answer)
    assert all([(await model.ask(budget=budget)).failure for _ in range(6)])
    assert model.calls == calls
    model.answer = Reply()
    assert (await model.ask("another")).failure is None


async def test_a_review_that_a_vet_interrupts_is_no_failure_of_the_model():
    ledger = LocalLedger()
    model = Model(ledger, None, model_slots=1, model_deadline=0.3)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(model.ask)
        await until(lambda: model.calls)
        model.answer = ModelError("model_context", "")
        await model.ask(purpose="vet")
    assert (model.calls, await ledger.outage(model.name)) == (2, None)


@pytest.mark.parametrize("broken", ["settle", "end_outage"])
async def test_a_paid_reply_is_kept_although_the_ledger_then_fails(broken):
    async def fail(*_):
        raise StoreError("Redis is down.")

    ledger = LocalLedger()
    setattr(ledger, broken, fail)
    assert (await Model(ledger, Reply()).ask(budget=Budget(tenant_budget=9))).failure is None
