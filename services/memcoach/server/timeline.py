"""A step as an operator sees it: as it was sent, with what the coach reads into it."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from memcoach.core.calls.attempts import attempts
from memcoach.core.state import Numbered
from memcoach.wire.messages import Step


class InferredFailure(Struct, frozen=True, omit_defaults=True):
    """An error in output that the host did not mark as failed.

    `call` is the index of its call, or null for output that belongs to none.
    """

    error: str
    call: int | None = None


class TimelineStep(Struct, frozen=True, omit_defaults=True):
    number: int
    step: Step
    inferred: tuple[InferredFailure, ...] = ()


def timeline_of(steps: Iterable[Numbered], writes: Mapping[str, bool]) -> list[TimelineStep]:
    """`writes` says which of the session's tools were declared to write."""
    return [TimelineStep(item.number, item.step, _inferred(item.step, writes)) for item in steps]


def _inferred(step: Step, writes: Mapping[str, bool]) -> tuple[InferredFailure, ...]:
    # There is an attempt for each call that ran, and then maybe one for the rest of the output.
    ran = [index for index, call in enumerate(step.calls) if not call.held]
    return tuple(
        InferredFailure(attempt.error, index)
        for index, attempt in zip([*ran, None], attempts(step, writes), strict=False)
        if attempt.error and (index is None or not step.calls[index].failed)
    )
