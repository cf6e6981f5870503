"""Every message on the bus. `schemas/v1/` is generated from these classes and their docstrings.

Readers ignore unknown fields, so a release may add an optional field but never change one.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from memcoach.wire import limits
from memcoach.wire.lookups import Briefed, Recalled
from memcoach.wire.session_labels import KEY_PATTERN

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARS)]
Writer = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]*$(?!\n)", max_length=64)]
Counter = Annotated[int, Meta(ge=0, le=2**40)]
Shown = Annotated[tuple[Name, ...], Meta(max_length=limits.SHOWN)]
LabelKey = Annotated[str, Meta(pattern=KEY_PATTERN, max_length=limits.LABEL_KEY_CHARS)]
Labels = Annotated[dict[LabelKey, Name], Meta(max_length=limits.LABELS)]
Bar = Annotated[
    int,
    Meta(
        ge=0, le=10**9, description="Seconds in which the id cannot be used again. 0 lifts a bar."
    ),
]
Decision = Literal["remind", "silent", "skipped"]
Muted = Literal["shadow", "off"]
Mark = Literal["useful", "wrong"]
Source = Literal["task", "tool", "user", "inference"]


class Tool(Struct, frozen=True, omit_defaults=True):
    """One of the agent's tools.

    `writes` says whether it changes anything, and `consequential` whether its calls are worth a
    vet. Null leaves it to the coach.
    """

    name: Name
    description: str = ""
    writes: bool | None = None
    consequential: bool | None = None


class Call(Struct, frozen=True, omit_defaults=True):
    """A tool call and its result. A null `failed` is unknown; a `held` call never ran."""

    tool: Name
    arguments: Any = None
    result: str | None = None
    failed: bool | None = None
    id: Name | None = None
    held: bool = False


class _Sent(Struct, frozen=True, kw_only=True, omit_defaults=True):
    writer: Annotated[Writer, Meta(description="A random id of the sending handle.")] = ""
    seq: Annotated[Counter, Meta(description="The writer's counter: 1, 2, 3, and so on.")] = 0
    key: Annotated[Name | None, Meta(description="An idempotency key.")] = None


class Start(_Sent, frozen=True, kw_only=True, tag="start"):
    """Step 0 of a session. A later start only fills in what the session lacks.

    `budget`, in US dollars, can only lower the deployment's budget for a session. `parent` is the
    id of the session whose subagent this is. A `replayed` session is no live agent's, so it is
    neither shadowed nor part of an experiment.

    `scope` names the surroundings that it shares with other sessions, such as a repository.
    `labels` are for finding, counting and erasing it, and no model sees them. A child has its
    parent's scope and labels, where it gives none of its own.
    """

    task: str = ""
    instructions: str = ""
    tools: Annotated[tuple[Tool, ...], Meta(max_length=limits.TOOLS)] = ()
    policy: Name | None = None
    budget: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    parent: Annotated[str, Meta(min_length=1, max_length=limits.SESSION_BYTES)] | None = None
    replayed: bool = False
    scope: Name | None = None
    labels: Labels = {}


class Kept(Struct, frozen=True, omit_defaults=True):
    """What the agent still sees after a compaction: the task, the instructions, and all that the
    user said in this many of the latest `steps`."""

    task: bool = False
    instructions: bool = False
    steps: Annotated[int, Meta(ge=0, le=2**31)] = 0


class Step(_Sent, frozen=True, kw_only=True, tag="step"):
    """What happened between two model calls of the agent.

    `failed` means that the host rejected the reply, `compacted` that it shortened the agent's
    context. `review` forces a review. `shown` lists the reminders and warnings that the agent saw
    before it replied.
    """

    agent: str = ""
    calls: Annotated[tuple[Call, ...], Meta(max_length=limits.CALLS)] = ()
    observation: str = ""
    user: str = ""
    failed: bool = False
    compacted: bool = False
    kept: Kept | None = None
    review: bool = False
    shown: Shown = ()

    @property
    def acted(self) -> bool:
        """Whether this is an agent step. Only those count toward intervals and freshness."""
        return bool(self.agent or self.calls or self.observation or self.failed)


class Receipt(_Sent, frozen=True, kw_only=True, tag="receipt"):
    """Reports reminders and warnings as shown, ahead of the next step. It is no step itself.

    `placed` is text that the sender put into its agent's history, by anchors of its own choosing.
    The coach keeps it as it is, so that the next process can rebuild that history.

    `vetting` says that the sender vets its agent's replies, and `user_turn` that the agent now
    waits for its user. `unvetted` gives the id of each vet that got no answer in time, and why.
    `marks` says what the host thought of reminders, by their ids.
    """

    shown: Shown = ()
    placed: Annotated[dict[Name, str], Meta(max_length=limits.PLACED)] = {}
    vetting: bool = False
    user_turn: bool = False
    unvetted: Annotated[dict[Name, Name], Meta(max_length=limits.SHOWN)] = {}
    marks: Annotated[dict[Name, Mark], Meta(max_length=limits.MARKS)] = {}


class End(_Sent, frozen=True, kw_only=True, tag="end"):
    """Ends a session and asks for its recap."""

    score: float | None = None


class Query(Struct, frozen=True, omit_defaults=True, tag="query"):
    """Asks for a session's state, which comes as a verdict on its reply subject.

    With `take`, the asking writer becomes the holder of the waiting reminder.
    """

    writer: Writer = ""
    take: bool = False


class Vet(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="vet"):
    """Asks the model to read a reply before its calls run. A `vetted` with this `id` answers.

    `asked` gives the indexes of the calls that are consequential. With none, the reply's `text` is
    vetted as a claim that the task is done. The model also reads the writer's messages up to `seq`,
    which the stream must have already. `after` is the number of the step before the reply.
    With `unsure`, the sender does not know the policy yet, and the coach sifts `asked` by it.
    """

    id: Annotated[Writer, Meta(min_length=1)]
    writer: Writer = ""
    seq: Counter = 0
    after: Counter | None = None
    text: str = ""
    calls: Annotated[tuple[Call, ...], Meta(max_length=limits.CALLS)] = ()
    asked: Annotated[tuple[Counter, ...], Meta(max_length=limits.CALLS)] = ()
    unsure: bool = False

    def __post_init__(self) -> None:
        if any(index >= len(self.calls) for index in self.asked):
            raise ValueError("`asked` has an index that `calls` does not")


class Erasure(Struct, frozen=True, omit_defaults=True, tag="erasure"):
    """The stream's record that a session was erased, and whose late steps to refuse."""

    writers: tuple[Writer, ...] = ()
    bar: Bar | None = None


