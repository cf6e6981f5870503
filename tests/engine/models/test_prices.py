import pytest

from memcoach.settings import Tenant
from tests.rig.calls import calling
from tests.rig.model_server import Altered


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"session_budget": 0.1}, "$0.10"),
        ({"tenant_budget": 0.3, "session_budget": 5}, "$0.30"),
        ({"tenants": {"small": Tenant(session_budget=0.001)}}, "$0.0010"),
    ],
)
async def test_a_budget_that_may_admit_no_call_is_named_at_the_start(caplog, options, named):
    async with calling(**options):
        (warning,) = caplog.messages
    assert f"A budget of {named} " in warning
    assert "reserves $0.21 to $0.45" in warning
    assert "`max_tokens`" in warning


@pytest.mark.parametrize("options", [{}, {"session_budget": 2}, {"tenant_budget": 0}])
async def test_other_budgets_get_no_warning(caplog, options):
    async with calling(**options):
        assert caplog.messages == []


async def test_a_model_with_no_price_is_named_at_the_start_and_in_its_usage(model, caplog):
    async with calling("openai:local") as call:
        assert "openai:local has no known price" in caplog.text
        (usage,) = (await call()).usage
    assert (usage.cost, usage.priced, usage.input > 0) == (0, False, True)


@pytest.mark.parametrize(("budget", "priced"), [(None, False), (5, True)])
async def test_a_call_with_no_counts_costs_its_reservation_or_is_unknown(model, budget, priced):
    model.script = lambda _: Altered(fields={"usage": None})
    async with calling(session_budget=budget) as call:
        (usage,) = (await call()).usage
    assert (usage.cost > 0, usage.priced) == (priced, priced)
