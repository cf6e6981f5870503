"""What OpenAI's current models answer with a 400, and what their cache bills.

A name before `gpt-5.6`, or any other, stands for an older model or a compatible server.
"""

import json
import re
from collections.abc import Iterator

from tests.rig.prompt_cache import Billed
from tests.rig.scripts import Json

_EFFORTS = (None, "none", "minimal", "low", "medium", "high", "xhigh", "max")
_CHAT_ONLY = {"messages", "max_tokens", "max_completion_tokens", "reasoning_effort"}
_MARK = "prompt_cache_breakpoint"
_MARKS_WRITTEN, _MARKS_READ = 4, 80


def is_current(model: str) -> bool:
    return bool(re.match(r"gpt-(5\.[6-9]|[6-9])", model))


def chat_violations(body: Json) -> Iterator[str]:
    if body.get("reasoning_effort") not in _EFFORTS:
        yield "Invalid value for 'reasoning_effort'."
    if is_current(body["model"]):
        if body.get("tools") and body.get("reasoning_effort") != "none":
            yield "Function tools need /v1/responses, or reasoning_effort 'none'."
        if "max_tokens" in body:
            yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."


def responses_violations(body: Json, items: list[Json]) -> Iterator[str]:
    if unknown := body.keys() & _CHAT_ONLY:
        yield f"Unsupported parameter: '{min(unknown)}'."
    if (body.get("reasoning") or {}).get("effort") not in _EFFORTS:
        yield "Invalid value for 'reasoning.effort'."
    if (body.get("max_output_tokens") or 16) < 16:
        yield "Invalid 'max_output_tokens': expected a value of at least 16."
    for tool in body.get("tools") or []:
        if tool["type"] == "function" and "name" not in tool:
            yield "Missing required parameter: 'tools[].name'."
        if tool.get("strict") and tool["parameters"].get("additionalProperties") is not False:
            yield "A strict function needs additionalProperties: false."
    marked = "prompt_cache_options" in body or any(_MARK in part for part in _parts(items))
    if marked and not is_current(body["model"]):
        yield "This model does not support cache breakpoints."


class BreakpointCache:
    """Unlike Anthropic's, it finds a prefix only where the new request has a breakpoint too."""

    def __init__(self) -> None:
        self._stored: set[int] = set()

    def bill(self, body: Json, items: list[Json]) -> Billed:
        if not is_current(body["model"]):
            return Billed(len(json.dumps(items)), 0, 0)
        opening = json.dumps([body["model"], body.get("tools"), body.get("instructions")])
        prefix, size, marks = hash(opening), len(opening), []
        for part in _parts(items):
            text = part.get("text") or json.dumps(part)
            prefix, size = hash((prefix, text)), size + len(text)
            marks += [(size, prefix)] if _MARK in part else []
        if body.get("prompt_cache_options", {}).get("mode") != "explicit":
            marks.append((size, prefix))
        read = max((end for end, key in marks[-_MARKS_READ:] if key in self._stored), default=0)
        self._stored.update(key for _, key in marks[-_MARKS_WRITTEN:])
        stored = marks[-1][0] if marks else 0
        return Billed(size - stored, read, stored - read)


def _parts(items: list[Json]) -> Iterator[Json]:
    for item in items:
        yield from item["content"] if isinstance(item.get("content"), list) else [item]
