"""The documented rules of Anthropic's Messages API: what it answers with a 400."""

import re
from collections.abc import Iterator
from itertools import groupby

from tests.rig.prompt_cache import as_blocks, blocks_of
from tests.rig.scripts import Json
from tests.rig.thinking import bad_signatures

CLEAR_AT_BETA = "mid-conversation-system-clear-at-2026-08-21"

_FIELDS = {
    "model", "max_tokens", "messages", "system", "tools", "tool_choice", "output_config",
    "thinking", "metadata", "stop_sequences", "stream", "cache_control", "service_tier",
}  # fmt: skip
_BETA_FIELDS = {"context_management", "thread"}
_BREAKPOINTS = 4


def violations(body: Json, betas: str) -> Iterator[str]:
    """The rules that a request breaks. Take only the first, as later checks assume it passed."""
    if unknown := body.keys() - _FIELDS - (_BETA_FIELDS if betas else set()):
        yield f"{min(unknown)}: Extra inputs are not permitted"
    if not (body.get("model") and body.get("max_tokens", 0) > 0 and body.get("messages")):
        yield "model, max_tokens and messages are required"
    if body["messages"][-1]["role"] == "assistant":
        yield "This model does not support assistant message prefill"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "This model does not support a forced tool_choice"
    if "budget_tokens" in body.get("thinking", {}):
        yield "This model does not support a thinking budget"
    yield from _tools(body.get("tools", []))
    blocks = blocks_of(body)
    if any(block.get("type") == "text" and not block["text"].strip() for block in blocks):
        yield "text content blocks must contain non-whitespace text"
    if sum("cache_control" in block for block in blocks) > _BREAKPOINTS:
        yield f"A maximum of {_BREAKPOINTS} blocks with cache_control may be provided"
    yield from _roles(body["messages"], betas)
    yield from _results(body["messages"])
    yield from bad_signatures(body)


def _tools(tools: list[Json]) -> Iterator[str]:
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tools: Tool names must be unique"
    for tool in tools:
        schema = tool.get("input_schema", {})
        if not re.fullmatch(r"[\w-]{1,64}", tool["name"]) or schema.get("type") != "object":
            yield f"tools: {tool['name']} needs a valid name and an object schema"
        if tool.get("strict") and schema.get("additionalProperties") is not False:
            yield "tools: a strict tool needs additionalProperties: false"


def _roles(messages: list[Json], betas: str) -> Iterator[str]:
    roles = [message["role"] for message in messages]
    for index, message in enumerate(messages):
        known = {"role", "content"}
        if roles[index] == "system":
            known |= {"output_config", "clear_at"} if CLEAR_AT_BETA in betas else {"output_config"}
        elif roles[index] not in ("user", "assistant"):
            yield f"messages.{index}: Unexpected role {roles[index]}"
        if unknown := message.keys() - known:
            yield f"messages.{index}.{min(unknown)}: Extra inputs are not permitted"
        if roles[index] == "system" and message.get("content"):
            before = [role for role in roles[:index] if role != "system"]
            after = [role for role in roles[index:] if role != "system"]
            if before[-1:] != ["user"] or after[:1] == ["user"]:
                yield f"messages.{index}: `system` must follow a user turn, and not precede one"


def _results(messages: list[Json]) -> Iterator[str]:
    """Messages of one role in a row count as one turn."""
    waiting: list[str] = []
    seen: set[str] = set()
    for _, turn in groupby(messages, lambda message: message["role"]):
        blocks = [block for message in turn for block in as_blocks(message.get("content", []))]
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(waiting):
            yield "Each `tool_use` must have one `tool_result`, in the very next message"
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield "`tool_result` blocks must come first in their message"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if seen.intersection(waiting):
            yield "`tool_use` ids must be unique"
        seen.update(waiting)
