"""The agent creates the same record again."""

import re

from memcoach.core.calls import names
from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.language.phrases import listed as phrases
from memcoach.core.language.phrases import words
from memcoach.core.policies.rules import purpose
from memcoach.core.rule_memory import Advice, Creation, Mention, RuleMemory, cite, listed

_REMEMBERED = 8
_SEVERAL = phrases("users", "several")
_NAMED_ID = re.compile(r"(?:\b(?:id|ID|key|number)|_id|Id)\b\"? ?[:=] ?\"?([\w-]{1,60})")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[\w:.+-]*|\d\d:\d\d[\d:.]*|\d[\d.]* ?m?s\b")
_WORD = re.compile(r"[\w-]+", re.A)


def quantities(said: str) -> tuple[str, ...]:
    """The words by which the user may have asked for several of the same."""
    each = words(said[:2_000])
    found = (word for index, word in enumerate(each) if _SEVERAL.length_at(each, index))
    return tuple(dict.fromkeys(found))


def note(memory: RuleMemory, number: int, attempt: Attempt) -> Advice | None:
    action = attempt.action
    if not attempt.succeeded or action.effect is Effect.READ:
        return None
    if not _creates(action):
        # The record may have been deleted or cancelled.
        memory.creations = [] if action.effect is Effect.WRITE else memory.creations
        return None
    made = Creation(purpose.key(action), number, _new_id(action, attempt.output or ""))
    same = [earlier for earlier in memory.creations if earlier.key == made.key]
    # If the same id comes back, the tool knew that it was the same record.
    if not made.id or any(earlier.id == made.id for earlier in same):
        return None
    memory.creations = [*memory.creations[1 - _REMEMBERED :], made]
    # A number that the call itself holds is part of the record, and no count of records.
    is_asked_for = not set(memory.quantities) <= set(words(action.body[:2_000]))
    if not same or same[-1].step == number or is_asked_for:
        return None
    same = [*same[-3:], made]
    text = (
        f"`{action.label}` went through at {listed([each.step for each in same])}, and gave a new"
        f" id each time: {', '.join(each.id for each in same)}."
    )
    evidence = cite(*(Mention(each.step, each.id) for each in same))
    return Advice(f"duplicate {made.key}", text, evidence, urgent=True)


def _creates(action: Action) -> bool:
    """A call with no text in it, such as one that opens a tab, describes no record."""
    if action.is_shell:
        return any("create" in command.operands[:2] for command in action.commands[-1:])
    said = set(name_words(action.tool))
    describes = any(isinstance(value, str | dict | list) for value in action.fields.values())
    is_other = action.files or said & (names.STATUS_WORDS | names.SHELL_WORDS | names.DELETE_VERBS)
    return describes and not is_other and not names.CREATE_VERBS.isdisjoint(said)


def _new_id(action: Action, result: str) -> str:
    """The first id in the result that the call did not give."""
    text = _TIME.sub("", result[:500])
    numbered = [word for word in _WORD.findall(text) if any(map(str.isdigit, word))]
    found = _NAMED_ID.findall(text) or (numbered if len(text) < 200 else [])
    given = set(_WORD.findall(action.body))
    return next((word[:60] for word in found if word not in given), "")
