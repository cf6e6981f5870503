"""What the rules remember of a run. Every collection here is capped by the code that adds to it."""

from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct, field

from memcoach.wire.messages import Evidence, Kept

V = TypeVar("V")


class Mention(Struct, frozen=True, array_like=True):
    """A short text and the step that it is from."""

    step: int
    text: str


class Compaction(Struct, frozen=True, array_like=True):
    step: int
    kept: Kept


class KnownError(Struct, omit_defaults=True):
    """One kind of error, from when it first showed."""

    # Its latest wording, and whether that has differed, as in a number.
    error: str
    first: Mention
    varies: bool = False
    kind: Literal["error", "command", "module"] = "error"
    # The command or module that is missing.
    name: str = ""
    # The last step whose call named it, which shows that the agent has it in mind.
    named_at: int = 0
    # The latest call that met it: its id, what it was after, and `change_count` just after it.
    call: str = ""
    goal: tuple[str, ...] = ()
    changes_before: int = 0
    # Hashes of that call's arguments, to tell which of them a later call changed.
    fields: dict[str, str] = {}
    # The steps where it showed since it was last fixed, and the score that they add up to.
    steps: list[int] = []
    strikes: int = 0
    # The changes that did not cure it.
    tried: list[Mention] = []
    fix: Mention | None = None
    # The fix is a call that can be made again, an edit, or only the last of several changes.
    fix_is: Literal["call", "edit", "guess"] = "call"
    # Whether the fix was to install what was missing.
    installed: bool = False
    open: bool = True


class FileEdit(Struct, omit_defaults=True):
    """An edit of a file, and the failure that was last seen while it was the latest."""

    key: str
    files: str
    step: int
    failure: Mention | None = None


class Streak(Struct, omit_defaults=True):
    """A call that keeps giving the same answer."""

    first: int
    count: int = 0
    waits: bool = False


class Creation(Struct, frozen=True, array_like=True):
    """A call that made a record: a hash of the call, its step, and the id that came back."""

    key: str
    step: int
    id: str


class Setback(Struct, frozen=True, omit_defaults=True):
    """A failed call that the agent could later claim to have worked."""

    call: Mention
    error: str


class RuleMemory(Struct, omit_defaults=True):
    # The sentences that bind the agent, and the user's own words in the order said.
    requirements: list[Evidence] = []
    words: list[Evidence] = []
    # Hashes of the requirements that only the instructions state.
    instructed: list[str] = []
    # Hashes of those that a parent handed down, which the session's own task need not state.
    inherited: list[str] = []
    # The latest compaction, until the rules have restated what it lost.
    compaction: Compaction | None = None
    # The agent steps at which a compaction last led to a restatement, and to a model's review.
    restated_at: int = -100
    compaction_reviewed_at: int = -100
    # Whether the user's latest message asked for polling, and its words for "more than one".
    polling_asked: bool = False
    quantities: tuple[str, ...] = ()
    errors: dict[str, KnownError] = field(default_factory=dict, name="troubles")
    # The latest writes, and the tools that have written.
    changes: list[Mention] = []
    written_with: list[str] = []
    # How often something may have changed, the latest call that did, and whether it was an edit.
    change_count: int = 0
    last_change: Mention | None = None
    last_change_is_edit: bool = False
    # Hashes of the latest calls with their results.
    recent: list[Mention] = []
    # The step from which repeats count toward a loop, and the last with a result not seen before.
    novel_at: int = 0
    learned_at: int = 0
    # The loop that the agent is in, until it sees something new.
    loop: Mention | None = None
    polls: dict[str, Streak] = {}
    edits: list[FileEdit] = []
    creations: list[Creation] = []
    empty_searches: list[Mention] = []
    # By what they were about: "tests", "build", or the name of a tool or a command.
    setbacks: dict[str, Setback] = {}
    # Files that a rejected reply would have written, with the step and the command.
    unwritten: dict[str, Mention] = {}
    rejections: list[int] = []
    # The steps at which the agent was reminded of each topic, and of any.
    told: dict[str, list[int]] = {}
    told_at: int = -100
    calls: int = 0


class Advice(NamedTuple):
    """A reminder that the rules could give. Its evidence has the latest step first."""

    topic: str
    text: str
    evidence: tuple[Evidence, ...]
    # Whether it may closely follow another reminder.
    urgent: bool = False


def cite(*mentions: Mention | None) -> tuple[Evidence, ...]:
    """Evidence for each step that a reminder names, the latest first."""
    found = sorted(dict.fromkeys(filter(None, mentions)), key=lambda mention: -mention.step)
    return tuple(Evidence("tool", item.step, item.text.removesuffix("…")) for item in found)


def put(mapping: dict[str, V], key: str, value: V, most: int) -> None:
    """Makes the key the newest, and forgets the oldest past the cap."""
    mapping.pop(key, None)
    mapping[key] = value
    if len(mapping) > most:
        del mapping[next(iter(mapping))]


def listed(steps: list[int]) -> str:
    *earlier, last = map(str, dict.fromkeys(steps))
    return f"steps {', '.join(earlier)} and {last}" if earlier else f"step {last}"
