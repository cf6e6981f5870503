"""Makes a start or a step of what an agent passes to the SDK."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import cast

from memcoach.client.values import Call, ToolLike, wire_call, wire_tools
from memcoach.wire.limits import NAME_CHARS
from memcoach.wire.messages import Start, Step
from memcoach.wire.scrub import name
from memcoach.wire.session_labels import checked_labels, checked_scope
from memcoach.wire.text import as_text


def make_start(
    task: object,
    instructions: object,
    tools: Iterable[ToolLike],
    policy: str | None,
    scope: str | None = None,
    labels: Mapping[str, object] | None = None,
) -> Start | None:
    """None when a session is only being reopened."""
    start = Start(
        task=cast(str, task),
        instructions=cast(str, instructions),
        tools=wire_tools(tools),
        policy=name(policy) if policy else None,
        scope=checked_scope(scope),
        labels=checked_labels(labels),
    )
    given = start.tools or policy or start.scope or start.labels
    return start if task is not None or instructions is not None or given else None


def make_step(
    agent: object,
    calls: Iterable[Call],
    observation: object,
    user: object,
    failed: bool,
    compacted: bool,
    review: bool,
    key: str | None,
) -> Step:
    """Not yet fit to send: `scrub` turns its values into text."""
    return Step(
        agent=cast(str, agent),
        calls=tuple(map(wire_call, calls)),
        observation=cast(str, observation),
        user=cast(str, user),
        failed=bool(failed),
        compacted=bool(compacted),
        review=bool(review),
        key=None if key is None else key_name(as_text(key)),
    )


def key_name(key: str) -> str:
    """Long keys may differ only at the end, so they are hashed rather than cut."""
    return key if 0 < len(key) <= NAME_CHARS else hashlib.sha256(key.encode()).hexdigest()
