"""What Anthropic's prompt cache bills, by its documented rules."""

import hashlib
import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

CHARS_A_TOKEN = 4
READ_PRICE, WRITE_PRICE = 0.1, 1.25

_LOOKBACK, _LIFETIME = 20, 300.0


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


def as_blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def blocks_of(body: dict[str, Any]) -> list[dict[str, Any]]:
    """In the order in which the cache matches them: tools, system, messages."""
    contents = [body.get("system") or [], *(m.get("content", []) for m in body["messages"])]
    return [*body.get("tools", []), *(block for c in contents for block in as_blocks(c))]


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
