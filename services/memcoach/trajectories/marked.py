"""A deployment's session with its marks, as `memcoach marks --out` writes it.

Users keep these files, so a field can only be added.
"""

from typing import Any, Literal

from msgspec import Struct

from memcoach.trajectories.run import MarkedAdvice, Run, Unreadable, convert
from memcoach.wire.messages import Step, Tool


class MarkedSession(Struct, kw_only=True, tag="memcoach.marked_session", tag_field="format"):
    version: Literal[1] = 1
    session: str = ""
    marks: list[MarkedAdvice] = []
    score: float | None = None
    task: str = ""
    instructions: str = ""
    tools: tuple[Tool, ...] = ()
    steps: list[Step]


def recognises(document: Any) -> bool:
    tag = MarkedSession.__struct_config__.tag
    return isinstance(document, dict) and document.get("format") == tag


def read(document: Any) -> list[Run]:
    saved = convert(document, MarkedSession)
    for index, item in enumerate(saved.marks):
        if item.after > len(saved.steps):
            raise Unreadable(f"`marks[{index}]` follows step {item.after}, which is not there")
    run = Run(saved.task, saved.instructions, saved.tools, saved.steps, saved.score)
    run.marks = saved.marks
    return [run]
