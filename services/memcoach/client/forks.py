"""Tells coaches of a fork. The child has a copy of each, but none of the threads that served it."""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar, get_args
from weakref import WeakKeyDictionary

T = TypeVar("T")
Moment = Literal["before", "in_parent", "in_child"]

# Held through a fork, so that two threads' forks take turns.
_lock = threading.RLock()
_methods: dict[Moment, WeakKeyDictionary[Any, Callable[[Any], None]]] = {
    moment: WeakKeyDictionary() for moment in get_args(Moment)
}
_kept: list[object] = []


def call_at(moment: Moment, owner: T, method: Callable[[T], None]) -> None:
    """Calls the method at each fork, in the order of asking, for as long as its owner lives."""
    with _lock:
        _methods[moment][owner] = method


def keep(*inherited: object) -> None:
    """Keeps the parent's loop and connections from being collected in the child. They share the
    parent's sockets and poller, so closing them would cut the parent off."""
    _kept.extend(inherited)


def _tell(moment: Moment) -> None:
    if moment == "before":
        _lock.acquire()
    try:
        for owner, method in list(_methods[moment].items()):
            method(owner)
    finally:
        if moment != "before":
            _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=partial(_tell, "before"),
        after_in_parent=partial(_tell, "in_parent"),
        after_in_child=partial(_tell, "in_child"),
    )
