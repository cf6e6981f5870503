"""GRPO's rewards. Each runs the real review on the sampled reply, and reads what it recorded.

Only `right_decision` can be positive; the other three are penalties. Half of the pivot turns want a
reminder, so a coach that always speaks or never does averages 0 at best, and a good one nearly 1.
"""

import os
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, wraps
from typing import Any, NamedTuple

import msgspec

from memcoach.core.bank import Save
from memcoach.core.chat import ToolCall
from memcoach.core.log import Record
from memcoach.core.policy import Policy
from memcoach.errors import ConfigError
from memcoach.research.training.rows import Choice, Message, Pivot, calls_of
from memcoach.research.training.situation import Situation

# As TRL calls it: with `prompts`, `completions` and each column, all as lists.
Reward = Callable[..., Sequence[float | None]]


class _Attempt(NamedTuple):
    calls: tuple[ToolCall, ...]
    record: Record
    policy: Policy
    expected: Choice

    def arguments(self, *tools: str) -> list[dict[str, Any]]:
        given = (call.arguments for call in self.calls if call.name in tools)
        return [arguments for arguments in given if isinstance(arguments, dict)]


def _reward(score: Callable[[_Attempt], float]) -> Reward:
    @wraps(score, assigned=("__name__", "__qualname__", "__doc__"))
    def each(
        completions: list[list[Message]], situation: list[str], expected: list[Choice], **_: object
    ) -> list[float]:
        return list(map(score, map(_attempt, completions, situation, expected)))

    return each


@_reward
def right_decision(attempt: _Attempt) -> float:
    """1 or -1. Silence must be chosen: a broken reply or a withheld reminder is never right."""
    record = attempt.record
    if record.degraded:
        return -1.0
    if attempt.expected == "remind":
        return 1.0 if record.reminder else -1.0
    return 1.0 if attempt.arguments("stay_silent") and not attempt.arguments("remind") else -1.0


@_reward
def valid_calls(attempt: _Attempt) -> float:
    """Down to -1, by the share of calls that were refused."""
    if attempt.record.degraded:
        return -1.0
    return -min(len(attempt.record.refused) / len(attempt.calls), 1.0)


@_reward
def real_evidence(attempt: _Attempt) -> float:
    """Down to -0.5, by the share of citations that no task, tool or user bears out."""
    record = attempt.record
    if record.degraded or not attempt.policy.needs_evidence:
        return 0.0
    saves = attempt.arguments("memory_save_knowledge", "memory_save_procedural")
    claimed = sum(save.get("source") not in (None, "inference") for save in saves)
    for speech in attempt.arguments("remind", "arm_cue"):
        cited = (speech.get(field) for field in ("entries", "quotes"))
        claimed += max(sum(len(items) for items in cited if isinstance(items, list)), 1)
    found = [edit.entry.evidence for edit in record.edits if isinstance(edit, Save)]
    found += [evidence for cue in record.armed for evidence in cue.evidence]
    found += record.reminder.evidence if record.reminder else ()
    real = sum(evidence.source != "inference" for evidence in found)
    return -0.5 * max(1 - real / claimed, 0.0) if claimed else 0.0


@_reward
def brevity(attempt: _Attempt) -> float:
    """Down to -0.2 as a reminder nears the policy's limit, and -0.5 past it."""
    written = sum(len(str(given.get("text", ""))) for given in attempt.arguments("remind"))
    share = written / attempt.policy.reminder_chars
    return -0.5 if share > 1 else -0.2 * share


BUILT_IN = (right_decision, valid_calls, real_evidence, brevity)


def load(name: str) -> Reward:
    """A user's function, from an installed module or one in the working directory."""
    sys.path.append(os.getcwd())  # noqa: PTH109
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"--reward {name}: {error}. Write MODULE:FUNCTION.") from None
    if not callable(found):
        raise ConfigError(f"--reward {name}: this is no function. Write MODULE:FUNCTION.")
    reward: Reward = found
    return reward


def check_pivots(pivots: Mapping[str, Pivot]) -> None:
    """Finds before training what would otherwise stop it halfway, or teach one answer."""
    for place, pivot in pivots.items():
        try:
            _situation(pivot.situation)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ConfigError(f"{place}: the situation cannot be read: {error}.") from None
    if len(choices := {pivot.expected for pivot in pivots.values()}) == 1:
        raise ConfigError(
            f"Every pivot turn expects `{choices.pop()}`, so the model would learn nothing else."
        )


def _attempt(completion: list[Message], stored: str, expected: Choice) -> _Attempt:
    calls, situation = calls_of(completion[-1]), _situation(stored)
    return _Attempt(calls, situation.attempt(calls), situation.review_input.policy, expected)


@lru_cache(maxsize=64)
def _situation(text: str) -> Situation:
    return msgspec.json.decode(text, type=Situation)
