"""A memory coach for long-running LLM agents.

Public are these names, `memcoach.testing`, and the adapters that the docs describe.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Brief",
    "Call",
    "CallWarning",
    "Coach",
    "ConfigError",
    "ConnectError",
    "MemcoachError",
    "Passage",
    "Passages",
    "Recap",
    "Reminder",
    "Session",
    "SyncCoach",
    "SyncSession",
    "Tool",
    "Verdict",
    "connect",
    "connect_sync",
]

# The names load on first use, as `memcoach hook` starts at every tool call and needs none of them.
if TYPE_CHECKING:
    from memcoach.client.coach import Coach, connect
    from memcoach.client.lookups import Brief, Passages
    from memcoach.client.session import Session
    from memcoach.client.sync import SyncCoach, SyncSession, connect_sync
    from memcoach.client.values import Call, CallWarning
    from memcoach.errors import ConfigError, ConnectError, MemcoachError
    from memcoach.wire.lookups import Passage
    from memcoach.wire.messages import Recap, Reminder, Tool, Verdict
else:
    _HOMES = {
        "client.coach": ("Coach", "connect"),
        "client.lookups": ("Brief", "Passages"),
        "client.session": ("Session",),
        "client.sync": ("SyncCoach", "SyncSession", "connect_sync"),
        "client.values": ("Call", "CallWarning"),
        "errors": ("ConfigError", "ConnectError", "MemcoachError"),
        "wire.lookups": ("Passage",),
        "wire.messages": ("Recap", "Reminder", "Tool", "Verdict"),
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"memcoach.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'memcoach' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
