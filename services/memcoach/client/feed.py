"""Feeds a recorded run to a coach as its agent would have, waiting for each verdict."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from memcoach.client.coach import Coach
from memcoach.client.session import Session
from memcoach.client.values import CallWarning
from memcoach.errors import MemcoachError
from memcoach.settings import Settings
from memcoach.wire.messages import Recap, Reminder, Start, Step, Verdict


class Answered(NamedTuple):
    """`step` is None for the task."""

    number: int
    step: Step | None
    warnings: list[str]
    verdict: Verdict
    reminder: Reminder | None


def patience(settings: Settings) -> float:
    """Seconds to wait for a verdict. A review is a few calls in a row, each after a wait."""
    return 6 * (settings.model_deadline + settings.slot_wait)


async def await_verdict(
    session: Session, number: int, seconds: float
) -> tuple[Reminder | None, Verdict]:
    # A first short wait is enough to learn that no worker is there at all.
    reminder = await session.reminder(wait=min(seconds, 10))
    if not session._handle.answered and not session._down() and seconds > 10:
        reminder = await session.reminder(wait=seconds - 10) or reminder
    if not session._handle.answered or session.verdict is None:
        raise MemcoachError(
            f"No verdict came for step {number} of {session.id}. Is a worker running, with its"
            " Redis? `memcoach up` starts both."
        )
    return reminder, session.verdict


async def _before(session: Session, step: Step, seconds: float) -> list[CallWarning]:
    """What the agent would have been told between its reply and the running of its calls."""
    if step.failed:
        # A host does not vet a reply that it rejects.
        return list(filter(None, (session.check(call.tool, call.arguments) for call in step.calls)))
    proposal = session._handle.propose(step.agent, step.calls)
    warnings = await session._vet(proposal, seconds)
    # A user takes long enough to type for a review to end meanwhile.
    await session._wait_for(lambda: session._handle.answered, seconds)
    return warnings


async def feed(
    coach: Coach,
    name: str,
    start: Start,
    steps: Iterable[Step],
    score: float | None,
    seconds: float,
    report: Callable[[Answered], None],
) -> tuple[Recap, float]:
    """Returns the recap, and what the run cost."""
    async with coach._open(name, replace(start, replayed=True)) as session:
        reminder, verdict = await await_verdict(session, 0, seconds)
        report(Answered(0, None, [], verdict, reminder))
        for number, step in enumerate(steps, 1):
            warnings = [warning.text for warning in await _before(session, step, seconds)]
            await session._report(step)
            reminder, verdict = await await_verdict(session, number, seconds)
            report(Answered(number, step, warnings, verdict, reminder))
        recap = await session.finish(score, wait=seconds)
        return recap, (session.verdict or verdict).cost
