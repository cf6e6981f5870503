from memcoach.errors import MemcoachError
from memcoach.wire.subjects import Address


class NotFound(MemcoachError):
    """The session, entry, cue or reminder does not exist."""


class Refused(MemcoachError):
    """The change is well formed, and cannot be made."""


def no_session(address: Address) -> NotFound:
    return NotFound(
        f"There is no session {address.session_id!r}: it was never started,"
        " or it expired or was erased."
    )
