"""Follows each error from when it first shows to what fixes it, and notices when it comes back."""

import re

import msgspec

from memcoach.core.calls import output
from memcoach.core.calls.actions import Action, short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.shell import Effect, basename
from memcoach.core.policies.rules import wording
from memcoach.core.rule_memory import Advice, KnownError, Mention, RuleMemory, put
from memcoach.wire.text import as_text, one_line

_MOST = 16
# An error earns a reminder at this many strikes. It gets two each time that it shows, one if the
# same call was rerun after an edit, and none if that call is a test.
_STRIKES = 6
# In steps. Past this, a call that works is not taken for an error's fix, nor one that fails for
# the same spell of it.
_NEAR = 12
_VOLATILE = re.compile(r"0x[0-9a-f]+|(?<![A-Za-z_\d])\d+(?:\.\d+)?")
# These say too little to be the same error when they come from another call.
_VAGUE = re.compile(r"SyntaxError|IndentationError|AssertionError$|no output$|\d{9}")
_TEST_RUNNER = re.compile(r"(?i)test|spec\b|\b(?:tox|nox|check|jest|mocha)\b")


def identify(attempt: Attempt, number: int) -> tuple[str, KnownError]:
    """The key that the attempt's error is kept under, and what would be kept if it is new."""
    error, action = attempt.error, attempt.action
    new = KnownError(error, Mention(number, action.label))
    if missing := output.MISSING_COMMAND.search(error):
        new.kind = "command"
    elif missing := output.MISSING_MODULE.search(error):
        new.kind = "module"
    if missing:
        new.name = next(filter(None, missing.groups()))[:80]
        return f"missing {new.kind} {new.name}", new
    scope = action.tool if not action.is_shell or _is_telling(error) else action.id
    return f"error {short_hash(scope + _VOLATILE.sub('#', error))[:6]}", new


def note_failure(
    memory: RuleMemory, number: int, attempt: Attempt
) -> tuple[list[str], Advice | None]:
    """Returns the errors touched, this one's key last, and a reminder if it has come back."""
    action = attempt.action
    key, new = identify(attempt, number)
    known = memory.errors.get(key, new)
    put(memory.errors, key, known, _MOST)
    if number in known.steps:
        return [key], None
    touched = [*_overtaken(memory, key, attempt), key]

    unchanged = memory.change_count == known.changes_before
    plain_retry = known.open and unchanged and known.call == action.id
    retest = not unchanged and _is_test(attempt)
    rerun = not unchanged and action.is_shell and known.call == action.id
    returned = not known.open
    if returned or (known.steps and number - known.steps[-1] > _NEAR):
        known.steps, known.strikes, known.tried, known.open = [], 0, [], True
    elif known.steps and (tried := _change_since(memory, known, before=number)):
        known.tried = [*known.tried[-1:], tried] if "rm " not in tried.text else known.tried
    known.steps = [*known.steps[-4:], number]
    known.strikes += 2 if not known.strikes else 0 if retest else 1 if rerun else 2
    known.call, known.goal, known.error = action.id, _goal(action), attempt.error
    known.fields = {name: short_hash(value)[:6] for name, value in _fields(action).items()}
    known.changes_before = memory.change_count + attempt.changed

    text = ""
    if known is new or output.TRANSIENT.search(attempt.error):
        pass
    elif known.kind == "command" or (known.name and (known.fix or not known.tried)):
        text = wording.still_missing(known)
    elif returned and known.fix and not retest and not _VAGUE.search(known.error):
        text = wording.back_again(known, known.fix)
    elif plain_retry or (known.strikes >= _STRIKES and not retest):
        text = wording.keeps_failing(known, plain_retry)
    return touched, Advice(key, text, (wording.evidence(known),)) if text else None


