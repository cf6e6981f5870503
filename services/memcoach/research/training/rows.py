"""The lines of an export. Users keep these files, so a field can only be added."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from memcoach.core.chat import Reply, ToolCall
from memcoach.errors import ConfigError

TRAIN, TEST, PIVOTS, SUMMARY = "train.jsonl", "test.jsonl", "pivots.jsonl", "summary.json"

Message = dict[str, Any]
Choice = Literal["remind", "silent"]
_LINE_BYTES = 64 * 1024 * 1024


class _Row(Struct, kw_only=True):
    tools: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    task: str = ""
    session: str = ""
    step: int = 0


class Example(_Row, kw_only=True):
    """One model call. The last message is the coach's, and `decision` is its whole review's."""

    messages: Annotated[list[Message], Meta(min_length=2)]
    purpose: str = ""
    decision: str = ""
    # "useful" if a host or an operator marked what it said.
    mark: str = ""


class Pivot(_Row, kw_only=True):
    """The model call that decides a review, and the right choice. Rewards replay `situation`."""

    prompt: Annotated[list[Message], Meta(min_length=1)]
    expected: Choice
    situation: str


R = TypeVar("R", bound=_Row)


def assistant(reply: Reply) -> Message:
    """As chat templates take it, with arguments as objects."""
    calls = [
        {"type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.calls
    ]
    return {"role": "assistant", "content": ""} | ({"tool_calls": calls} if calls else {})


def calls_of(message: Mapping[str, Any]) -> tuple[ToolCall, ...]:
    functions = (call.get("function", call) for call in message.get("tool_calls") or ())
    return tuple(ToolCall(str(f.get("name")), f.get("arguments", {})) for f in functions)


def read(paths: Iterable[Path], name: str, kind: type[R]) -> dict[str, R]:
    """The rows of files, or of the file `name` in folders, keyed by file and line."""
    found: dict[str, R] = {}
    files = [path / name if path.is_dir() else path for path in paths]
    for file in files:
        for place, line in _lines(file):
            try:
                found[place] = msgspec.json.decode(line, type=kind, strict=False)
            except (msgspec.DecodeError, RecursionError) as error:
                raise ConfigError(f"{place}: not a line of an export's {name}: {error}.") from None
    if not found:
        raise ConfigError(f"There is nothing to train on in {', '.join(map(str, files))}.")
    return found


def _lines(file: Path) -> Iterator[tuple[str, str]]:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(iter(lambda: lines.readline(_LINE_BYTES), ""), 1):
                if len(line) == _LINE_BYTES:
                    raise ConfigError(f"{file}: line {number} is over {_LINE_BYTES >> 20} MB.")
                if line.strip():
                    yield f"{file}: line {number}", line
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}. `memcoach export` writes it.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file}: this is not UTF-8. Save it as UTF-8.") from None
