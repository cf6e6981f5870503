"""What an agent can ask of its session's memory, and the answers. They travel as queries do."""

from typing import Annotated

from msgspec import Meta, Struct

from memcoach.wire import limits

RECALL_PASSAGES, BRIEF_CHARS = 5, 4_000

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+$(?!\n)", max_length=64)]
QueryText = Annotated[str, Meta(max_length=limits.QUERY_CHARS)]
PassageCount = Annotated[int, Meta(ge=0, le=limits.PASSAGES)]
BriefSize = Annotated[int, Meta(ge=0, le=limits.BRIEF_CHARS)]


class Recall(Struct, frozen=True, omit_defaults=True, tag="recall"):
    """Searches all that the stream has of the session. A `recalled` with this `id` answers."""

    id: Id
    query: QueryText
    limit: PassageCount = RECALL_PASSAGES


class Passage(Struct, frozen=True, omit_defaults=True):
    """A part of one step, word for word.

    `source` says whose words they are: `task`, `user`, `agent` or `tool`. For a call's arguments
    or result, `call` names the call. If the same came again, `last_step` is the latest time.
    """

    step: int
    text: str
    source: str
    call: str = ""
    last_step: int | None = None


class Recalled(Struct, frozen=True, omit_defaults=True, tag="recalled"):
    """The passages found, best first. `skipped` is the cause for which there was no search."""

    id: str
    passages: tuple[Passage, ...] = ()
    skipped: str | None = None


class BriefRequest(Struct, frozen=True, omit_defaults=True, tag="brief"):
    """Asks for the session's memory as one text. A `briefed` with this `id` answers."""

    id: Id
    max_chars: BriefSize = BRIEF_CHARS


class Briefed(Struct, frozen=True, omit_defaults=True, tag="briefed"):
    """A brief of all up to `step`. `skipped` is the cause for which there is none."""

    id: str
    text: str = ""
    step: int = 0
    skipped: str | None = None


Lookup = Recall | BriefRequest
