"""A session's state as bytes, in two parts.

Most steps move only the marks. Keeping the bulk apart lets the store skip writing it, which more
than halves what Redis appends to its log and sends to its replicas.
"""

from typing import NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from memcoach.core.bank import Bank
from memcoach.core.calls.bans import in_force
from memcoach.core.rule_memory import KnownError
from memcoach.core.state import Family, State, Window
from memcoach.errors import MemcoachError
from memcoach.wire.codec import encode
from memcoach.wire.messages import Ban, Evidence

FORMAT = 1


class Packed(NamedTuple):
    """Both are empty for a session that has had no review."""

    marks: bytes = b""
    bulk: bytes = b""


class ParentLink(Struct):
    """The fields of `marks` that an erasure needs. They can be read whatever the format is."""

    started: bool = False
    family: Family | None = None

    def is_child_of(self, session_id: str) -> bool:
        return self.family is not None and self.family.parent == session_id


class _Bulk(Struct, omit_defaults=True):
    bank: Bank
    window: Window | None
    requirements: list[Evidence]
    errors: dict[str, KnownError] = field(name="troubles")
    placed: dict[str, str] = {}
    words: list[Evidence] = []
    # None if release 1 stored it.
    bans: list[Ban] | None = None


_STATE, _BULK = msgspec.json.Decoder(State), msgspec.json.Decoder(_Bulk)
_NO_BANK = Bank()


def pack(state: State) -> Packed:
    memory = state.rule_memory
    rest = replace(memory, requirements=[], words=[], errors={})
    marks = replace(state, bank=_NO_BANK, window=None, rule_memory=rest, placed={}, bans=[])
    kept = memory.requirements, memory.errors, state.placed, memory.words, state.bans
    return Packed(encode(marks), encode(_Bulk(state.bank, state.window, *kept)))


def unpack(packed: Packed) -> State:
    if not packed.marks:
        return State(FORMAT)
    state = _STATE.decode(packed.marks)
    if state.format > FORMAT:
        raise MemcoachError(
            f"A newer memcoach stored this session (format {state.format}). Upgrade."
        )
    bulk = _BULK.decode(packed.bulk)
    state.bank, state.window, state.placed = bulk.bank, bulk.window, bulk.placed
    state.rule_memory.requirements, state.rule_memory.errors = bulk.requirements, bulk.errors
    state.rule_memory.words = bulk.words
    state.bans = in_force.from_quotes(bulk.requirements) if bulk.bans is None else bulk.bans
    return state