class Evidence(Struct, frozen=True, omit_defaults=True):
    """Where something is known from: a step and a quote from it, and the bank entry if any."""

    source: Source
    step: int = 0
    quote: str = ""
    entry: str | None = None


class Reminder(Struct, frozen=True, omit_defaults=True):
    """Text for the agent, made at `step`. It is stale after `fresh_for` more agent steps."""

    id: str
    text: str
    step: int
    fresh_for: int
    evidence: tuple[Evidence, ...] = ()


class Cue(Struct, frozen=True, omit_defaults=True):
    """A warning armed ahead of time.

    It matches a call of `tool`, or of any if that is `*`, whose arguments hold every string in
    `contains`, in any case and spacing, and whose shell command runs `program`, if that is given.
    `held` has the ids of the calls that it has held already, which it lets pass. Report
    `CUE_ID:CALL_ID` as shown to add one, or the cue's id alone to retire the cue. Only an operator
    withdraws a `pinned` cue.
    """

    id: str
    tool: str
    text: str
    contains: tuple[str, ...] = ()
    program: str | None = None
    evidence: tuple[Evidence, ...] = ()
    held: tuple[str, ...] = ()
    pinned: bool = False


class Ban(Struct, frozen=True, omit_defaults=True):
    """A command, a tool or files that the user or the instructions forbade, in the words `said`.

    If `act` is `use`, `names` are the words of a command or of a tool's name. If it is `change`,
    `edit` (in place), `delete` or `read`, they are patterns of paths. Ignore any other act.
    `allowed` are exceptions. With `until_reply`, the ban ends when the user next speaks. Where a
    ban spares new files, `existing` names those seen to be there. `held` has the ids of the calls
    that it has held already. Report `BAN_ID:CALL_ID` as shown to add one.
    """

    id: str
    act: str
    names: tuple[str, ...]
    said: Evidence
    allowed: tuple[str, ...] = ()
    until_reply: bool = False
    existing: tuple[str, ...] = ()
    held: tuple[str, ...] = ()


