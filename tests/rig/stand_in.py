"""A script that answers `fleet` prompts with edits of a realistic size and shape.

It knows only what the prompt holds. It has no judgement, so it says nothing of coaching quality.
The recorded Opus coach saved about one entry and 0.4 statuses a step, several times longer than
`fleet` allows; this one saves two or three entries and a status at every review.
"""

import re

from tests.rig.model_server import Asked, Calls

_STEP = re.compile(r'<step n="(\d+)">(.*?)</step>', re.S)
_OUTPUT = re.compile(r"<(?:result|observation)[^>]*>\s*(.*?)</(?:result|observation)>", re.S)
_TASK = re.compile(r'<task step="0">\s*(.*?)</task>', re.S)
_ENTRY = re.compile(r'<entry id="(\w+)"[^>]*source="(?:tool|inference)"')
_TOPICS = 16


def realistic_edits(asked: Asked) -> Calls:
    history, _, now = asked.prompt.rpartition("<now>")
    if "write_recap" in now:
        return [
            (
                "write_recap",
                {"done": [_sized("Finished part of the task.", 150)] * 3, "open": ["None."]},
            )
        ]
    if "over its budget" in now:
        ids = _ENTRY.findall(history)
        return [("memory_delete", {"memory_id": old}) for old in ids[: len(ids) // 2]]

    calls: list[tuple[str, dict[str, object]]] = []
    steps = _STEP.findall(asked.body["messages"][0]["content"][-2]["text"])
    if "task" in now.partition(".")[0] and (task := _TASK.search(history)):
        lines = [line for line in task[1].splitlines() if len(line) > 20][-3:]
        for index, line in enumerate(lines):
            calls.append(("memory_save_knowledge", _entry(f"requirement {index}", "task", 0, line)))
    outputs = [
        (int(n), text) for n, body in steps for text in _OUTPUT.findall(body) if len(text) > 20
    ]
    for kind, (number, text) in zip(("knowledge", "procedural"), outputs[-2:], strict=False):
        topic = f"{kind} {number % (_TOPICS // 2)}"
        calls.append((f"memory_save_{kind}", _entry(topic, "tool", number, text)))
    latest = steps[-1][0] if steps else 0
    calls.append(("memory_update_status", {"content": _sized(f"At step {latest}.", 300)}))
    if outputs and 'failed="true"' in steps[-1][1]:
        number, text = outputs[0]
        reminder = _sized(f"An earlier result, at step {number}, bears on this failure.", 350)
        return [
            *calls,
            ("remind", {"text": reminder, "quotes": [{"step": number, "quote": text[:60]}]}),
        ]
    return [*calls, ("stay_silent", {})]


def _entry(topic: str, source: str, step: int, text: str) -> dict[str, object]:
    content = _sized(" ".join(text[:200].split()).replace("<", ""), 260)
    return {"content": content, "topic": topic, "source": source, "step": step, "quote": text[:60]}


def _sized(text: str, length: int) -> str:
    return (text + " More detail follows here." * (length // 20))[: length - 1] + "."
