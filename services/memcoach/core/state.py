"""What is kept of a session between reviews.

All of it is stored, so a field can only be added, and `name=` keeps the name that it is stored by.
"""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct, field

from memcoach.core.bank import Bank
from memcoach.core.correction import Correction, Marked
from memcoach.core.lesson_memory import LessonMemory
from memcoach.core.rule_memory import RuleMemory
from memcoach.core.vet_result import VetResult
from memcoach.wire import limits
from memcoach.wire.messages import (
    Ban,
    Cue,
    Decision,
    FailedCall,
    Objection,
    Recap,
    Reminder,
    Sent,
    Step,
    Vetting,
)


class Arrival(Struct, frozen=True):
    """A message as ingested. `number` is its step number, or else the last step's before it."""

    message: Sent
    number: int
    # It has the idempotency key of an earlier message, and only moves its writer's counter.
    duplicate: bool = False
    late: bool = False
    # It was ingested again from the stream, after the store lost it.
    recovered: bool = False
    # How many of its writer's messages just before it were given up on.
    missing: int = 0
    # Where the stream has it and since when, in microseconds, and the trace that it is part of.
    position: int = 0
    time: int = 0
    trace: str = ""
    # These are no messages of the stream. Each comes with an empty receipt.
    vet: VetResult | None = None
    correction: Correction | None = None


class Numbered(Struct, frozen=True, omit_defaults=True):
    """A step as the tail keeps it: clipped for the policy, with our own words taken out."""

    number: int
    step: Step
    # Where the stream has the whole step, if it was clipped under a policy that vets.
    position: int = 0


def steps_of(batch: Iterable[Arrival]) -> list[Numbered]:
    """The batch's steps, as they were sent."""
    fresh = (arrival for arrival in batch if not arrival.duplicate)
    return [Numbered(a.number, a.message) for a in fresh if isinstance(a.message, Step)]


class PastReminder(Struct, omit_defaults=True):
    """A reminder that was made. `at` counts agent steps, and `keys` stand for its evidence."""

    id: str
    text: str
    at: int
    keys: tuple[str, ...] = ()
    fate: Literal["waiting", "shown", "expired", "replaced"] = "waiting"


class Schedule(Struct, omit_defaults=True):
    """When the model looks next. `credit`, `reviewed_at` and `look_at` count agent steps."""

    credit: int = 0
    reviewed_at: int = 0
    triggers: list[str] = []
    look_at: int | None = None
    look_after: str | None = None
    # Reviews in a row that failed because of what the prompt held.
    prompt_failures: int = field(default=0, name="choked")
    # The count of agent steps at the last vet, and how much of the cap on vets is used up.
    vetted_at: int = -1
    vet_debt: int = 0

    def add(self, triggers: Iterable[str]) -> None:
        self.triggers += [name for name in triggers if name not in self.triggers]

    def drop(self, triggers: Iterable[str]) -> None:
        dropped = set(triggers)
        self.triggers = [name for name in self.triggers if name not in dropped]

    def pending(self, agent_steps: int, interval: int) -> list[str]:
        return self.triggers + (["interval"] if agent_steps - self.reviewed_at >= interval else [])


class OpenObjection(Struct, frozen=True):
    """An objection that has not been reported as shown. `at` counts agent steps."""

    objection: Objection
    call_id: str
    label: str
    at: int


class Turn(Struct, frozen=True):
    """One model review inside a window: the last step that it read, and what it did."""

    through: int
    notes: str


class Window(Struct):
    """The part of a `fleet` prompt that only grows: the bank as it was, and the reviews since."""

    bank: str
    after: int
    turns: list[Turn] = []
    chars: int = 0


class Family(Struct):
    """A child session's place. `parent` and `root` are session ids."""

    parent: str
    root: str
    inherited: bool = False


class Enrolment(Struct, frozen=True):
    """A session's part in an experiment. Its arm is its policy; `since` is in microseconds."""

    experiment: str
    control: bool
    since: int
    # Those that its arm was drawn by. A child has none, and a worker of release 1 drops them.
    weights: dict[str, float] = {}


class State(Struct, omit_defaults=True):
    format: int
    policy: str = ""
    started: bool = False
    finished: bool = False
    score: float | None = None
    budget: float | None = None
    writes: dict[str, bool] = {}
    # The parts of the start that are still empty.
    lacks: list[str] = []
    scope: str | None = None
    labels: dict[str, str] = {}
    shadow: bool = False
    # Whether an operator has muted it, and when that was last switched.
    muted: bool = False
    switched_at: int = 0
    # The `changed_at` of the tenant's standing settings that it follows.
    standing_at: int = 0
    enrolment: Enrolment | None = None
    family: Family | None = None
    # When this session or a relative last changed something, as far as this session knows.
    changed_at: int = 0

    # The last step answered, and the last seen by the model. Step 0 is the task; -1 is none yet.
    answered: int = -1
    seen: int = -1
    agent_steps: int = 0
    # The last counter answered for each recent writer.
    writers: dict[str, int] = {}

    bank: Bank = Bank()
    rule_memory: RuleMemory = field(default_factory=RuleMemory, name="digest")
    schedule: Schedule = field(default_factory=Schedule, name="pace")
    window: Window | None = None
    # None unless the session shares lessons, in a scope or a family.
    lessons: LessonMemory | None = None

    waiting: Reminder | None = None
    past_reminders: list[PastReminder] = field(default_factory=list, name="said")
    bans: list[Ban] = []
    cues: list[Cue] = []
    cues_issued: int = 0
    # Kept so that they are recognised as ours if a host passes them back in a step.
    fired_cue_texts: list[str] = field(default_factory=list, name="spent")
    failures: dict[str, FailedCall] = {}
    placed: dict[str, str] = {}
    vetting: Vetting = Vetting()
    objections: list[OpenObjection] = []
    # The latest calls that went through, each with the count of agent steps by then.
    went_through: dict[str, int] = {}

    # The latest verdict.
    decision: Decision = "skipped"
    first: int = 0
    degraded: str | None = None
    recap: Recap | None = None

    reminders: int = 0
    # None until the first reminder, and for good once release 1 has handled one uncounted.
    reminders_shown: int | None = None
    warnings: int = 0
    model_calls: int = 0
    cost: float = 0.0
    priced: bool = True
    # For an experiment's report: the agent steps that the rules answered for the model, by cause,
    # and whether an operator ever muted the session.
    degraded_steps: dict[str, int] = {}
    was_muted: bool = False
    marks: dict[str, Marked] = {}

    @property
    def in_shadow(self) -> bool:
        """Whether all that the agent would be told is only recorded."""
        return self.shadow or self.muted

    @property
    def reminded_at_last_step(self) -> bool:
        return any(past.id == f"r{self.answered}" for past in self.past_reminders)

    def fill_in(self, scope: str | None, labels: Mapping[str, str]) -> None:
        """Takes the scope if there is none yet, and each new label that there is room for."""
        self.scope = self.scope or scope
        new = [(key, value) for key, value in labels.items() if key not in self.labels]
        self.labels = self.labels | dict(new[: limits.LABELS - len(self.labels)])

    def count_degraded(self, cause: str, steps: int) -> None:
        self.degraded_steps[cause] = self.degraded_steps.get(cause, 0) + steps

    def lower_budget(self, dollars: float | None) -> None:
        if dollars is not None and (self.budget is None or dollars < self.budget):
            self.budget = dollars
