"""Holds a call back with a warning, and tells our warnings from tool output that imitates one."""

import json
from collections import deque
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from memcoach.client.handle import Handle
from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.integrations._conversation.history import digest
from memcoach.trajectories.steps import parse_arguments
from memcoach.wire import limits
from memcoach.wire.labels import wrap_warning
from memcoach.wire.messages import Call
from memcoach.wire.text import as_json

# The session keeps a vet's objection under this prefix until the agent's next request, as a host
# may pause for an approval and run the call in another process.
_OBJECTION = "held-"

_given: WeakKeyDictionary[Handle, deque[str]] = WeakKeyDictionary()
# The calls that a vet of the latest reply let pass. They have had their check.
_passed: WeakKeyDictionary[Handle, set[str]] = WeakKeyDictionary()


def hold(session: Session | SyncSession, tool: str, arguments: object = None) -> str | None:
    """Call before running a tool. If this gives a text, do not run it: the text is its result.

    `arguments` may be the JSON text that the model wrote.
    """
    handle, parsed = session._handle, parse_arguments(arguments)
    key = _key(tool, parsed)
    if key in _passed.get(handle, ()):
        return None
    if not (result := handle.placed.get(key)):
        if not (warning := session.check(tool, parsed)):
            return None
        result = wrap_warning(warning.text)
    _given.setdefault(handle, deque(maxlen=limits.CALLS)).append(result)
    return result


def keep_vetted(handle: Handle, calls: Sequence[Call], warnings: Sequence[str]) -> None:
    """Settles what `hold` gives for each call of a vetted reply. An empty warning is a pass."""
    keys = [_key(call.tool, call.arguments) for call in calls]
    held = {key: warning for key, warning in zip(keys, warnings, strict=True) if warning}
    _passed[handle] = set(keys) - held.keys()
    for key, warning in held.items():
        handle.place(key, wrap_warning(warning))


def forget_vetted(handle: Handle) -> None:
    _passed.pop(handle, None)
    for key, result in tuple(handle.placed.items()):
        if result and key.startswith(_OBJECTION):
            handle.place(key, "")


def was_given(session: Session | SyncSession, result: str) -> bool:
    """Whether the result holds a recent warning of this session's, as it is or as JSON."""
    for warning in tuple(_given.get(session._handle, ())):
        quoted = (json.dumps(warning, ensure_ascii=ascii)[1:-1] for ascii in (True, False))
        if any(form in result for form in (warning, *quoted)):
            return True
    return False


def _key(tool: str, arguments: object) -> str:
    return _OBJECTION + digest(json.dumps(as_json([tool, arguments]), sort_keys=True))
