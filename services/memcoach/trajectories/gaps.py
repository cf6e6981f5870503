"""Says what a file's runs lack, so that a coach's silence is not taken for a clean run."""

from collections import Counter
from collections.abc import Iterator, Sequence

from memcoach.trajectories.run import Run
from memcoach.wire.text import one_line

_KINDS_NAMED = 8


def gaps(runs: Sequence[Run]) -> Iterator[str]:
    if unread := sum((Counter(run.unread) for run in runs), Counter[str]()):
        kinds = ", ".join(f"{one_line(k, 60)} ({n})" for k, n in unread.most_common(_KINDS_NAMED))
        yield f"{unread.total()} not understood: {kinds}{', …' * (len(unread) > _KINDS_NAMED)}"
    if untasked := sum(not run.task.strip() for run in runs):
        which = f" in {untasked} of {len(runs)} runs" if len(runs) > 1 else ""
        yield f"no task was found{which}, so the coach cannot know what was asked"
    if not any(run.steps for run in runs):
        yield "no reply of the agent's was found"
    calls = sum(len(step.calls) for run in runs for step in run.steps)
    if unanswered := sum(map(_unanswered, runs)):
        yield f"no result was found for {unanswered} of {calls} calls, so their failures go unseen"


def _unanswered(run: Run) -> int:
    """A run may end on a call, and some hosts give one observation for all the calls of a step."""
    steps = (step for step in run.steps[:-1] if not step.observation)
    return sum(call.result is None for step in steps for call in step.calls)
