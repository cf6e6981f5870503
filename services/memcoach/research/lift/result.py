"""The row that each session adds to its experiment."""

from msgspec import Struct

from memcoach.core.state import Enrolment, State


class Result(Struct, frozen=True, omit_defaults=True):
    """What an experiment keeps of a session: numbers, and no content. Times are Unix seconds.

    It is stored, so a field can only be added. A child's row only adds to its arm's cost.
    """

    experiment: str
    arm: str
    control: bool
    child: bool
    shadow: bool
    finished: bool
    score: float | None
    steps: int
    reminders: int
    model_calls: int
    cost: float
    started_at: float
    updated_at: float
    priced: bool = True
    # Release 1 stored none of these. `degraded` counts steps by cause.
    weights: dict[str, float] = {}
    degraded: dict[str, int] = {}
    muted: bool = False


def result_of(state: State, enrolment: Enrolment, updated_at: float) -> Result:
    return Result(
        experiment=enrolment.experiment,
        arm=state.policy,
        control=enrolment.control,
        child=state.family is not None,
        shadow=state.shadow,
        finished=state.finished,
        score=state.score,
        steps=state.agent_steps,
        reminders=state.reminders,
        model_calls=state.model_calls,
        cost=state.cost,
        priced=state.priced,
        started_at=enrolment.since / 1e6,
        updated_at=updated_at,
        weights=enrolment.weights,
        degraded=state.degraded_steps,
        muted=state.was_muted,
    )
