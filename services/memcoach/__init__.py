"""A memory coach for long-running LLM agents. These names and `memcoach.testing` are public."""

from memcoach.client.coach import Coach, connect
from memcoach.client.session import Session
from memcoach.client.sync import SyncCoach, SyncSession, connect_sync
from memcoach.client.values import Call, CallWarning
from memcoach.errors import ConfigError, ConnectError, MemcoachError
from memcoach.wire.messages import Recap, Reminder, Tool, Verdict

__all__ = [
    "Call",
    "CallWarning",
    "Coach",
    "ConfigError",
    "ConnectError",
    "MemcoachError",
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