class FailedCall(Struct, frozen=True, omit_defaults=True):
    """A call that failed, with no change since.

    `id` is a hash of the tool and its arguments. For a shell it covers only the command, and
    `setting` the rest.
    """

    id: str
    step: int
    error: str
    setting: str = ""


class Recap(Struct, frozen=True, omit_defaults=True):
    """An account of a session for its user. `degraded` says why it may be thinner than usual."""

    text: str
    done: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    open: tuple[str, ...] = ()
    degraded: str | None = None


class Objection(Struct, frozen=True, omit_defaults=True):
    """Why a call should not run as it is. `call` is its index, or null for the reply's text.

    If you hold the call, report `id` as shown. Otherwise the objection may come as a reminder.
    """

    id: str
    text: str
    evidence: tuple[Evidence, ...] = ()
    call: int | None = None


class Vetted(Struct, frozen=True, omit_defaults=True, tag="vetted"):
    """The answer to a vet. `skipped` is the cause for which no model's word is given."""

    id: str
    objections: tuple[Objection, ...] = ()
    skipped: str | None = None


class Vetting(Struct, frozen=True, omit_defaults=True):
    """What a client needs in order to tell which replies to vet.

    `tools` says which are consequential, by the word of the host or the policy, and `flagged` by
    that of the coach. The calls in `passed` are not vetted again before the next step, nor those in
    `held` for as many agent steps as it gives, or until they have run. Report `held:CALL_ID` as
    shown to add one. `unvetted_work` is whether the agent has changed something that no vet has
    read. `active` is whether a client has said that it vets.
    """

    tools: dict[str, bool] = {}
    flagged: tuple[str, ...] = ()
    held: dict[str, int] = {}
    passed: tuple[str, ...] = ()
    unvetted_work: bool = False
    active: bool = False


class Verdict(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="verdict"):
    """The answer to steps `first` to `through`, with all that a client needs to carry on.

    Ignore a verdict whose `revision` is lower than one you hold. `writers` gives the last counter
    covered for each recent writer. Only the writer named in `holder` may show `reminder`.
    `degraded` is the cause for which the rules stood in for the model. `cost` is the session's
    model spend so far, in US dollars; `priced` is false if it leaves out a call of unknown cost.
    `warns` is false under a policy that gives no warnings.
    `muted` says why the agent is given nothing, whatever the decision: the session is in `shadow`,
    as it also is while an operator has muted it, or its coach is `off`. Drop all that you still
    hold then, and the objections of a vet under way. `vetting` is null unless the policy vets.
    `bans` is null only from a worker of release 1.

    The answer to a query also gives the last step `ingested`, which tools were declared to write,
    what unanswered messages report as `shown`, and the writer that `asked` to take, which
    also gets what receipts have `placed`. There `through` is -1 if not even the task is answered.
    """

    revision: int
    decision: Decision
    first: int
    through: int
    writers: dict[str, int] = {}
    reminder: Reminder | None = None
    holder: str = ""
    cues: tuple[Cue, ...] = ()
    bans: tuple[Ban, ...] | None = None
    failures: tuple[FailedCall, ...] = ()
    warns: bool = True
    muted: Muted | None = None
    degraded: str | None = None
    recap: Recap | None = None
    cost: float = 0.0
    priced: bool = True
    asked: str | None = None
    ingested: int | None = None
    writes: dict[str, bool] = {}
    shown: tuple[str, ...] = ()
    placed: dict[str, str] = {}
    vetting: Vetting | None = None


class Problem(Struct, frozen=True, omit_defaults=True, tag="error"):
    """Says why a message was refused. `writer` and `seq` name it where they could be read."""

    code: str
    message: str
    writer: str = ""
    seq: int = 0


Sent = Start | Step | Receipt | End
Answer = Verdict | Vetted | Recalled | Briefed | Problem
# Told of each answer on a session, and of None when answers may have been missed.
Listener = Callable[[Answer | None], None]
