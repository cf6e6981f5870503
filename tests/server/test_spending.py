import json
import re
import secrets

import pytest
from anyio import to_thread
from msgspec.structs import replace

from memcoach import ConfigError
from memcoach.cli.spend import spend as command
from memcoach.engine.models.ledger import Account, Charge, Reservation, today
from memcoach.server.spending import Grouping, report
from memcoach.server.store import spend
from memcoach.server.store.ledger import RedisLedger
from memcoach.server.store.sessions import Store
from memcoach.server.worker import spend_metrics
from memcoach.settings import Budget, Settings, Tenant
from memcoach.telemetry import metrics
from memcoach.wire.subjects import Address
from tests.rig.servers import Redis, keys_without_expiry


@pytest.fixture
async def store(lab):
    redis = lab.launch(Redis(lab.folder)).wait()
    tenants = {"a": Tenant(tenant_budget=10), "idle": Tenant(tenant_budget=3)}
    store = Store(Settings(redis_url=redis.url, tenants=tenants))
    yield store
    await store.aclose()
    with redis.client() as client:
        assert keys_without_expiry(client) == []


async def book(store, tenant, dollars, model="big", policy="fleet", ago=0, priced=True, **labels):
    account, micros = Account(policy, labels), round(dollars * 1e6)
    charge = Charge(
        secrets.token_hex(), tenant, today() - ago, model, account, micros, priced, False
    )
    # As when Redis's answer is lost, and the script is sent again.
    for _ in range(2):
        await spend.book(store, charge)


async def sums(store, by, tenant=None, days=30):
    found = await report(store, tenant, Grouping.parse([by]), days)
    assert found.dollars == pytest.approx(sum(row.dollars for row in found.rows))
    return {getattr(row, by.partition(":")[0]): row.dollars for row in found.rows}


async def test_every_grouping_adds_up_to_the_same(store):
    await book(store, "a", 1, team="x")
    await book(store, "a", 2, model="small", team="x\ny")
    await book(store, "a", 4, policy="paper", ago=1)
    await book(store, "b", 8000, team="x")
    assert await sums(store, "tenant") == {"a": 7, "b": 8000}
    assert await sums(store, "model") == {"big": 8005, "small": 2}
    assert await sums(store, "policy") == {"fleet": 8003, "paper": 4}
    assert list((await sums(store, "day")).values()) == [4, 8003]
    assert await sums(store, "label:team") == {"x": 8001, "x\ny": 2, None: 4}
    assert await sums(store, "tenant", tenant="a", days=1) == {"a": 3}
    largest = await report(store, None, Grouping(("model",)), 30, limit=1)
    assert (largest.dollars, largest.rows[0].model, largest.left_out) == (8007, "big", 1)


@pytest.mark.parametrize("by", ["team", "label:", "label:a,label:b", "label:a b"])
def test_a_grouping_that_cannot_be_had_is_refused(by):
    with pytest.raises(ConfigError, match="one label:KEY"):
        Grouping.parse([by])


async def test_a_budget_set_during_the_day_counts_what_was_spent_before(store):
    await book(store, "a", 9.5)
    reservation = Reservation("r", Address("a", "s"), 1_000_000, today(), 5)
    assert await RedisLedger(store).reserve(reservation, Budget(None, 10)) == "tenant_budget"


async def test_labels_past_the_limits_count_as_none(store, monkeypatch):
    monkeypatch.setattr(spend, "MOST_LABEL_KEYS", 1)
    monkeypatch.setattr(spend, "MOST_LABEL_ROWS", 2)
    for user in "1231":
        await book(store, "a", 1, user=user, team="x")
    assert await sums(store, "label:user") == {"1": 2, "2": 1, None: 1}
    assert await sums(store, "label:team") == {None: 4}


async def test_an_erased_label_leaves_every_day_and_a_late_call_does_not_bring_it_back(store):
    for ago in (0, 20):
        await book(store, "a", 1, ago=ago, user="gone")
    await book(store, "a", 4, user="kept")
    await book(store, "b", 8, user="gone")
    await spend.forget_label(store, "a", "user", "gone")
    await book(store, "a", 1, user="gone")
    assert await sums(store, "label:user", "a") == {"kept": 4, None: 3}
    assert await sums(store, "label:user", "b") == {"gone": 8}


async def test_metrics_are_bounded_and_keep_the_tenant_that_is_running_out(store, monkeypatch):
    monkeypatch.setattr(spend_metrics, "MOST_TENANTS", 2)
    monkeypatch.setattr(spend_metrics, "MOST_LABEL_SERIES", 1)
    store.settings = replace(store.settings, spend_labels=("team",))
    for tenant, dollars in {"a": 9, "b": 20, "c": 30, "d": 40}.items():
        await book(store, tenant, dollars, team="x", user="private")
    await spend_metrics.SpendMetrics(store).sample()
    spent = {labels[0]: dollars for labels, dollars in metrics.spend._values.items()}
    assert spent == {"a": 9, "d": 40, "": 50}
    assert (metrics.budget._values, metrics.budget_left._values) == ({("a",): 10}, {("a",): 1})
    assert metrics.label_spend._values == {("d", "team", "x"): 40}


async def test_the_command_knows_the_workers_budgets_without_their_settings(store, capsys):
    await book(store, "a", 2.5, team="[red]x")
    await book(store, "a", 0, priced=False)
    await spend.publish_budgets(store)
    url = store.settings.redis_url
    await to_thread.run_sync(lambda: command(["label:team"], redis_url=url))
    printed = capsys.readouterr().out
    assert re.search(r"\[red\]x +1 +\$2.50 *\n +\(none\) +1 +unknown", printed)
    assert re.search(r"a +\$10.00 +\$2.50 +\$7.50 *\n +idle +\$3.00 +\$0.00 +\$3.00", printed)
    await to_thread.run_sync(lambda: command(tenant="idle", json=True, redis_url=url))
    assert json.loads(capsys.readouterr().out)["rows"] == []
