"""What `memcoach lift --json` and the gateway answer.

`docs/judging/experiments.md` explains each field.
"""

from typing import Literal

from msgspec import Struct

ABANDONED_AFTER = 3600
# The least and the greatest effect that can be planned for.
EFFECTS = 1e-4, 1e12
# A sum of squares of anything larger could overflow.
LARGEST_SCORE = 1e12

Finding = Literal["better", "worse", "no_difference", "pending", "undecided"]
# The worst score and the best.
Scale = tuple[float, float]


class Estimate(Struct, frozen=True):
    """A value and its confidence interval. Where the data cannot give one, the ends are null."""

    value: float
    low: float | None = None
    high: float | None = None


class Comparison(Struct, frozen=True):
    """An arm against the control. `more_sessions` are for the experiment, over all its arms.

    The difference takes no score as a failure. Its interval also holds if that is a success.
    """

    difference: Estimate
    finding: Finding
    more_sessions: int
    summary: str


class Arm(Struct, frozen=True):
    """`success` is the mean score of all but the running sessions, with no score as a failure.

    `degraded` counts the steps that the rules answered for the model, by cause. `muted` sessions
    count as all others do.
    """

    arm: str
    control: bool
    sessions: int
    scored: int
    unscored: int
    abandoned: int
    running: int
    success: Estimate | None
    success_if_scored: float | None
    steps: float | None
    reminders: float | None
    cost: float
    cost_per_session: float | None
    comparison: Comparison | None
    priced: bool = True
    degraded: dict[str, int] = {}
    degraded_share: float | None = None
    muted: int = 0


class ArmInPeriod(Struct, frozen=True):
    """`share` is of new sessions, by the weights. It is null where they were not stored."""

    arm: str
    share: float | None
    sessions: int
    success: float | None


class PeriodReport(Struct, frozen=True):
    """The sessions that started under the same weights, the first at `started_at` (Unix time)."""

    started_at: float
    arms: list[ArmInPeriod]
    fits_weights: bool


class Report(Struct, frozen=True):
    """An experiment's live sessions, or those in shadow. Scores run from `worst` to `best`."""

    experiment: str
    shadow: bool
    binary: bool
    worst: float
    best: float
    effect: float
    arms: list[Arm]
    notes: list[str]
    warnings: list[str] = []
    periods: list[PeriodReport] = []


class Side(Struct, frozen=True):
    """One run's trials of the paired tasks. Each task weighs the same in the means."""

    trials: int
    crashed: int
    success: Estimate
    steps: float
    reminders: float
    cost: float
    priced: bool = True


class Paired(Struct, frozen=True):
    """Two runs of a benchmark, task by task. `domain` is null for all of its domains together."""

    benchmark: str
    domain: str | None
    tasks: int
    baseline: Side
    coached: Side
    difference: Estimate
    better: int
    worse: int


class Published(Struct, frozen=True):
    """Success as the paper reports it. We did not measure these."""

    agent_model: str
    coach_model: str
    baseline: float
    coached: float
    source: str


class Benchmark(Struct, frozen=True):
    """Scores run from `worst`, which is what a crashed trial gets, to `best`."""

    benchmark: str
    worst: float
    best: float
    rows: list[Paired]
    only_baseline: list[str]
    only_coached: list[str]
    paper: list[Published]
    notes: list[str]
