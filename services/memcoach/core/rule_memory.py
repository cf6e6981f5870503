"""What the rules remember of a run. Every collection here is capped by the code that adds to it."""

from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct, field

from memcoach.wire.messages import Evidence

V = TypeVar("V")


class Mention(Struct, frozen=True, array_like=True):
    """A short text and the step that it is from."""

    step: int
    text: str


class KnownError(Struct, omit_defaults=True):
    """One kind of error, from when it first showed."""

    error: str
    first: Mention
    kind: Literal["error", "command", "module"] = "error"
    # The command or module that is missing.
    name: str = ""
    # The latest call that met it: its id, what it was after, and its place among all changes.
    call: str = ""
    goal: tuple[str, ...] = ()
    changes_before: int = 0
    # Hashes of its arguments, to tell which of them a later call changed.
    fields: dict[str, str] = {}
    # Where it showed since it was last fixed, and how many of those count toward a reminder.
    steps: list[int] = []
    strikes: int = 0
    tried: list[Mention] = []
    fix: Mention | None = None
    # Whether the fix was to install what was missing.
    installed: bool = False
    open: bool = True


class RuleMemory(Struct, omit_defaults=True):
    requirements: list[Evidence] = []
    # Paths that a requirement says to leave alone, with its place in the list above.
    protected: dict[str, int] = {}
    errors: dict[str, KnownError] = field(default_factory=dict, name="troubles")
    # The latest things that the agent changed, and the count of all calls that may have.
    changes: list[Mention] = []
    change_count: int = 0
    written_with: list[str] = []
    # Hashes of the latest calls with their results, and the last step that changed something new.
    recent: list[Mention] = []
    novel_at: int = 0
    # Files that a rejected reply would have written, with the step and the command.
    unwritten: dict[str, Mention] = {}
    rejections: list[int] = []
    # The steps at which the agent was reminded of each topic.
    told: dict[str, list[int]] = {}
    told_at: int = -100
    calls: int = 0


class Advice(NamedTuple):
    """A reminder that the rules could give. An urgent one may closely follow another."""

    topic: str
    text: str
    evidence: tuple[Evidence, ...]
    urgent: bool = False


def put(mapping: dict[str, V], key: str, value: V, most: int) -> None:
    """Makes the key the newest, and forgets the oldest past the cap."""
    mapping.pop(key, None)
    mapping[key] = value
    if len(mapping) > most:
        del mapping[next(iter(mapping))]


def listed(steps: list[int]) -> str:
    *earlier, last = map(str, dict.fromkeys(steps))
    return f"steps {', '.join(earlier)} and {last}" if earlier else f"step {last}"
