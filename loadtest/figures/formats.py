"""Replays every public file and checks its counts: `python -m loadtest.figures.formats`.

The expected counts share no code with the readers. Where a file records a thing twice, they use the
record that the reader does not.
"""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from memcoach.trajectories import read_runs
from tests.rig import data
from tests.rig.environment import isolate


class Counts(NamedTuple):
    """Calls that the file marks as failed or as denied, and replies that the host rejected."""

    steps: int
    failed: int = 0
    denied: int = 0
    rejected: int = 0


def files() -> list[Path]:
    return sorted([*data.DATA.glob("formats/*/*"), *data.DATA.glob("long/*/*")])


def as_read(file: Path) -> Counts:
    steps = [step for run in read_runs(file) for step in run.steps]
    calls = [call for step in steps for call in step.calls]
    return Counts(
        len(steps),
        sum(bool(call.failed) for call in calls),
        sum(call.held for call in calls),
        sum(step.failed for step in steps),
    )


def in_file(file: Path) -> Counts:
    text = file.read_text(encoding="utf-8")
    parts = text.strip().split("\n") if file.suffix == ".jsonl" else [text]
    return _COUNTERS[file.parent.name](text, [json.loads(part) for part in parts])


def _anthropic(_: str, values: list[Any]) -> Counts:
    return Counts(len(values[0]), json.dumps(values[0][-1]).count('"is_error": true'))


def _atif(text: str, _: list[Any]) -> Counts:
    return Counts(text.count('"source": "agent"'), rejected=text.count("had parsing errors"))


def _claude_code(_: str, values: list[Any]) -> Counts:
    notes = (str(line.get("toolUseResult")) for line in values)
    errors = [note for note in notes if note.startswith("Error")]
    denied = sum(bool(re.search("approval|granted|blocked", error)) for error in errors)
    requests = {line["requestId"] for line in values if "requestId" in line}
    return Counts(len(requests), len(errors) - denied, denied)


def _codex(text: str, values: list[Any]) -> Counts:
    """A reply is a stretch of the model's items."""
    items = [line["payload"] for line in values if line["type"] == "response_item"]
    sides = "".join(
        "m" if item.get("role") == "assistant" or item["type"].endswith("_call") else " "
        for item in items
        if item["type"] not in ("reasoning", "ghost_snapshot")
    )
    return Counts(len(sides.split()), len(re.findall(r"exit_?[cC]ode\W+[1-9]", text)))


def _mini_swe_agent(_: str, values: list[Any]) -> Counts:
    messages = values[0]["messages"] if isinstance(values[0], dict) else values[0]
    answers = [json.dumps(m["content"])[:60] for m in messages[2:] if m["role"] == "user"]
    return Counts(
        sum(message["role"] == "assistant" for message in messages),
        sum(bool(re.search("<returncode>[^0]|The last command <", text)) for text in answers),
        rejected=sum("EXACTLY ONE" in text for text in answers),
    )


def _openai_chat(_: str, values: list[Any]) -> Counts:
    return Counts(1 + sum(message["role"] == "assistant" for message in values[0]["messages"]))


def _openai_responses(_: str, values: list[Any]) -> Counts:
    items = [item for value in values for item in value["response"]["output"]]
    outputs = [item["output"] for item in items if "output" in item]
    return Counts(
        sum(item["type"] == "message" for item in items),
        sum(bool(re.search(r'"exit_code": [^0]|"error": "', output)) for output in outputs),
        rejected=sum("had parsing errors" in output for output in outputs),
    )


def _openhands(_: str, values: list[Any]) -> Counts:
    """Where the cost or the time of each model call is kept, those are counted."""
    events = [e for value in values for e in _history(value)]
    metrics = [value["metrics"] for value in values if "metrics" in value]
    replies = sum(len(m.get("response_latencies") or m["costs"]) for m in metrics)
    results = [json.dumps(event) for event in events if "observation" in event]
    failure = r'"exit_code": [1-9]|"content": "(ERROR|\[Your proposed|\[No exact)'
    return Counts(
        replies or sum("action" in e and e["source"] == "agent" for e in events),
        sum(bool(re.search(failure, result)) for result in results),
        rejected=sum('"observation": "error"' in result for result in results),
    )


def _history(value: Any) -> Any:
    return value if isinstance(value, list) else value["history"]


def _swe_agent(_: str, values: list[Any]) -> Counts:
    history = [message for message in values[0]["history"] if not message.get("is_demo")]
    return Counts(
        sum(message["role"] == "assistant" for message in history),
        sum("Your changes have NOT been applied" in m["content"] for m in history),
    )


def _tau2(_: str, values: list[Any]) -> Counts:
    messages = [message for run in values[0]["simulations"] for message in run["messages"]]
    return Counts(
        sum(message["role"] == "assistant" for message in messages),
        sum(m["role"] == "tool" and m["content"].startswith("Error") for m in messages),
    )


_COUNTERS = {
    "anthropic-messages": _anthropic,
    "atif": _atif,
    "claude-code": _claude_code,
    "codex": _codex,
    "mini-swe-agent": _mini_swe_agent,
    "openai-chat": _openai_chat,
    "openai-responses": _openai_responses,
    "openhands": _openhands,
    "swe-agent": _swe_agent,
    "tau2": _tau2,
}


def _rows(found: list[Path]) -> Iterator[tuple[Path, Counts, bool]]:
    command = [sys.executable, "-m", "memcoach", "replay", "--json", *map(str, found)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    replayed = Counter(
        line["file"] for line in map(json.loads, printed.splitlines()) if line["step"]
    )
    for file in found:
        expected = in_file(file)
        yield file, expected, as_read(file) == expected and replayed[str(file)] == expected.steps


def main() -> None:
    if not files():
        raise SystemExit(f"No recorded runs at {data.DATA}. See docs/contributing.md.")
    by_format, differing = defaultdict[str, list[Counts]](list), []
    for file, counts, agrees in _rows(files()):
        by_format[file.parent.name].append(counts)
        differing += [] if agrees else [f"{file}: has {counts}, but read as {as_read(file)}"]
    for name, each in by_format.items():
        print(f"{name}: {len(each)} files, {Counts(*map(sum, zip(*each, strict=True)))}")
    if differing:
        raise SystemExit("\n".join(differing))
    print("Every file replayed with the counts that it has.")


if __name__ == "__main__":
    isolate()
    main()
