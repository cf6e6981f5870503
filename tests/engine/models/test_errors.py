"""A provider's errors are told apart by their codes, whatever their wording."""

import json

import pytest

from memcoach import ConfigError
from tests.rig.calls import REMIND, calling
from tests.rig.model_server import Answer, in_order
from tests.rig.waiting import MODEL

either_route = pytest.mark.parametrize("api", ["chat", "responses"])


def error(status, **fields):
    return Answer(status=status, raw=json.dumps({"error": {"message": "No.", **fields}}))


@either_route
@pytest.mark.parametrize(
    "fields",
    [
        {"type": "insufficient_quota", "code": "insufficient_quota"},
        {"type": "insufficient_quota", "code": "one_from_the_future"},
        {"code": "credit_balance_exhausted"},
        {"code": "project_spend_limit_exceeded"},
        {"code": "organization_usage_limit_exceeded"},
    ],
)
async def test_a_spent_quota_is_not_retried(model, api, fields):
    model.script = lambda _: error(429, **fields)
    async with calling("openai:local", openai_api=api) as call:
        assert ((await call()).failure, len(model.requests)) == ("model_error", 1)


@pytest.mark.parametrize("code", ["enforced_spend_limit_reached", "contract_spend_limit_reached"])
async def test_a_spend_cap_is_not_retried_even_if_it_names_a_wait(model, code):
    capped = error(429, type="rate_limit_error", details={"error_code": code})
    capped.headers = {"retry-after": "0"}
    model.script = lambda _: capped
    async with calling() as call:
        assert ((await call()).failure, len(model.requests)) == ("model_error", 1)


@pytest.mark.parametrize("name", [MODEL, "openai:local"])
async def test_a_rate_limit_that_names_no_wait_is_retried(model, name):
    model.script = in_order(error(429, type="rate_limit_error"), REMIND)
    async with calling(name) as call:
        assert (await call()).failure is None


@either_route
@pytest.mark.parametrize(
    "fields", [{"code": "context_length_exceeded"}, {"type": "exceed_context_size_error"}]
)
async def test_an_overflow_is_known_by_its_code(model, api, fields):
    model.script = lambda _: error(400, **fields)
    async with calling("openai:local", openai_api=api) as call:
        assert (await call()).failure == "model_context"


async def test_an_overflow_with_no_code_is_known_by_its_wording(model):
    model.script = lambda _: error(400, message="prompt is too long: 9 tokens > 8 maximum")
    async with calling() as call:
        assert (await call()).failure == "model_context"


async def test_claude_has_no_effort_none(model):
    with pytest.raises(ConfigError, match="lowest is `low`"):
        async with calling(effort="none"):
            pass
