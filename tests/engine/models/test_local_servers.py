import json

import pytest

import memcoach
from tests.rig.scripts import Answer


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (400, {"detail": "json parser could not parse region as JSON.\nContent: '{'"}, "invalid"),
        (500, {"error": {"message": "Failed to parse input at pos 12: <tool_call>"}}, "invalid"),
        (400, {"detail": "The prompt has 9 tokens, but the model takes at most 8"}, "context"),
    ],
)
async def test_a_local_servers_refusal_is_no_outage(model, status, body, cause):
    model.script = lambda _: Answer(status=status, raw=json.dumps(body))
    async with memcoach.connect(model="openai:local") as coach, coach.session("s", "Go.") as s:
        await s.reminder(wait=30)
        assert (s.verdict.degraded, len(model.requests)) == (f"model_{cause}", 1)
