"""Keeps track of work that never ran because the host rejected the reply that held it.

The next reply is nearly always valid, so a rejection alone needs no reminder. The harm comes when
the agent carries on as if the rejected commands had run.
"""

import re
from collections.abc import Mapping

from memcoach.core.calls import error_kinds, output
from memcoach.core.calls.actions import action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect
from memcoach.core.calls.paths import basename
from memcoach.core.rule_memory import Advice, Mention, RuleMemory, cite, listed, put
from memcoach.wire.messages import Step
from memcoach.wire.text import one_line

_MOST_FILES = 8
_FORGET_AFTER = 15
# After this many rejections in a row, the host's own message is plainly not getting through.
_HABIT = 3
_TOPIC = "rejected replies"
_FENCED_SHELL = re.compile(r"```\w*(?:sh|shell)\w*[ \t]*\n(.*?)\n```", re.S)


def note_rejection(
    memory: RuleMemory, number: int, step: Step, writes: Mapping[str, bool]
) -> Advice | None:
    proposed = [action(call.tool, call.arguments, writes) for call in step.calls] or [
        action("shell", script, {}) for script in _FENCED_SHELL.findall(step.agent)[:20]
    ]
    # Last to first, so that a file is put down to the command that would have created it.
    for act in reversed(proposed):
        for file in act.files if act.effect is Effect.WRITE else ():
            if file not in act.removed and re.search(r"\w", basename(file)):
                put(memory.unwritten, basename(file)[:100], Mention(number, act.label), _MOST_FILES)

    memory.rejections = [*memory.rejections[1 - _HABIT :], number]
    if not is_habit(memory, number):
        return None
    reason = one_line(step.observation.strip().partition("\n")[0], 200)
    text = f"The replies at {listed(memory.rejections)} were all rejected, and nothing in them ran."
    if memory.unwritten:
        text += f" Writes lost so far: {', '.join(f'`{name}`' for name in memory.unwritten)}."
    if reason:
        text += f" The rule still holds for every reply: {output.quoted(reason)}"
    evidence = cite(*(Mention(at, reason if at == number else "") for at in memory.rejections))
    # The host repeats the rule itself at each rejection, so the coach does it only once.
    return None if _TOPIC in memory.told else Advice(_TOPIC, text, evidence)


def is_habit(memory: RuleMemory, number: int) -> bool:
    """Whether this step ends a run of rejected replies."""
    return len(memory.rejections) >= _HABIT and number - memory.rejections[0] < _HABIT


def note_attempt(memory: RuleMemory, number: int, attempt: Attempt) -> Advice | None:
    """A reminder if the attempt counted on a write that was in a rejected reply."""
    for name, lost in list(memory.unwritten.items()):
        if _misses(attempt.error, name):
            del memory.unwritten[name]
            if attempt.action.commands and attempt.action.commands[0].program == "rm":
                return None
            return Advice(
                f"unwritten {name}",
                f"`{name}` was never written: the reply at step {lost.step} was rejected, so"
                f" `{lost.text}` did not run, and nor did anything else in it.",
                cite(Mention(number, attempt.error), lost),
                urgent=True,
            )
        runs = attempt.action.effect is Effect.UNKNOWN and attempt.action.tool
        if runs and number == lost.step + 1 and name not in attempt.action.body:
            # The agent went straight on to the next thing, as if the write had been made.
            return Advice(
                f"unwritten {name}",
                f"The reply at step {lost.step} was rejected, so `{lost.text}` never ran. Step"
                f" {number} ran without that change to `{name}`.",
                cite(Mention(number, attempt.action.label), lost),
                urgent=True,
            )
        rewritten = attempt.changed and (name in attempt.action.body)
        if rewritten or number - lost.step > _FORGET_AFTER:
            del memory.unwritten[name]
    return None


def _misses(error: str, file: str) -> bool:
    if error_kinds.missing_module(error) == file.removesuffix(".py"):
        return True
    is_named = file in error and re.search(rf"(?<![\w.-]){re.escape(file)}(?![\w-])", error)
    return bool(is_named) and error_kinds.is_missing_file(error)
