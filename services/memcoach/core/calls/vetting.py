"""Tracks which calls were vetted or held. Clients and reviews share this, so they agree."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.claims import finishes
from memcoach.core.calls.effects import Effect
from memcoach.wire.messages import Step, Tool, Vetting

# Every claim that the task is done has this id, as an agent words it anew each time.
DONE = "done"
# Before a call's id in `shown`, it reports that the call was held.
HELD = "held:"
_MOST_IDS = 32


def subject_id(action: Action) -> str:
    """The id under which a call is held or passed."""
    return DONE if finishes(action) else action.id


def after_start(vetting: Vetting, tools: Iterable[Tool]) -> Vetting:
    declared = {tool.name: tool.consequential for tool in tools if tool.consequential is not None}
    return replace(vetting, tools=vetting.tools | declared)


def after_vet(vetting: Vetting, ids: Iterable[str]) -> Vetting:
    return replace(vetting, passed=_with(vetting.passed, ids), unvetted_work=False)


def after_shown(vetting: Vetting, shown: str) -> Vetting:
    if not shown.startswith(HELD):
        return vetting
    return replace(vetting, held=_with(vetting.held, [shown.removeprefix(HELD)]))


def after_step(vetting: Vetting, step: Step, made: Sequence[Attempt]) -> Vetting:
    """A pass lasts for one reply. A hold lasts until the call has run, or for a claim until the
    agent has done more work."""
    work = [attempt for attempt in made if _is_work(attempt.action)]
    vetted = {*vetting.held, *vetting.passed}
    unvetted = any(attempt.error or attempt.action.id not in vetted for attempt in work)
    if not vetted:
        return replace(vetting, unvetted_work=True) if unvetted else vetting
    ended = {attempt.action.id for attempt in made} | ({DONE} if work else set())
    claim_stands = DONE in vetting.passed and not (work or step.user)
    return replace(
        vetting,
        held=tuple(id for id in vetting.held if id not in ended),
        passed=(DONE,) if claim_stands else (),
        unvetted_work=vetting.unvetted_work or unvetted,
    )


def _is_work(action: Action) -> bool:
    return action.effect is Effect.WRITE or (action.is_shell and action.effect is Effect.UNKNOWN)


def _with(ids: tuple[str, ...], more: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*ids, *more)))[-_MOST_IDS:]
