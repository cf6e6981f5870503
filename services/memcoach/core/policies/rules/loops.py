"""Notices the same call giving the same result again and again, unless the agent is polling."""

import re

from memcoach.core.calls import output
from memcoach.core.calls.actions import name_words, short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.shell import Effect, words
from memcoach.core.rule_memory import Advice, Mention, RuleMemory, listed
from memcoach.wire.messages import Evidence, Step
from memcoach.wire.text import one_line

_TIMES, _REMEMBERED = 3, 12
_MONITORS = words("curl docker gh jobs kubectl nvidia-smi pgrep ping ps squeue systemctl tail wget")
_STATUS_WORDS = words("health job progress state status")
_WAITING = re.compile(r"(?i)\b(?:wait(?:ing)? (?:for|until|a)|poll|still running)")
_UNDER_WAY = re.compile(
    r"(?i)\b(?:running|pending|queued|in.progress|processing|waiting|starting|building)\b|\d%"
)
_TIMINGS = re.compile(r"\d+\.\d+ ?m?s\b")


def note(memory: RuleMemory, number: int, step: Step, attempt: Attempt) -> Advice | None:
    action, text = attempt.action, attempt.output
    if action.effect is Effect.WAIT or any(c.effect is Effect.WAIT for c in action.commands):
        memory.recent.clear()
        return None
    if not action.body:
        return None
    result = attempt.error or _TIMINGS.sub("", (text or "")[-1_000:])
    key = short_hash(f"{action.tool}\n{action.body}\n{result}")
    steps = [item.step for item in memory.recent if item.text == key]
    if number in steps:
        return None
    if not steps and attempt.changed:
        # A change not made before may be progress. One that is made again is part of the loop.
        memory.novel_at = number
    memory.recent = [*memory.recent[1 - _REMEMBERED :], Mention(number, key)]
    steps = [earlier for earlier in steps if earlier >= memory.novel_at]
    if len(steps) + 1 < _TIMES or text is None or _polling(step, attempt):
        return None
    quote = attempt.error or output.last_line(text)
    ending = f': "{one_line(quote, 160)}"' if quote else "."
    return Advice(
        f"loop {action.id}",
        f"`{action.label}` has given the same result at {listed([*steps[-3:], number])},"
        f" with nothing new tried in between{ending}",
        (Evidence("tool", number, quote.removesuffix("…")),),
    )


def _polling(step: Step, attempt: Attempt) -> bool:
    action, text = attempt.action, attempt.output or ""
    return bool(
        any(command.program in _MONITORS for command in action.commands[:1])
        or not _STATUS_WORDS.isdisjoint(name_words(action.tool))
        or output.TRANSIENT.search(attempt.error)
        or (not attempt.error and len(text) < 1_000 and _UNDER_WAY.search(text))
        or _WAITING.search(step.agent)
    )
