"""What operators have set for all of a tenant's sessions, those yet to start too."""

from msgspec import Struct
from msgspec.structs import replace

from memcoach.core import muting
from memcoach.core.calls.cues import is_standing
from memcoach.core.state import State
from memcoach.wire.messages import Cue


class StandingCue(Struct, frozen=True):
    cue: Cue
    author: str


class Standing(Struct, frozen=True, omit_defaults=True):
    """It is stored, so a field can only be added. Times are the store's, in microseconds."""

    changed_at: int = 0
    cues: tuple[StandingCue, ...] = ()
    cues_issued: int = 0
    muted: bool = False
    switched_at: int = 0
    switched_by: str = ""


def follow(state: State, standing: Standing) -> None:
    """Brings the session up to date. A cue that has not changed keeps the calls that it held."""
    if standing.changed_at <= state.standing_at:
        return
    state.standing_at = standing.changed_at
    if standing.switched_at > state.switched_at:
        muting.switch(state, standing.muted, standing.switched_at)
    known = {replace(cue, held=()): cue for cue in state.cues if is_standing(cue)}
    own = [cue for cue in state.cues if not is_standing(cue)]
    state.cues = [*(known.get(item.cue, item.cue) for item in standing.cues), *own]