def note_success(memory: RuleMemory, number: int, attempt: Attempt) -> list[str]:
    """Returns the keys of the errors that this call put right or found a way around."""
    action, fixed = attempt.action, []
    for key, known in memory.errors.items():
        if not known.open or (action.effect is Effect.READ and action.id != known.call):
            continue
        if action.id == known.call:
            known.fix, known.open = _change_since(memory, known) or known.fix, False
        elif known.name and _installs(action, known.name):
            known.fix, known.open, known.installed = (
                Mention(number, action.label),
                False,
                True,
            )
        elif number - known.steps[-1] <= _NEAR and _same_goal(known, attempt):
            known.fix, known.installed = Mention(number, _difference(known, action)), False
            # A way around a missing command leaves it missing.
            programs = (command.program for command in action.commands)
            known.open = known.kind == "command" and known.name not in programs
        else:
            continue
        fixed.append(key)
    return fixed


def _overtaken(memory: RuleMemory, key: str, attempt: Attempt) -> list[str]:
    """A command that now fails further on has got past its earlier error."""
    if not attempt.action.commands or not _is_telling(attempt.error):
        return []
    found = []
    for other, known in memory.errors.items():
        if other != key and known.open and known.call == attempt.action.id:
            known.fix, known.open = _change_since(memory, known) or known.fix, False
            found.append(other)
    return found


def _change_since(
    memory: RuleMemory, known: KnownError, before: int | None = None
) -> Mention | None:
    """The latest change, if one came after the error last showed."""
    if memory.changes and memory.change_count > known.changes_before:
        latest = memory.changes[-1]
        return latest if known.steps[-1] <= latest.step != before else None
    return None


def _is_telling(error: str) -> bool:
    return output.is_error(error) and not (_VAGUE.search(error) or output.TEST_FAILURE.match(error))


def _is_test(attempt: Attempt) -> bool:
    action = attempt.action
    names = [
        basename(word)
        for command in action.commands
        if command.effect is Effect.UNKNOWN
        for word in (command.program, *command.operands[:1])
    ]
    failed_test = output.TEST_FAILURE.match(attempt.error) or "AssertionError" in attempt.error
    return bool(failed_test or any(map(_TEST_RUNNER.search, names or [action.tool])))


def _goal(action: Action) -> tuple[str, ...]:
    """What a call is after, apart from how: the tool, or a command's main program and operands."""
    if not action.is_shell:
        return (action.tool,)
    main = max(reversed(action.commands), key=lambda c: c.effect is Effect.UNKNOWN, default=None)
    words = (main.program, *main.operands[:3]) if main else ()
    return tuple(basename(word)[:60] for word in words)


def _same_goal(known: KnownError, attempt: Attempt) -> bool:
    """The same tool, or the same operand by any program: `python3 x.py` after `python x.py`."""
    action = attempt.action
    # With no exit code, a different command that shows no error proves too little.
    if action.is_shell and not (attempt.confirmed or known.kind == "command"):
        return False
    # An editor that takes another edit has not mended the one that it refused.
    if not action.is_shell and action.files:
        return False
    old, new = known.goal, _goal(action)
    # `python -m pytest` is after what `pytest` was, but `make clean` is not after what `make` was.
    among = new if len(old) > 1 else new[1:]
    return bool(old) and (old == new or (action.effect is not Effect.WRITE and old[-1] in among))


def _fields(action: Action) -> dict[str, str]:
    arguments = {} if action.is_shell else msgspec.json.decode(action.body)
    pairs = list(arguments.items())[:16] if isinstance(arguments, dict) else []
    return {name[:60]: as_text(value) for name, value in pairs}


def _difference(known: KnownError, action: Action) -> str:
    """The call that worked. Of one with many arguments, only those that changed."""
    fields = _fields(action)
    changed = [f"{k}: {v}" for k, v in fields.items() if known.fields.get(k) != short_hash(v)[:6]]
    if not changed or not action.label.endswith("…"):
        return action.label
    return one_line(f"{action.tool} with {', '.join(changed)}", 180)


def _installs(action: Action, name: str) -> bool:
    package = name.partition(".")[0].lower().replace("-", "_")
    return any(
        package in word.lower().replace("-", "_")
        for command in action.commands
        if {"install", "add"} & set(command.arguments)
        for word in command.operands
        if word not in ("install", "add")
    )
