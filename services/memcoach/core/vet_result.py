"""What a vet hands to the session's next review.

A vet runs outside the session's lease, on a copy of the state, so it commits nothing itself. Its
result joins the session's inbox, and the next review applies it to the state as it is by then.
"""

from msgspec import Struct

from memcoach.core.bank import Entry, Kind
from memcoach.core.calls.vetting import index_of
from memcoach.core.chat import Exchange, Usage
from memcoach.core.log import Refused, VetRecord, Withheld
from memcoach.wire.messages import Cue


class Changes(Struct, frozen=True, omit_defaults=True):
    """What the model changed. Entries go by their content, as another review may take their ids."""

    status: str | None = None
    saved: tuple[tuple[Kind, Entry], ...] = ()
    removed: tuple[str, ...] = ()
    armed: tuple[Cue, ...] = ()
    withdrawn: tuple[str, ...] = ()
    flagged: tuple[str, ...] = ()
    look_at: int | None = None
    look_after: str | None = None


class VetResult(Struct, frozen=True, omit_defaults=True):
    record: VetRecord
    # The id of each call that was asked about, by its index.
    subjects: dict[int, str] = {}
    # How many agent steps the session had taken.
    agent_steps: int = 0
    # The size of the steps that the model read for the first time, and those left out.
    new_chars: int = 0
    omitted: tuple[tuple[int, int], ...] = ()
    changes: Changes = Changes()
    refused: tuple[Refused, ...] = ()
    withheld: tuple[Withheld, ...] = ()
    usage: tuple[Usage, ...] = ()
    # Only where reviews are recorded: the model call, and the task that it was about.
    exchange: Exchange | None = None
    task: str = ""

    @property
    def passed(self) -> list[str]:
        """The ids of the calls that the model read and did not object to."""
        objected = {index_of(item) for item in self.record.objections}
        return [id for index, id in self.subjects.items() if index not in objected]
