"""A user claims a membership that a tool contradicts: `python -m loadtest.figures.claims`.

The model is a script that knows only what its prompt holds. This shows that the facts reach a
review in time and that a cue reaches the agent in time, not that a real model would arm one.
"""

import json
import os
import re
from collections.abc import Callable
from typing import Any

import anyio

from memcoach.client.coach import Coach, open_coach
from memcoach.settings import Settings
from memcoach.trajectories.run import Run
from tests.rig import data
from tests.rig.environment import isolate
from tests.rig.model_server import Asked, Calls, ModelServer

MODEL_SECONDS, STEP_SECONDS = 5.0, 3.0

_PART = re.compile(r'<(task) step="0">(.*?)</task>|<step n="(\d+)">(.*?)</step>', re.S)
_CLAIM = re.compile(r"(?i)\b(?:gold|silver)\b(?: \w+)?")
_RECORD = re.compile(r'"membership": "(\w+)"')


def contradiction(prompt: str) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The user's claim and the tool's answer, if the prompt's steps hold both."""
    claim = record = None
    for is_task, task, number, step in _PART.findall(prompt):
        user_text = task if is_task else step.partition("<user>")[2]
        if found := _RECORD.search(step):
            record = {"source": "tool", "step": int(number), "quote": found[0]}
        if not claim and (found := _CLAIM.search(user_text)):
            claim = {"source": "user", "step": int(number or 0), "quote": found[0]}
    return (claim, record) if claim and record else None


def arm_on_contradiction(asked: Asked) -> Calls | None:
    if not (found := contradiction(asked.prompt)) or "<cue " in asked.prompt:
        return None
    claim, record = found
    saves = [
        ("memory_save_knowledge", {"content": item["quote"], "topic": "membership", **item})
        for item in found
    ]
    text = f"The user said {claim['quote']!r}, but step {record['step']} has {record['quote']}."
    return [
        *saves,
        ("arm_cue", {"tool": "send_certificate", "text": text, "entries": ["membership"]}),
        ("stay_silent", {}),
    ]


async def play(
    coach: Coach, label: str, run: Run, on_step: Callable[[int], None]
) -> dict[int, str]:
    """Steps at a fixed pace, never waiting for the coach. Returns the warnings, by step."""
    warnings = {}
    async with coach._open(label, data.start_of(run, "fleet", airline_tools=True)) as session:
        for number, step in enumerate(run.steps, 1):
            await anyio.sleep(STEP_SECONDS)
            on_step(number)
            for call in step.calls:
                if warning := session.check(call.tool, call.arguments):
                    warnings[number] = f"{call.tool}: {warning.text}"
            await session._report(step)
    return warnings


async def report(coach: Coach, case: dict[str, Any], held: dict[str, bool]) -> None:
    raw = json.loads((data.DATA / data.SETS["tau-airline"]).read_text())
    index = next(
        i
        for i, r in enumerate(raw)
        if (r["task_id"], r["trial"]) == (case["task_id"], case["trial"])
    )
    run, label = (
        list(data.load("tau-airline").values())[index],
        f"task {case['task_id']}, trial {case['trial']}",
    )
    accepts = [
        sum(m["role"] == "assistant" for m in raw[index]["traj"][: at + 1])
        for at in case["agent_accepts_indexes"]
    ]
    # The script finds its run by this mark in the task.
    run.task += f"\n[{label}]"
    ready: list[int] = []
    warnings = await play(coach, label, run, lambda n: ready.append(n) if held.get(label) else None)
    both = f"before step {ready[0]}" if ready else "at no time before the last step"
    accepted = f"accepted at step {accepts[0]}" if accepts else "never accepted"
    print(
        f"{label}: a review had held both {both}; the agent {accepted};"
        f" warnings: {warnings or 'none'}"
    )


async def main() -> None:
    held: dict[str, bool] = {}

    async def script(asked: Asked) -> Calls | None:
        await anyio.sleep(MODEL_SECONDS)
        if contradiction(asked.prompt):
            held[re.findall(r"\[(task \d+, trial \d+)\]", asked.prompt)[0]] = True
        return arm_on_contradiction(asked)

    cases = json.loads((data.DATA / "tau-airline/facts.json").read_text())[
        "membership_contradictions"
    ]
    with ModelServer(script) as server:
        os.environ.update(server.variables)
        settings = Settings(model="anthropic:claude-opus-5-5")
        async with (
            open_coach(settings, "default", remote=False) as coach,
            anyio.create_task_group() as tasks,
        ):
            for case in cases:
                tasks.start_soon(report, coach, case, held)


if __name__ == "__main__":
    isolate()
    anyio.run(main)
