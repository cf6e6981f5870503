"""The same call gives the same result again and again, and the agent is not waiting or paging."""

import re

from memcoach.core.calls import names, output
from memcoach.core.calls.actions import Action, short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.policies.rules import purpose
from memcoach.core.rule_memory import Advice, Mention, RuleMemory, cite, listed
from memcoach.wire.text import one_line

# An agent that is learning other things in between may look again more often.
_TIMES, _TIMES_WHILE_LEARNING = 3, 5
_REMEMBERED = 12
# The first digit stands outside the choice, which lets the search skip from digit to digit.
_CLOCK = re.compile(
    r"""
    \d (?: (?<![\d.]\d) \d* (?:\.\d+)? \ ? (?:m?s|seconds)\b    # a duration
         | \d:\d\d:\d\d (?:\.\d+)? )                            # a time of day
    """,
    re.X,
)


def outcome_key(attempt: Attempt) -> str:
    """The same for the same call with the same result, whatever times the result gives."""
    text = attempt.output or ""
    result = _CLOCK.sub("", text if len(text) < 1_000 else text[:300] + text[-700:])
    # A result that is nothing but a time was asked for as one.
    result = result if any(map(str.isalnum, result)) else text
    return short_hash(f"{purpose.key(attempt.action)}\n{len(text) // 100}\n{result}")


def note(memory: RuleMemory, number: int, attempt: Attempt, key: str) -> Advice | None:
    action, text = attempt.action, attempt.output
    steps = [item.step for item in memory.recent if item.text == key]
    if number in steps or not action.body:
        return None
    memory.recent = [*memory.recent[1 - _REMEMBERED :], Mention(number, key)]
    pages = _pages(action) and not attempt.error
    if not steps or pages:
        # A change not made before may be progress. One that is made again is part of the loop.
        memory.learned_at = number
        memory.novel_at = number if attempt.changed or pages else memory.novel_at
        return None
    steps = [earlier for earlier in steps if earlier >= memory.novel_at]
    is_learning = bool(steps) and memory.learned_at > steps[-1]
    if text is None or len(steps) + 1 < (_TIMES_WHILE_LEARNING if is_learning else _TIMES):
        return None
    quote, steps = one_line(attempt.error or output.last_line(text), 160), [*steps[-3:], number]
    return Advice(
        f"loop {purpose.key(action)}",
        f"`{action.label}` has given the same result at {listed(steps)}, with no new change in"
        " between" + (f': "{quote}"' if quote else "."),
        cite(*(Mention(step, quote) for step in steps)),
    )


def _pages(action: Action) -> bool:
    """Whether the call moves on each time, although its result reads the same."""
    if action.is_shell:
        said = [*action.commands[-1].operands[:2], action.body] if action.commands else []
    else:
        said = [action.tool, *(value for value in action.fields.values() if isinstance(value, str))]
    short = (text for text in said if len(text) < 20 or text == action.tool)
    moves = any(not names.PAGING_WORDS.isdisjoint(name_words(text)) for text in short)
    return moves and not (action.is_shell and action.effect is Effect.READ)
