"""One reviewer for several tenants, against the loopback model."""

from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace

from memcoach import ConfigError
from memcoach.core.policies import BUILT_IN
from memcoach.core.state import Arrival
from memcoach.core.stored import Packed, pack
from memcoach.engine.models import callers
from memcoach.engine.models.breaker import FAILURES_IN_A_ROW
from memcoach.engine.models.ledger import LocalLedger
from memcoach.engine.reviewer import Reviewer
from memcoach.settings import Experiment, Settings, Tenant
from memcoach.wire.messages import Start, Step
from memcoach.wire.subjects import Address
from tests.rig.environment import DUMMY_KEY
from tests.rig.waiting import MODEL

OWN_KEY = {"anthropic": "env:ACME_KEY"}


async def no_history():
    return None, []


@asynccontextmanager
async def reviewing(settings):
    reviewer = Reviewer(settings, None, LocalLedger(), None)
    reviewer.use(settings, reviewer.callers.open_all(settings))

    async def review(tenant, session="s", policy=None):
        batch = [Arrival(Start(task="Go.", policy=policy), 0)]
        return (await reviewer.review(Address(tenant, session), Packed(), batch, no_history)).state

    try:
        yield review
    finally:
        await reviewer.callers.aclose()


async def test_a_tenants_key_goes_to_its_provider_alone_with_its_instructions(model, monkeypatch):
    monkeypatch.setenv("ACME_KEY", f"{DUMMY_KEY}-acme\n")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "the-shared-token")
    acme = Tenant(model="anthropic:claude-sonnet-5-5", provider_keys=OWN_KEY, instructions="Ours.")
    policies = BUILT_IN | {"local": replace(BUILT_IN["fleet"], model="openai:local")}
    async with reviewing(
        Settings(model=MODEL, tenants={"acme": acme}, policies=policies)
    ) as review:
        await review("acme")
        await review("other")
        await review("acme", policy="local")
    own, shared, local = model.requests
    assert (own.body["model"], own.headers["Authorization"]) == (
        "claude-sonnet-5-5",
        f"Bearer {DUMMY_KEY}-acme",
    )
    assert "the-shared-token" not in str(own.headers)
    assert own.body["system"][0]["text"] == shared.body["system"][0]["text"] + "\n\nOurs."
    assert (shared.body["model"], shared.headers["Authorization"]) == (
        "claude-opus-5-5",
        f"Bearer {DUMMY_KEY}",
    )
    assert (local.body["model"], local.headers["Authorization"]) == ("local", f"Bearer {DUMMY_KEY}")


async def test_a_tenants_revoked_key_pauses_nobody_else(model, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "revoked")
    settings = Settings(model=MODEL, tenants={"acme": Tenant(provider_keys=OWN_KEY)})
    async with reviewing(settings) as review:
        for number in range(FAILURES_IN_A_ROW + 1):
            assert (await review("acme", str(number))).degraded == "model_error"
        assert (await review("other")).degraded is None


@pytest.mark.parametrize(("key", "said"), [("", "env:ACME_KEY has none"), ("a\nb", "one line")])
async def test_a_key_that_cannot_be_used_names_its_tenant(model, monkeypatch, key, said):
    monkeypatch.setenv("ACME_KEY", key)
    settings = Settings(tenants={"acme": Tenant(model=MODEL, provider_keys=OWN_KEY)})
    with pytest.raises(ConfigError, match=rf"\[tenants.acme\].*{said}"):
        callers.Callers(settings, LocalLedger()).open_all(settings)


async def test_a_policy_that_the_tenant_may_not_use_reaches_no_model(model):
    settings = Settings(model=MODEL, tenants={"acme": Tenant(allowed_policies=())})
    async with reviewing(settings) as review:
        assert (await review("acme", policy="paper")).degraded == "unknown_policy"
        assert model.requests == []
        assert (await review("other", policy="paper")).degraded is None


async def test_a_live_session_keeps_a_policy_that_new_ones_may_no_longer_name(model):
    before = Settings(model=MODEL, allowed_policies=(), tenants={"acme": Tenant(policy="paper")})
    after, address = replace(before, tenants={}), Address("acme", "s")
    async with reviewing(before) as review:
        stored = pack(await review("acme"))
    reviewer = Reviewer(after, None, LocalLedger(), None)
    outcome = await reviewer.review(address, stored, [Arrival(Step(agent="On."), 1)], no_history)
    await reviewer.callers.aclose()
    assert (outcome.state.policy, outcome.state.degraded) == ("paper", None)
    assert outcome.record.usage


@pytest.mark.parametrize("named", [None, "mine"])
async def test_a_tenth_of_a_tenants_sessions_get_its_own_policy(named):
    settings = Settings(
        experiment=Experiment("rollout", {"off": 9, "rules": 1}),
        policies=BUILT_IN | {"mine": BUILT_IN["rules"]},
        tenants={"acme": Tenant(policy="mine")},
    )
    async with reviewing(settings) as review:
        states = [await review("acme", str(number), named) for number in range(300)]
    assert {(s.policy, s.enrolment.control) for s in states} == {("off", True), ("mine", False)}
    assert 18 <= sum(state.policy == "mine" for state in states) <= 42


async def test_a_reload_keeps_a_models_connections_and_closes_those_of_one_that_is_gone(
    model, monkeypatch
):
    monkeypatch.setattr(callers, "_RETIRED_SECONDS", 0)
    before = Settings(model=MODEL, tenants={"acme": Tenant(model="anthropic:claude-sonnet-5-5")})
    pool, after = callers.Callers(before, LocalLedger()), Settings(model=MODEL, tenant_budget=9)
    kept, gone = (pool.of(tenant, "fleet").model for tenant in ("other", "acme"))
    pool.use(after, pool.open_all(after))
    await pool.close_retired()
    assert pool.of("acme", "fleet").model is kept
    assert (kept._client.is_closed(), gone._client.is_closed()) == (False, True)
    await pool.aclose()
