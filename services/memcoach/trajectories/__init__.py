"""Reads recorded agent runs. Each format has a module, and `read_runs` tells them apart."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from memcoach.errors import ConfigError
from memcoach.trajectories import (
    atif,
    chat,
    claude_code,
    cline,
    coached,
    codex,
    cursor,
    exchanges,
    gemini_cli,
    marked,
    mini_swe_agent,
    openhands,
    responses,
    results,
    swe_agent,
    tau2,
    tau_bench,
    terminus,
    text_calls,
)
from memcoach.trajectories.documents import Document, is_table, read_documents, warn
from memcoach.trajectories.gaps import gaps
from memcoach.trajectories.run import Run, Unreadable, convert
from memcoach.trajectories.traces import langfuse, otlp
from memcoach.wire.messages import Tool
from memcoach.wire.text import one_line

FILE_BYTES = 256 * 1024 * 1024
FORMAT_NAMES = (
    "ATIF, Claude Code, Cline, Codex, Cursor, Gemini CLI, OpenHands, SWE-agent, mini-swe-agent,"
    " tau-bench, tau2-bench, OpenTelemetry traces, a Langfuse export, or a log or list of OpenAI"
    " or Anthropic messages"
)

# The most particular first, as several formats hold plain message lists.
_FORMATS = (
    marked, atif, tau_bench, tau2, swe_agent, openhands, otlp, langfuse, codex, cursor, gemini_cli,
    claude_code, exchanges, responses, mini_swe_agent, cline, chat,
)  # fmt: skip
# In these formats a line is a part of a run, so a file's lines are read together.
_LINE_TESTS = (
    codex.is_line, claude_code.is_line, gemini_cli.is_line, exchanges.is_line, openhands.is_line,
    otlp.is_line, langfuse.is_line, chat.is_message,
)  # fmt: skip
# Where an error's path starts with a place in the list of lines.
_INDEX = re.compile(r"(?<= - at `\$)\[(\d+)\]")


def read_runs(path: Path) -> list[Run]:
    """The runs in a JSON or JSON Lines file.

    An error names the file and the place. Whatever is missing or left out is logged as a warning.
    """
    documents = read_documents(path, FILE_BYTES, growing=True)
    if is_table(path) and not langfuse.is_line(documents[0].value):
        raise ConfigError(f"{path}: the first row is not the header of Langfuse's observations.")
    if any(is_line(document.value) for document in documents for is_line in _LINE_TESTS):
        with _placed(path, lines=documents):
            runs = _read([document.value for document in documents])
    else:
        runs = []
        for line, value in documents:
            with _placed(path, line if len(documents) > 1 else None):
                runs += _read(value)
            _add_continuations(path, value, runs[-1])
    for run in runs:
        _interpret(run)
    for gap in gaps(runs):
        warn(path, gap)
    return runs


def read_tools(path: Path) -> tuple[Tool, ...]:
    """A JSON list of tools, each with a `name` and perhaps a `description` and `writes`."""
    values = [document.value for document in read_documents(path, FILE_BYTES)]
    listed = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    with _placed(path):
        return tuple(tool.as_tool() for tool in convert(listed, list[chat.Definition]))


def _read(document: Any) -> list[Run]:
    reader = next((module for module in _FORMATS if module.recognises(document)), None)
    if reader is None:
        raise Unreadable(f"this is not {FORMAT_NAMES}")
    runs: list[Run] = reader.read(document)
    return runs


def _add_continuations(path: Path, document: Any, run: Run) -> None:
    """Adds the files in which an ATIF run goes on."""
    seen = {path.name}
    while (name := atif.continuation(document)) and name not in seen:
        seen.add(name)
        if all(name != beside.name for beside in path.parent.iterdir()):
            return warn(path, f"the run goes on in {one_line(name, 100)}, which is not beside it")
        path = path.parent / name
        document = read_documents(path, FILE_BYTES)[0].value
        with _placed(path):
            atif.read_continuation(run, document)
    return None


def _interpret(run: Run) -> None:
    """Reads the hosts' conventions that can turn up in any format."""
    run.task = coached.without_reminders(run.task)
    run.steps = list(map(coached.uncoached, run.steps))
    text_calls.restore(run)
    text_calls.restore_results(run)
    run.steps = [
        replace(step, calls=tuple(map(results.judged, step.calls)))
        for step in map(terminus.restored, run.steps)
    ]


@contextmanager
def _placed(path: Path, line: int | None = None, lines: Sequence[Document] = ()) -> Iterator[None]:
    """Names the file in an error, and the line: the one given, or the one of `lines` at fault."""
    try:
        yield
    except (Unreadable, msgspec.ValidationError) as error:
        said = str(error)
        if lines and (index := _INDEX.search(said)):
            line, said = lines[int(index[1])].line, _INDEX.sub("", said)
        raise ConfigError(f"{path}{f': line {line}' if line else ''}: {said}.") from None
