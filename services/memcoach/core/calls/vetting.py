"""Tracks which calls were vetted or held. Clients and reviews share this, so they agree."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.claims import finishes
from memcoach.core.calls.consequences import is_consequential
from memcoach.core.calls.effects import Effect
from memcoach.wire.messages import Objection, Step, Tool, Vetting

# Every claim that the task is done has this id, as an agent words it anew each time.
DONE = "done"
# The index that stands for a reply's text, beside those of its calls.
TEXT = -1
# Before a call's id in `shown`, it reports that the call was held.
HELD = "held:"
# A held call may come again within this many agent steps. Later it is a new proposal.
_HOLD_STEPS = 20
_MOST_IDS = 32


def subject_of(
    proposed: Action, vetting: Vetting, writes: Mapping[str, bool], folder: str = ""
) -> str | None:
    """The id under which the call is vetted, or None if it needs no vet."""
    hands_in = finishes(proposed) and proposed.tool not in vetting.tools
    if hands_in and not proposed.is_shell:
        return DONE
    if is_consequential(proposed, vetting, writes.get(proposed.tool), folder):
        return proposed.id
    return DONE if hands_in else None


def after_start(vetting: Vetting, tools: Iterable[Tool]) -> Vetting:
    declared = {tool.name: tool.consequential for tool in tools if tool.consequential is not None}
    return replace(vetting, tools=vetting.tools | declared)


def after_vet(vetting: Vetting, passed: Iterable[str]) -> Vetting:
    ids = tuple(dict.fromkeys((*vetting.passed, *passed)))
    return replace(vetting, passed=ids[-_MOST_IDS:], unvetted_work=False)


def after_shown(vetting: Vetting, shown: str) -> Vetting:
    if not shown.startswith(HELD):
        return vetting
    held = vetting.held | {shown.removeprefix(HELD): _HOLD_STEPS}
    return replace(vetting, held=dict(list(held.items())[-_MOST_IDS:]))


def after_step(vetting: Vetting, step: Step, made: Sequence[Attempt]) -> Vetting:
    work = [attempt for attempt in made if _is_work(attempt.action)]
    vetted = {*vetting.held, *vetting.passed}
    unvetted = any(attempt.error or attempt.action.id not in vetted for attempt in work)
    if not vetted:
        return replace(vetting, unvetted_work=True) if unvetted else vetting
    ended = {attempt.action.id for attempt in made}
    # More work or a new request makes the next claim a new one. But the step of a claim that was
    # just held may carry the objection as its user's message.
    if work or (step.user and vetting.held.get(DONE) != _HOLD_STEPS):
        ended.add(DONE)
    aged = {id: left - step.acted for id, left in vetting.held.items() if id not in ended}
    return replace(
        vetting,
        held={id: left for id, left in aged.items() if left > 0},
        passed=(DONE,) if DONE in vetting.passed and DONE not in ended else (),
        unvetted_work=vetting.unvetted_work or unvetted,
    )


def _is_work(action: Action) -> bool:
    return action.effect is Effect.WRITE or (action.is_shell and action.effect is Effect.UNKNOWN)


def index_of(objection: Objection) -> int:
    """Of the call that it is about, or `TEXT`."""
    return TEXT if objection.call is None else objection.call
