import json

import pytest
from msgspec.structs import replace

import memcoach
from memcoach.core.chat import Block
from memcoach.settings import Price
from tests.rig.calls import REMIND, REQUEST, calling
from tests.rig.model_server import Altered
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


async def ask_a_server_that_counts(model, tokens):
    usage = {"prompt_tokens": tokens, "completion_tokens": 9}
    model.script = lambda _: Altered(REMIND, fields={"usage": usage})
    request = replace(REQUEST, blocks=(Block("Seven short words make up this step. " * 700),))
    async with calling("openai:local", prices={"openai:local": Price(0, 0)}) as call:
        return [await call(request=request) for _ in range(2)][-1]


@pytest.mark.parametrize("tokens", [2048, 2050, 4095, 4096])
async def test_an_answer_to_a_prompt_that_was_cut_to_the_context_is_not_used(model, tokens):
    reply = await ask_a_server_that_counts(model, tokens)
    assert (reply.failure, reply.calls, reply.usage[0].input) == ("model_context", (), tokens)
    assert "OLLAMA_CONTEXT_LENGTH" in reply.detail


@pytest.mark.parametrize("tokens", [10, 3500])
async def test_another_low_count_may_only_omit_cached_tokens_and_warns_once(model, caplog, tokens):
    assert (await ask_a_server_that_counts(model, tokens)).failure is None
    (warning,) = caplog.messages
    assert f"only {tokens:,} tokens" in warning


@pytest.mark.parametrize("tokens", [5600, 6144])
async def test_a_prompt_that_was_read_whole_passes(model, caplog, tokens):
    assert ((await ask_a_server_that_counts(model, tokens)).failure, caplog.messages) == (None, [])
