"""Reads recorded agent runs. Each format has a module, and `read_runs` tells them apart."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from memcoach.errors import ConfigError
from memcoach.settings import read_text
from memcoach.trajectories import atif, chat, mini_swe_agent, tau_bench
from memcoach.trajectories.run import Run, Unreadable, convert
from memcoach.wire.messages import Tool

FILE_BYTES = 256 * 1024 * 1024

# The most particular first, as several formats hold plain message lists.
_FORMATS = (atif, tau_bench, mini_swe_agent, chat)
_NOT_SPACE = re.compile(r"\S")
_UNKNOWN = "this is not ATIF, tau-bench, mini-swe-agent, or a list of OpenAI or Anthropic messages"


def read_runs(path: Path) -> list[Run]:
    """The runs in a JSON or JSON Lines file. An error names the file and the place."""
    documents = _documents(path)
    if len(documents) > 1 and all(chat.is_message(value) for _, value in documents):
        documents = [("", [value for _, value in documents])]
    runs = []
    for place, document in documents:
        try:
            reader = next((module for module in _FORMATS if module.recognises(document)), None)
            if reader is None:
                raise Unreadable(_UNKNOWN)
            runs += reader.read(document)
        except (Unreadable, msgspec.ValidationError) as error:
            raise ConfigError(f"{path}{place}: {error}.") from None
    return runs


def read_tools(path: Path) -> tuple[Tool, ...]:
    """A JSON list of tools, each with a `name` and perhaps a `description` and `writes`."""
    try:
        values = [value for _, value in _documents(path)]
        listed = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        return tuple(tool.as_tool() for tool in convert(listed, list[chat.Definition]))
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {error}.") from None


def _documents(path: Path) -> list[tuple[str, Any]]:
    """Each JSON value in the file, with its line if there are several."""
    if path.is_file() and path.stat().st_size > FILE_BYTES:
        raise ConfigError(f"{path}: the file is over {FILE_BYTES // 2**20} MB. Split it.")
    text = read_text(path)
    found, at, line = [], 0, 1
    try:
        while value_start := _NOT_SPACE.search(text, at):
            start = value_start.start()
            line += text.count("\n", at, start)
            value, at = json.JSONDecoder().raw_decode(text, start)
            found.append((f": line {line}", value))
            line += text.count("\n", start, at)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        reason = "the file ends in mid-value" if cut else error.msg.removesuffix(" at")
        where = f"line {error.lineno}, column {error.colno}"
        raise ConfigError(f"{path}: {where}: not valid JSON: {reason}.") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{path}: line {line}: a value is too deep or too long.") from None
    if not found:
        raise ConfigError(f"{path}: the file is empty.")
    return found if len(found) > 1 else [("", found[0][1])]
