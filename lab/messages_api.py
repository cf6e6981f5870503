"""The documented rules of Anthropic's Messages API: what it rejects, and what its cache bills."""

import hashlib
import json
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

CHARS_A_TOKEN = 4
READ_PRICE, WRITE_PRICE = 0.1, 1.25

_FIELDS = {
    "model", "max_tokens", "messages", "system", "tools", "tool_choice", "output_config",
    "thinking", "metadata", "stop_sequences", "stream", "cache_control",
}  # fmt: skip
_BREAKPOINTS, _LOOKBACK, _LIFETIME = 4, 20, 300.0


class Billed(NamedTuple):
    """A request's input, in characters."""

    fresh: int
    read: int
    written: int

    @property
    def total(self) -> int:
        return self.fresh + self.read + self.written

    @property
    def weighted(self) -> float:
        return self.fresh + READ_PRICE * self.read + WRITE_PRICE * self.written


def blocks_of(body: dict[str, Any]) -> list[dict[str, Any]]:
    """In the order in which the cache matches them: tools, system, messages."""
    contents = [body.get("system") or [], *(message["content"] for message in body["messages"])]
    lists = [[{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents]
    return [*body.get("tools", []), *(block for blocks in lists for block in blocks)]


def violation(body: dict[str, Any]) -> str | None:
    """Why the API would answer 400, if it would."""
    if unknown := body.keys() - _FIELDS:
        return f"{min(unknown)}: Extra inputs are not permitted"
    if not (body.get("model") and body.get("max_tokens", 0) > 0 and body.get("messages")):
        return "model, max_tokens and messages are required"
    if body["messages"][-1]["role"] == "assistant":
        return "This model does not support assistant message prefill"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        return "This model does not support a forced tool_choice"
    if "budget_tokens" in body.get("thinking", {}):
        return "This model does not support a thinking budget"
    tools = body.get("tools", [])
    if len({tool["name"] for tool in tools}) < len(tools):
        return "tools: Tool names must be unique"
    for tool in tools:
        schema = tool.get("input_schema", {})
        if not re.fullmatch(r"[\w-]{1,64}", tool["name"]) or schema.get("type") != "object":
            return f"tools: {tool['name']} needs a valid name and an object schema"
        if tool.get("strict") and schema.get("additionalProperties") is not False:
            return "tools: a strict tool needs additionalProperties: false"
    blocks = blocks_of(body)
    if any(block.get("type") == "text" and not block["text"].strip() for block in blocks):
        return "text content blocks must contain non-whitespace text"
    if sum("cache_control" in block for block in blocks) > _BREAKPOINTS:
        return f"A maximum of {_BREAKPOINTS} blocks with cache_control may be provided"
    return None


class PromptCache:
    """A prefix is stored only at a breakpoint, and found from one up to 20 blocks further on."""

    def __init__(
        self, minimum_tokens: int = 512, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._minimum, self._clock = minimum_tokens * CHARS_A_TOKEN, clock
        self._expires: dict[bytes, float] = {}

    def clear(self) -> None:
        self._expires.clear()

    def bill(self, body: dict[str, Any]) -> Billed:
        blocks, now = blocks_of(body), self._clock()
        running, total = hashlib.sha1(body["model"].encode()), 0
        prefixes = []
        for block in blocks:
            text = block.get("text") or json.dumps(
                {k: v for k, v in block.items() if k != "cache_control"}
            )
            running.update(b"\0" + text.encode())
            total += len(text)
            prefixes.append((running.digest(), total))
        marks = [
            index
            for index, block in enumerate(blocks)
            if "cache_control" in block and prefixes[index][1] >= self._minimum
        ]
        reachable = (
            prefixes[i] for mark in marks for i in range(max(mark - _LOOKBACK + 1, 0), mark + 1)
        )
        hits = [(size, key) for key, size in reachable if self._expires.get(key, 0) > now]
        read, hit = max(hits, default=(0, b""))
        for key in (hit, *(prefixes[mark][0] for mark in marks)):
            self._expires[key] = now + _LIFETIME
        stored = prefixes[marks[-1]][1] if marks else 0
        return Billed(total - stored, read, stored - read)
