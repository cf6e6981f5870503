import pytest

from memcoach.settings import Tenant
from tests.rig.calls import calling


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"session_budget": 0.1}, "$0.10"),
        ({"tenant_budget": 0.3, "session_budget": 5}, "$0.30"),
        ({"tenants": {"small": Tenant(session_budget=0.001)}}, "$0.001"),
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
