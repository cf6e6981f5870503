"""The two things that only the transcript tells: an agent's task, and its words beside its calls.

A transcript grows to many megabytes and is read at every step, so only its ends are looked at.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_END_BYTES = 4 * 2**20
# Claude Code writes its transcript about a tenth of a second late.
_LAG, _POLL = 0.5, 0.02
_LOCAL_COMMAND = ("<local-command-", "<command-name>")


def once_written(find: Callable[[], str | None]) -> str | None:
    deadline = time.monotonic() + _LAG
    while (found := find()) is None and time.monotonic() < deadline:
        time.sleep(_POLL)
    return found


def first_prompt(path: Path) -> str | None:
    for message in _messages(_lines(path, tail=False), "user"):
        text = text_of(message.get("content"))
        if not text.startswith(_LOCAL_COMMAND):
            return text
    return None


def words_with(path: Path, call_id: str) -> str | None:
    """The text of the latest reply, if that reply made this call.

    The transcript has a line for each block of a reply, so the blocks are gathered by its id.
    """
    reply, blocks = None, list[Any]()
    for message in _messages(reversed(_lines(path, tail=True)), "assistant"):
        if blocks and message.get("id") != reply:
            break
        reply, content = message.get("id"), message.get("content")
        blocks[:0] = (
            [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
        )
    if all(block.get("id") != call_id for block in blocks):
        return None
    return text_of([block for block in blocks if block.get("type") == "text"])


def text_of(content: object) -> str:
    """A block that is not text, such as an image, leaves only its kind."""
    if isinstance(content, list):
        return "\n\n".join(map(text_of, content))
    if isinstance(content, dict) and "type" in content:
        return text_of(content["text"]) if "text" in content else f"[{content['type']}]"
    if content is None or isinstance(content, str):
        return content or ""
    return json.dumps(content, ensure_ascii=False)


def _lines(path: Path, *, tail: bool) -> list[bytes]:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - _END_BYTES, 0) if tail else 0)
        return file.read(_END_BYTES).splitlines()
    return []


def _messages(lines: Iterable[bytes], role: str) -> Iterator[dict[str, Any]]:
    for raw in lines:
        # A line at either end may be cut.
        with suppress(ValueError):
            match json.loads(raw):
                case {"isMeta": True}:
                    pass
                case {"type": kind, "message": dict(message)} if kind == role:
                    yield message
