"""Holds a call back with a warning, and tells our warnings from tool output that imitates one."""

import json
from collections import deque
from weakref import WeakKeyDictionary

from memcoach.client.handle import Handle
from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.trajectories.steps import parse_arguments
from memcoach.wire import limits
from memcoach.wire.labels import wrap_warning

_given: WeakKeyDictionary[Handle, deque[str]] = WeakKeyDictionary()


def hold(session: Session | SyncSession, tool: str, arguments: object = None) -> str | None:
    """Call before running a tool. If this gives a text, do not run it: the text is its result.

    `arguments` may be the JSON text that the model wrote.
    """
    warning = session.check(tool, parse_arguments(arguments))
    if warning is None:
        return None
    result = wrap_warning(warning.text)
    _given.setdefault(session._handle, deque(maxlen=limits.CALLS)).append(result)
    return result


def was_given(session: Session | SyncSession, result: str) -> bool:
    """Whether the result holds a recent warning of this session's, as it is or as JSON."""
    for warning in tuple(_given.get(session._handle, ())):
        quoted = (json.dumps(warning, ensure_ascii=ascii)[1:-1] for ascii in (True, False))
        if any(form in result for form in (warning, *quoted)):
            return True
    return False
