"""Signatures that bind a thinking block to the system prompt, tools and messages before it.

As in the API, `cache_control` is left out of the comparison, and thinking blocks may be dropped
from the start of a history but not from its middle.
"""

import hashlib
import json
from collections.abc import Iterator

from tests.rig.prompt_cache import as_blocks
from tests.rig.scripts import Json


def sign(body: Json, thinking: str) -> str:
    prefix, previous = _Prefix(body), ""
    for _, block in prefix.thinking_blocks():
        previous = block["signature"]
    return f"{prefix.digest(thinking)}.{previous.partition('.')[0]}"


def bad_signatures(body: Json) -> Iterator[str]:
    prefix, previous = _Prefix(body), ""
    for path, block in prefix.thinking_blocks():
        digest, _, follows = block.get("signature", "").partition(".")
        if digest != prefix.digest(block.get("thinking", "")) or previous not in ("", follows):
            yield (
                f"{path}: Invalid `signature` in `thinking` block."
                " The block is bound to a different conversation."
            )
        previous = digest


class _Prefix:
    def __init__(self, body: Json) -> None:
        self._messages = body["messages"]
        self._hash = hashlib.sha1()
        tools = sorted(body.get("tools", []), key=lambda tool: tool["name"])
        for block in (*tools, *as_blocks(body.get("system") or [])):
            self._add(block)

    def thinking_blocks(self) -> Iterator[tuple[str, Json]]:
        """Takes in the messages, pausing at each thinking block."""
        for i, message in enumerate(self._messages):
            for j, block in enumerate(as_blocks(message.get("content", []))):
                if block["type"] == "thinking":
                    yield f"messages.{i}.content.{j}", block
                else:
                    self._add(block, message["role"], message.get("clear_at"))

    def digest(self, thinking: str) -> str:
        return hashlib.sha1(self._hash.digest() + thinking.encode()).hexdigest()

    def _add(self, block: Json, *place: object) -> None:
        self._hash.update(json.dumps([place, _normalized(block)], sort_keys=True).encode())


def _normalized(block: Json) -> Json:
    """Without what does not change the model's view: markers, defaults, the short form of text."""
    kept = {key: value for key, value in block.items() if value and key != "cache_control"}
    if "content" in kept:
        kept["content"] = [_normalized(inner) for inner in as_blocks(kept["content"])]
    return kept
