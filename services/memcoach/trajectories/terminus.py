"""Terminus, Harbor's agent, whichever format its run was saved in. It replies in JSON with
keystrokes, and gets one screen back for all of them."""

import re

from msgspec.structs import replace

from memcoach.trajectories.run import joined
from memcoach.trajectories.steps import parse_arguments
from memcoach.wire.messages import Call, Step

_REJECTED = re.compile(r"\s*Previous response had parsing errors")
_SCREEN = re.compile(r"New Terminal Output:|Current terminal state:|Current Terminal Screen:")


def restored(step: Step) -> Step:
    """Makes keystrokes calls, and the screen the step's observation. Other agents' steps stay."""
    if not step.calls:
        if _REJECTED.match(step.observation):
            return replace(step, failed=True)
        return (
            replace(step, calls=_keystroke_calls(step.agent))
            if _SCREEN.match(step.observation)
            else step
        )
    first, *others = step.calls
    if others and _SCREEN.match(first.result or "") and all(c.result is None for c in others):
        screen = joined(first.result or "", step.observation)
        return replace(step, calls=(replace(first, result=None), *others), observation=screen)
    return step


def _keystroke_calls(reply: str) -> tuple[Call, ...]:
    fields = parse_arguments(reply[reply.find("{") : reply.rfind("}") + 1])
    commands = fields.get("commands") if isinstance(fields, dict) else None
    return tuple(
        Call("bash_command", command)
        for command in (commands if isinstance(commands, list) else ())
        if isinstance(command, dict) and "keystrokes" in command
    )
