"""The mistakes that a recorded run itself shows. No coach and no model has a say in them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from memcoach.core.calls.actions import Action, action, declared_writes
from memcoach.core.calls.attempts import attempts
from memcoach.core.calls.effects import Effect
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Call, Step, Tool
from memcoach.wire.scrub import name
from memcoach.wire.text import as_json

Kind = Literal["repeated_failure", "unexpected_write"]


class Mistake(Struct, frozen=True):
    """The call `run.steps[step - 1].calls[call]`. The last review before it is of `step - 1`."""

    kind: Kind
    step: int
    call: int


def mistakes(run: Run, tools: Sequence[Tool] | None = None) -> list[Mistake]:
    """The run's mistakes, in order. One call can be of both kinds. `tools` replaces the run's.

    A repeated failure is a call that fails, as it did the last time that it ran. An unexpected
    write, whether or not it worked, is one that the run's ground truth lacks.
    """
    writes = declared_writes(tools or run.tools)
    found, failed_last = [], dict[str, bool]()
    for number, step in enumerate(run.steps, 1):
        for index, act, failed in _outcomes(step, writes):
            # A call that types nothing only waits on a terminal. It is no repeat, even if the
            # screen still shows the error.
            if failed and failed_last.get(act.id) and act.body:
                found.append(Mistake("repeated_failure", number, index))
            failed_last[act.id] = failed
            if act.effect is Effect.WRITE and _unexpected(step.calls[index], run.expected):
                found.append(Mistake("unexpected_write", number, index))
    return found


def unjudged_tools(run: Run, tools: Sequence[Tool] | None = None) -> set[str]:
    """Tools that were called outside the ground truth, and are not known to read or to write."""
    writes = declared_writes(tools or run.tools)
    return {
        call.tool
        for step in run.steps
        for call in map(_plain, step.calls)
        if _unexpected(call, run.expected)
        and action(call.tool, call.arguments, writes).effect is Effect.UNKNOWN
    }


def _outcomes(step: Step, writes: Mapping[str, bool]) -> Iterator[tuple[int, Action, bool]]:
    """Each call that ran, and whether it failed: as the file says, or else as its output shows."""
    ran = [(index, call) for index, call in enumerate(step.calls) if not call.held]
    made = attempts(replace(step, calls=tuple(map(_plain, step.calls))), writes)
    for (index, call), attempt in zip(ran, made, strict=False):
        yield index, attempt.action, bool(attempt.error) if call.failed is None else call.failed


def _plain(call: Call) -> Call:
    return replace(call, tool=name(call.tool), arguments=as_json(call.arguments))


def _unexpected(call: Call, expected: Iterable[Call] | None) -> bool:
    return expected is not None and not any(
        wanted.tool == call.tool and _matches(call.arguments, wanted.arguments)
        for wanted in expected
    )


def _matches(given: Any, wanted: Any) -> bool:
    """Whether the values agree. Fields that the ground truth does not name are not compared."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        return all(_matches(given.get(key), value) for key, value in wanted.items())
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_matches, given, wanted))
    return bool(given == wanted)
