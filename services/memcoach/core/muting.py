"""Muting: an operator silences a session, which goes on as if in shadow.

A session and its tenant each have a switch, and the one that was set last holds. Times are the
store's, in microseconds.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from memcoach.core.correction import Mute
from memcoach.core.state import Arrival, State
from memcoach.wire.messages import Verdict


def switch(state: State, muted: bool, time: int) -> None:
    if time >= state.switched_at:
        state.muted, state.switched_at = muted, time


def follow_inbox(state: State, pending: Iterable[Arrival]) -> None:
    """A switch does not wait its turn behind the steps that came before it."""
    for arrival in pending:
        if arrival.correction and isinstance(change := arrival.correction.change, Mute):
            switch(state, change.muted, arrival.time)


def silenced(verdict: Verdict) -> Verdict:
    """For a verdict that was made before its session was muted."""
    muted = verdict.muted or "shadow"
    return replace(verdict, reminder=None, cues=(), bans=(), failures=(), warns=False, muted=muted)
