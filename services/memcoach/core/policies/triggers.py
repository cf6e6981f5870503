"""Decides when the model reviews.

`paper` goes by its interval alone. `fleet` earns one credit for each agent step and pays
`steps_per_call` for each call. A trigger that it cannot afford yet stays pending.
"""

from collections.abc import Iterable

from memcoach.core.log import Record
from memcoach.core.policy import Policy
from memcoach.core.state import State
from memcoach.wire.messages import Step

# In calls. A session starts with enough for the task and one early event.
_OPENING, _MOST_SAVED = 2, 3
# The host's own wishes are never put off.
_UNCONDITIONAL = frozenset({"task", "forced", "end"})
# Failures that the same prompt would meet again.
_CHOKES = frozenset({"model_refused", "model_context", "model_truncated"})


def note_start(state: State, policy: Policy) -> None:
    state.pace.credit += _OPENING * policy.steps_per_call


def note_task(state: State, policy: Policy) -> None:
    if policy.uses_model:
        _add(state, ["task"])


def note_step(state: State, policy: Policy, step: Step, signals: Iterable[str]) -> None:
    pace = state.pace
    if policy.uses_model and step.review:
        _add(state, ["forced"])
    if policy.method != "fleet":
        return
    if step.acted:
        pace.credit = min(pace.credit + 1, _MOST_SAVED * policy.steps_per_call)
    _add(state, signals)
    if step.compacted:
        _add(state, ["compacted"])
    awaited = any(call.tool == pace.look_after and not call.held for call in step.calls)
    if awaited or (pace.look_at is not None and state.agent_steps >= pace.look_at):
        _add(state, ["asked"])


def due(state: State, policy: Policy, *, ending: bool) -> list[str]:
    if not policy.uses_model:
        return []
    pace, paced = state.pace, policy.method == "fleet"
    found = list(pace.triggers)
    # The first lookups settle facts that the whole run leans on, so the first interval is short.
    early = paced and pace.reviewed_at == 0
    interval = min(policy.first_interval, policy.interval) if early else policy.interval
    if state.agent_steps - pace.reviewed_at >= interval:
        found.append("interval")
    if not paced:
        return found if state.seen < state.answered or "task" in found else []
    if ending:
        found.append("end")
    # Writes are routine in coding runs. Alone, they leave a call in hand for a failure or a loop.
    price = policy.steps_per_call * (2 if found == ["write"] else 1)
    return found if pace.credit >= price or not _UNCONDITIONAL.isdisjoint(found) else []


def settle(state: State, policy: Policy, record: Record) -> None:
    """Pays for a model review. One that failed is tried again as soon as it can be afforded."""
    pace = state.pace
    answered = sum(1 for usage in record.usage if usage.output)
    # A local server reports a malformed call as an error, with no usage. That was an answer too.
    calls = max(answered, 1) if record.degraded in (None, "model_invalid") else answered
    pace.credit = max(pace.credit - calls * policy.steps_per_call, 0)
    pace.choked = pace.choked + 1 if record.degraded in _CHOKES else 0
    if pace.choked >= 2 and state.seen < state.answered:
        # Something in these steps stops the model, and would stop it for ever.
        record.omitted.append((state.seen + 1, state.answered))
        state.seen, state.window, pace.choked = state.answered, None, 0
    if record.degraded:
        pace.triggers = ["retry"]
    else:
        pace.triggers, pace.reviewed_at = [], state.agent_steps


def _add(state: State, names: Iterable[str]) -> None:
    state.pace.triggers += [name for name in names if name not in state.pace.triggers]
