"""What the usage blocks of real responses cost, through the providers' SDKs.

The prices are the providers' list prices when each was recorded. Where a recording holds the bill
that its provider or its harness worked out, that is the expected cost.
"""

import json

import pytest

from memcoach.core.chat import Block, Request
from memcoach.settings import Price
from tests.rig.calls import REMIND, REQUEST, calling
from tests.rig.model_server import Altered

# Long enough for the recorded counts to be believed.
LONG_REQUEST = Request("decide", "Coach.", (Block("x" * 100_000),), REQUEST.tools)
SONNET = Price(input=3, output=15, cache_read=0.3, cache_write=3.75)


def holders(data, pattern, field):
    """Each object in these recordings that has a value for the field."""
    found = []
    for file in sorted(data.glob(f"formats/{pattern}")):
        text = file.read_text(encoding="utf-8")
        for part in text.splitlines() if file.suffix == ".jsonl" else [text]:
            json.loads(part, object_hook=lambda each: found.append(each) or each)
    chosen = [each for each in found if each.get(field)]
    assert chosen
    return chosen


async def billed(model, name, blocks, price=None, api=None):
    answers = (Altered(REMIND, fields={"usage": block}) for block in blocks)
    model.script = lambda _: next(answers)
    prices = {name: price} if price else {}
    async with calling(name, openai_api=api, prices=prices, max_tokens=8000) as call:
        return [used for _ in blocks for used in (await call(request=LONG_REQUEST)).usage]


def costs(usage):
    return pytest.approx([used.cost for used in usage])


@pytest.mark.filterwarnings("ignore:The model .* is deprecated")
@pytest.mark.parametrize(
    ("name", "input", "output"),
    [("claude-haiku-4-5-20251001", 1, 5), ("claude-opus-4-5-20251101", 5, 25)],
)
async def test_claude_bills_fresh_written_and_read_tokens_apart(data, model, name, input, output):
    replies = holders(data, "anthropic-messages/*", "usage") + holders(
        data, "claude-code/*", "usage"
    )
    blocks = [reply["usage"] for reply in replies if reply.get("model") == name]
    assert any(block["cache_creation_input_tokens"] for block in blocks)
    prices = {
        "input_tokens": input,
        "cache_creation_input_tokens": 1.25 * input,
        "cache_read_input_tokens": 0.1 * input,
        "output_tokens": output,
    }
    wanted = [sum(block[kind] * price for kind, price in prices.items()) / 1e6 for block in blocks]
    assert wanted == costs(await billed(model, f"anthropic:{name}", blocks))


async def test_openai_costs_what_the_harness_worked_out(data, model):
    messages = holders(data, "tau2/telecom*", "raw_data")
    blocks = [message["raw_data"]["usage"] for message in messages]
    usage = await billed(model, "openai:gpt-4.1-mini-2025-04-14", blocks, api="chat")
    assert [message["cost"] for message in messages] == costs(usage)


async def test_a_router_costs_what_it_billed_with_its_thinking(data, model):
    blocks = [reply["usage"] for reply in holders(data, "mini-swe-agent/*", "usage")]
    assert any(block["completion_tokens_details"]["reasoning_tokens"] for block in blocks)
    price = Price(input=2, output=12, cache_read=0.2)
    usage = await billed(model, "openai:google/gemini-3-pro-preview", blocks, price, "chat")
    assert [block["cost"] for block in blocks] == costs(usage)


@pytest.mark.parametrize(
    ("name", "price"),
    [("claude", SONNET), ("deepseek", Price(input=0.27, output=1.1, cache_read=0.07))],
)
async def test_a_proxy_costs_what_it_worked_out(data, model, name, price):
    logs = [
        log for log in holders(data, "openai-chat/*", "cost") if name in log["response"]["model"]
    ]
    usage = await billed(
        model, "openai:proxied", [log["response"]["usage"] for log in logs], price, "chat"
    )
    assert [log["cost"] for log in logs] == costs(usage) != []


async def test_claude_behind_a_proxy_pays_for_its_cache_writes(data, model):
    blocks = [reply["usage"] for reply in holders(data, "openhands/*.json", "usage")]
    usage = await billed(model, "openai:proxied", blocks, SONNET, "chat")
    written = [block["cache_creation_input_tokens"] for block in blocks]
    assert [used.cache_write for used in usage] == written != [0] * len(blocks)
    prompts = [used.input + used.cache_read + used.cache_write for used in usage]
    assert prompts == [block["prompt_tokens"] for block in blocks]


async def test_a_server_that_counts_nothing_does_not_pass_for_free(data, model):
    blocks = [reply["usage"] for reply in holders(data, "openai-responses/*", "usage")]
    usage = await billed(model, "openai:local", blocks, Price(input=1, output=2), "responses")
    assert {bool(block["total_tokens"]) for block in blocks} == {True, False}
    for block, used in zip(blocks, usage, strict=True):
        assert used.priced == bool(block["total_tokens"])
        assert used.cost == pytest.approx(
            (block["input_tokens"] + 2 * block["output_tokens"]) / 1e6
        )
