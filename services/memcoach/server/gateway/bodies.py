"""What agents and operators send over HTTP, and what they get back."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from memcoach.client.session import VET_SECONDS
from memcoach.research.lift.report import ABANDONED_AFTER, EFFECTS, Report
from memcoach.wire import limits
from memcoach.wire.messages import (
    Decision,
    Evidence,
    Labels,
    Mark,
    Muted,
    Name,
    Recap,
    Reminder,
    Tool,
)

LONGEST_WAIT = 60

Wait = Annotated[float, Meta(ge=0, le=LONGEST_WAIT, description="Seconds to wait for the verdict.")]
Ignored = Annotated[tuple[str, ...], Meta(description="The request's unknown fields, if any.")]


class NoQuery(Struct):
    pass


class WaitQuery(Struct):
    wait: Wait = 0


class VetQuery(Struct):
    wait: Wait = VET_SECONDS


class FinishQuery(Struct):
    wait: Wait = 30


class ShowQuery(Struct):
    after: Annotated[int, Meta(ge=0, description="Leave steps up to this one out.")] = 0
    reviews_from: Annotated[int, Meta(ge=0, description="Leave reviews of earlier steps out.")] = 0


class StepsQuery(Struct):
    after: Annotated[int, Meta(ge=0, description="Leave steps up to this one out.")] = 0
    limit: Annotated[int, Meta(ge=1, le=200)] = 50


class LiftQuery(Struct):
    experiment: Annotated[str, Meta(max_length=100, description="Default: the latest.")] = ""
    effect: Annotated[float, Meta(ge=EFFECTS[0], le=EFFECTS[1])] | None = None
    abandoned_after: Annotated[int, Meta(ge=0, description="Seconds.")] = ABANDONED_AFTER


class StartBody(Struct):
    """`parent` is the id of the session whose subagent this is. `scope` names the surroundings
    that it shares with other sessions. `labels` are for finding and erasing it."""

    id: Annotated[str, Meta(min_length=1)]
    task: str = ""
    instructions: str = ""
    tools: Annotated[tuple[Tool, ...], Meta(max_length=limits.TOOLS)] = ()
    policy: Name | None = None
    parent: Annotated[str, Meta(min_length=1)] | None = None
    scope: Name | None = None
    labels: Labels = {}


class CallBody(Struct):
    """A tool call. `arguments` and `result` may be any JSON."""

    tool: Name
    arguments: Any = None
    result: Any = None
    failed: bool | None = None
    id: Name | None = None
    held: bool = False


class StepBody(Struct):
    """`failed`: the host rejected the reply. `compacted`: it shortened the context."""

    agent: str | None = None
    calls: Annotated[tuple[CallBody, ...], Meta(max_length=limits.CALLS)] = ()
    observation: str | None = None
    user: str | None = None
    failed: bool = False
    compacted: bool = False
    review: bool = False


class CheckBody(Struct):
    tool: Name
    arguments: Any = None


class ReplyBody(Struct):
    """A reply of the agent whose calls have not run yet."""

    text: str | None = None
    calls: Annotated[tuple[CheckBody, ...], Meta(max_length=limits.CALLS)] = ()


class MarkBody(Struct):
    """`reminder` is a reminder's id."""

    reminder: Annotated[str, Meta(pattern=r"^r[0-9]{1,15}$(?!\n)")]
    mark: Mark


class FinishBody(Struct):
    score: float | None = None


class ToAgent(Struct, kw_only=True):
    ignored: Ignored | UnsetType = UNSET


class Progress(ToAgent):
    """The message is stored. If it is also `answered`, the verdict's decision follows.

    `steps` counts the session's steps so far, and is null while the coach cannot tell. `muted`
    says why the agent is given nothing: the session is in `shadow`, as it also is while an operator
    has muted it, or its coach is `off`.
    """

    answered: bool = False
    steps: int | None = None
    decision: Decision | None = None
    degraded: str | None = None
    reminder_waiting: bool = False
    muted: Muted | None = None


class Taken(ToAgent):
    reminder: Reminder | None


class WarningBody(Struct):
    text: str
    evidence: tuple[Evidence, ...]


class Checked(ToAgent):
    warning: WarningBody | None


class CallVetted(Checked):
    """`skipped` is the cause for which the model gave no word on a consequential call."""

    skipped: str | None


class ReplyWarning(WarningBody):
    """`call` is the index of the call to hold, or null if the reply's text is at fault."""

    call: int | None


class ReplyVetted(ToAgent):
    """`skipped` is the cause for which the model gave no word on a consequential reply."""

    warnings: list[ReplyWarning]
    skipped: str | None


class Finished(ToAgent):
    """`recap` is null if the wait ended first. Finishing again is safe, and waits again."""

    recap: Recap | None


class Lift(Struct):
    """`reports` are of one experiment. `experiments` names them all, the latest active first.

    `planned` is the one in the settings, which may have no results yet.
    """

    tenant: str
    experiments: list[str]
    reports: list[Report]
    planned: str | None = None
