"""Takes the coach's words out of a recorded run, as they are neither the user's nor a tool's."""

import re

from msgspec.structs import replace

from memcoach.wire.labels import HELD_BACK, REST, TAG, WARNING_START
from memcoach.wire.messages import Call, Step

# Any wrapper that is not a warning counts as a reminder, however its first line is worded.
_WRAPPED = re.compile(rf"<{TAG}>\n(?!{HELD_BACK}){REST}")
_HELD = re.compile(rf"{WARNING_START}\n{HELD_BACK}")


def uncoached(step: Step) -> Step:
    return replace(
        step,
        calls=tuple(map(_marked_if_held, step.calls)),
        observation=without_reminders(step.observation),
        user=without_reminders(step.user),
    )


def _marked_if_held(call: Call) -> Call:
    return replace(call, failed=None, held=True) if _HELD.match(call.result or "") else call


def without_reminders(text: str) -> str:
    rest, found = _WRAPPED.subn("", text)
    return rest.strip() if found else text
