"""Feeds a recorded run to a coach as its agent would have, waiting for each verdict."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import anyio
from msgspec.structs import replace

from memcoach.client.coach import Coach
from memcoach.client.session import Session
from memcoach.errors import MemcoachError
from memcoach.settings import Settings
from memcoach.wire.messages import Answer, Recap, Reminder, Start, Step, Verdict, Vet, Vetted


class Wait(NamedTuple):
    """A vet that a step waited for."""

    vet: Vet
    answer: Vetted
    seconds: float


class Answered(NamedTuple):
    """`step` is None for the task. A vet's objections are among the `warnings`."""

    number: int
    step: Step | None
    warnings: list[str]
    verdict: Verdict
    reminder: Reminder | None
    wait: Wait | None = None


def patience(settings: Settings) -> float:
    """Seconds to wait for a verdict. A review is a few calls in a row, each after a wait."""
    return 6 * (settings.model_deadline + settings.slot_wait)


async def await_verdict(
    session: Session, number: int, seconds: float
) -> tuple[Reminder | None, Verdict]:
    # A first short wait is enough to learn that no worker is there at all.
    reminder = await session.reminder(wait=min(seconds, 10))
    if not session._handle.answered and not session._channel.is_down() and seconds > 10:
        reminder = await session.reminder(wait=seconds - 10) or reminder
    if not session._handle.answered or session.verdict is None:
        raise MemcoachError(
            f"No verdict came for step {number} of {session.id}. Is a worker running, with its"
            " Redis? `memcoach up` starts both."
        )
    return reminder, session.verdict


async def _before(session: Session, step: Step, seconds: float) -> tuple[list[str], Wait | None]:
    """What the agent would have been told between its reply and the running of its calls."""
    if step.failed:
        # A host does not vet a reply that it rejects.
        checked = (session.check(call.tool, call.arguments) for call in step.calls)
        return [warning.text for warning in checked if warning], None
    proposal = session._handle.propose(step.agent, step.calls)
    warnings, wait = proposal.warnings, None
    if vet := proposal.vet:
        # A session gives only the warnings, which do not tell a pass from a vet that was skipped.
        heard: list[Answer | None] = []
        link, address = session._channel.link, session._handle.address
        began = anyio.current_time()
        await link.attach(address, heard.append)
        try:
            warnings = await session._vet(proposal, seconds)
        finally:
            await link.detach(address, heard.append)
        answers = (item for item in heard if isinstance(item, Vetted) and item.id == vet.id)
        answer = next(answers, Vetted(vet.id, skipped="unanswered"))
        wait = Wait(vet, answer, anyio.current_time() - began)
    # A user takes long enough to type for a review to end meanwhile.
    await session._channel.wait_for(lambda: session._handle.answered, seconds)
    return [warning.text for warning in warnings], wait


async def feed(
    coach: Coach,
    name: str,
    start: Start,
    steps: Iterable[Step],
    score: float | None,
    seconds: float,
    report: Callable[[Answered], None],
) -> tuple[Recap, Verdict]:
    """Returns the recap, and the last verdict."""
    async with coach._open(name, replace(start, replayed=True)) as session:
        reminder, verdict = await await_verdict(session, 0, seconds)
        report(Answered(0, None, [], verdict, reminder))
        for number, step in enumerate(steps, 1):
            warnings, wait = await _before(session, step, seconds)
            await session._report(step)
            reminder, verdict = await await_verdict(session, number, seconds)
            report(Answered(number, step, warnings, verdict, reminder, wait))
        recap = await session.finish(score, wait=seconds)
        return recap, session.verdict or verdict
