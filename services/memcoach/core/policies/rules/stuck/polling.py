"""The agent keeps asking whether something is done, and the answer never changes."""

from memcoach.core.calls import error_kinds, names, output
from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.language.phrases import listed
from memcoach.core.language.sentences import sentences
from memcoach.core.rule_memory import Advice, Mention, RuleMemory, Streak, cite, put
from memcoach.wire.messages import Step
from memcoach.wire.text import one_line

# How many equal answers are too many, without and with waits in between.
_TOO_MANY, _TOO_MANY_WITH_WAITS = 12, 30
_MOST_STREAKS, _MOST_SENTENCES = 4, 12
_ASKS, _LOOKS = listed("users", "asks_to_poll"), listed("users", "looks")
_REPEATEDLY = listed("users", "repeatedly")
_SAYS_IT_WAITS, _UNDER_WAY = listed("agents", "waits"), listed("results", "under_way")


def is_asked_for(said: str) -> bool:
    return any(
        _ASKS.within(sentence) or (_LOOKS.within(sentence) and _REPEATEDLY.within(sentence))
        for sentence, _ in sentences(said)[:_MOST_SENTENCES]
    )


def is_poll(memory: RuleMemory, step: Step, attempt: Attempt) -> bool:
    """Whether making this call again and again would be a way of waiting."""
    action, text = attempt.action, attempt.output or ""
    if action.effect is Effect.WRITE and not attempt.error:
        return False
    return (
        (memory.polling_asked and not attempt.error)
        or action.effect is Effect.WAIT
        or waits(action)
        or any(command.program in names.MONITORS for command in action.commands[:1])
        or not names.STATUS_WORDS.isdisjoint(name_words(action.tool))
        or (error_kinds.is_passing(attempt.error) if attempt.error else _is_under_way(text))
        or _SAYS_IT_WAITS.within(step.agent[-300:])
    )


def waits(action: Action) -> bool:
    """Whether the call lets time pass."""
    if action.is_shell:
        return not action.commands or any(c.effect is Effect.WAIT for c in action.commands)
    if action.effect is not Effect.WAIT:
        return False
    said = {word for name in action.fields if action.fields[name] for word in name_words(name)}
    return not names.WAIT_WORDS.isdisjoint((*said, *name_words(action.tool)))


def note(memory: RuleMemory, number: int, attempt: Attempt, key: str, first: int) -> Advice | None:
    """Counts a poll whose answer came before, at step `first`. `key` stands for both."""
    action = attempt.action
    if waits(action):
        for other in memory.polls.values():
            other.waits = True
        if action.is_shell and not (attempt.output or "").strip():
            return None
    streak = memory.polls.get(key) or Streak(first, count=1, waits=waits(action))
    streak.count += 1
    put(memory.polls, key, streak, _MOST_STREAKS)
    limit = _TOO_MANY_WITH_WAITS if streak.waits else _TOO_MANY
    if memory.polling_asked or streak.count != limit or attempt.output is None:
        return None
    quote = one_line(attempt.error or output.last_line(attempt.output), 160)
    return Advice(
        f"polling {key}",
        f"`{action.label}` has given the same answer {streak.count} times, from step {streak.first}"
        f" to step {number}" + (f': "{quote}"' if quote else "."),
        cite(Mention(number, quote), Mention(streak.first, quote)),
        urgent=True,
    )


def _is_under_way(text: str) -> bool:
    return len(text) < 1_000 and ("%" in text or _UNDER_WAY.within(text))
