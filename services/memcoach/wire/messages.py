"""Every message on the bus. `schemas/v1/` is generated from these classes and their docstrings.

Readers ignore unknown fields, so a release may add an optional field but never change one.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from memcoach.wire import limits

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARS)]
Writer = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]*$(?!\n)", max_length=64)]
Counter = Annotated[int, Meta(ge=0, le=2**40)]
Shown = Annotated[tuple[Name, ...], Meta(max_length=limits.SHOWN)]
Decision = Literal["remind", "silent", "skipped"]
Muted = Literal["shadow", "off"]
Source = Literal["task", "tool", "user", "inference"]


class Tool(Struct, frozen=True, omit_defaults=True):
    """One of the agent's tools. `writes` says whether it changes anything; null is unknown."""

    name: Name
    description: str = ""
    writes: bool | None = None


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
    """Step 0 of a session. A later start only fills in a task, instructions or tools left empty.

    `budget`, in US dollars, can only lower the deployment's budget for a session. `parent` is the
    id of the session whose subagent this is. A `replayed` session is no live agent's, so it is
    neither shadowed nor part of an experiment.
    """

    task: str = ""
    instructions: str = ""
    tools: Annotated[tuple[Tool, ...], Meta(max_length=limits.TOOLS)] = ()
    policy: Name | None = None
    budget: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    parent: Annotated[str, Meta(min_length=1, max_length=limits.SESSION_BYTES)] | None = None
    replayed: bool = False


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
    """

    shown: Shown = ()
    placed: Annotated[dict[Name, str], Meta(max_length=limits.PLACED)] = {}


class End(_Sent, frozen=True, kw_only=True, tag="end"):
    """Ends a session and asks for its recap."""

    score: float | None = None


class Query(Struct, frozen=True, omit_defaults=True, tag="query"):
    """Asks for a session's state, which comes as a verdict on its reply subject.

    With `take`, the asking writer becomes the holder of the waiting reminder.
    """

    writer: Writer = ""
    take: bool = False


class Erasure(Struct, frozen=True, omit_defaults=True, tag="erasure"):
    """The stream's record that a session was erased, and whose late steps to refuse."""

    writers: tuple[Writer, ...] = ()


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

    It matches a call of `tool` whose arguments hold every string in `contains`, in any case, and
    whose shell command runs `program`, if that is given. `held` has the ids of the calls that it
    has held already, which it lets pass. Report `CUE_ID:CALL_ID` as shown to add one, or the cue's
    id alone to retire the cue.
    """

    id: str
    tool: str
    text: str
    contains: tuple[str, ...] = ()
    program: str | None = None
    evidence: tuple[Evidence, ...] = ()
    held: tuple[str, ...] = ()


class FailedCall(Struct, frozen=True, omit_defaults=True):
    """A call that failed, with no change since. `id` is a hash of the tool and its arguments."""

    id: str
    step: int
    error: str


class Recap(Struct, frozen=True, omit_defaults=True):
    """An account of a session for its user. `degraded` says why it may be thinner than usual."""

    text: str
    done: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    open: tuple[str, ...] = ()
    degraded: str | None = None


class Verdict(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="verdict"):
    """The answer to steps `first` to `through`, with all that a client needs to carry on.

    Ignore a verdict whose `revision` is lower than one you hold. `writers` gives the last counter
    covered for each recent writer. Only the writer named in `holder` may show `reminder`.
    `degraded` is the cause for which the rules stood in for the model. `cost` is the session's
    model spend so far, in US dollars. `warns` is false under a policy that gives no warnings.
    `muted` says why the agent is given nothing, whatever the decision: the session is in `shadow`,
    or its coach is `off`.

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
    failures: tuple[FailedCall, ...] = ()
    warns: bool = True
    muted: Muted | None = None
    degraded: str | None = None
    recap: Recap | None = None
    cost: float = 0.0
    asked: str | None = None
    ingested: int | None = None
    writes: dict[str, bool] = {}
    shown: tuple[str, ...] = ()
    placed: dict[str, str] = {}


class Problem(Struct, frozen=True, omit_defaults=True, tag="error"):
    """Says why a message was refused. `writer` and `seq` name it where they could be read."""

    code: str
    message: str
    writer: str = ""
    seq: int = 0


Sent = Start | Step | Receipt | End
Answer = Verdict | Problem
# Told of each answer on a session, and of None when answers may have been missed.
Listener = Callable[[Answer | None], None]
