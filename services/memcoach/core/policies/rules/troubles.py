"""Follows each error from when it first shows to what fixes it, and notices when it comes back."""

import re

import msgspec

from memcoach.core.calls import output
from memcoach.core.calls.actions import Action
from memcoach.core.calls.actions import digest as hashed
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.shell import Effect, basename
from memcoach.core.policies.rules import wording
from memcoach.core.policies.rules.digest import Advice, Digest, Mention, Trouble, put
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


def identify(attempt: Attempt, number: int) -> tuple[str, Trouble]:
    """Which trouble an error belongs to, and that trouble as it would be if new."""
    error, action = attempt.error, attempt.action
    new = Trouble(error, Mention(number, action.label))
    if missing := output.MISSING_COMMAND.search(error):
        new.kind = "command"
    elif missing := output.MISSING_MODULE.search(error):
        new.kind = "module"
    if missing:
        new.name = next(filter(None, missing.groups()))[:80]
        return f"missing {new.kind} {new.name}", new
    scope = action.tool if not action.is_shell or _is_telling(error) else action.id
    return f"error {hashed(scope + _VOLATILE.sub('#', error))[:6]}", new


def note_failure(digest: Digest, number: int, attempt: Attempt) -> tuple[list[str], Advice | None]:
    """Returns the troubles touched, this one's key last, and a reminder if it has come back."""
    action = attempt.action
    key, new = identify(attempt, number)
    trouble = digest.troubles.get(key, new)
    put(digest.troubles, key, trouble, _MOST)
    if number in trouble.steps:
        return [key], None
    touched = [*_overtaken(digest, key, attempt), key]

    unchanged = digest.change_count == trouble.changes_before
    plain_retry = trouble.open and unchanged and trouble.call == action.id
    retest = not unchanged and _is_test(attempt)
    rerun = not unchanged and action.is_shell and trouble.call == action.id
    returned = not trouble.open
    if returned or (trouble.steps and number - trouble.steps[-1] > _NEAR):
        trouble.steps, trouble.strikes, trouble.tried, trouble.open = [], 0, [], True
    elif trouble.steps and (tried := _change_since(digest, trouble, before=number)):
        trouble.tried = [*trouble.tried[-1:], tried] if "rm " not in tried.text else trouble.tried
    trouble.steps = [*trouble.steps[-4:], number]
    trouble.strikes += 2 if not trouble.strikes else 0 if retest else 1 if rerun else 2
    trouble.call, trouble.goal, trouble.error = action.id, _goal(action), attempt.error
    trouble.fields = {name: hashed(value)[:6] for name, value in _fields(action).items()}
    trouble.changes_before = digest.change_count + attempt.changed

    text = ""
    if trouble is new or output.TRANSIENT.search(attempt.error):
        pass
    elif trouble.kind == "command" or (trouble.name and (trouble.fix or not trouble.tried)):
        text = wording.still_missing(trouble)
    elif returned and trouble.fix and not retest and not _VAGUE.search(trouble.error):
        text = wording.back_again(trouble, trouble.fix)
    elif plain_retry or (trouble.strikes >= _STRIKES and not retest):
        text = wording.keeps_failing(trouble, plain_retry)
    return touched, Advice(key, text, (wording.evidence(trouble),)) if text else None


def note_success(digest: Digest, number: int, attempt: Attempt) -> list[str]:
    """Returns the keys of the troubles that this call put right or found a way around."""
    action, fixed = attempt.action, []
    for key, trouble in digest.troubles.items():
        if not trouble.open or (action.effect is Effect.READ and action.id != trouble.call):
            continue
        if action.id == trouble.call:
            trouble.fix, trouble.open = _change_since(digest, trouble) or trouble.fix, False
        elif trouble.name and _installs(action, trouble.name):
            trouble.fix, trouble.open, trouble.installed = (
                Mention(number, action.label),
                False,
                True,
            )
        elif number - trouble.steps[-1] <= _NEAR and _same_goal(trouble, attempt):
            trouble.fix, trouble.installed = Mention(number, _difference(trouble, action)), False
            # A way around a missing command leaves it missing.
            programs = (command.program for command in action.commands)
            trouble.open = trouble.kind == "command" and trouble.name not in programs
        else:
            continue
        fixed.append(key)
    return fixed


def _overtaken(digest: Digest, key: str, attempt: Attempt) -> list[str]:
    """A command that now fails further on has got past its earlier error."""
    if not attempt.action.commands or not _is_telling(attempt.error):
        return []
    found = []
    for other, trouble in digest.troubles.items():
        if other != key and trouble.open and trouble.call == attempt.action.id:
            trouble.fix, trouble.open = _change_since(digest, trouble) or trouble.fix, False
            found.append(other)
    return found


def _change_since(digest: Digest, trouble: Trouble, before: int | None = None) -> Mention | None:
    """The latest change, if one came after the trouble last showed."""
    if digest.changes and digest.change_count > trouble.changes_before:
        latest = digest.changes[-1]
        return latest if trouble.steps[-1] <= latest.step != before else None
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


def _same_goal(trouble: Trouble, attempt: Attempt) -> bool:
    """The same tool, or the same operand by any program: `python3 x.py` after `python x.py`."""
    action = attempt.action
    # With no exit code, a different command that shows no error proves too little.
    if action.is_shell and not (attempt.confirmed or trouble.kind == "command"):
        return False
    # An editor that takes another edit has not mended the one that it refused.
    if not action.is_shell and action.files:
        return False
    old, new = trouble.goal, _goal(action)
    # `python -m pytest` is after what `pytest` was, but `make clean` is not after what `make` was.
    among = new if len(old) > 1 else new[1:]
    return bool(old) and (old == new or (action.effect is not Effect.WRITE and old[-1] in among))


def _fields(action: Action) -> dict[str, str]:
    arguments = {} if action.is_shell else msgspec.json.decode(action.body)
    pairs = list(arguments.items())[:16] if isinstance(arguments, dict) else []
    return {name[:60]: as_text(value) for name, value in pairs}


def _difference(trouble: Trouble, action: Action) -> str:
    """The call that worked. Of one with many arguments, only those that changed."""
    fields = _fields(action)
    changed = [f"{k}: {v}" for k, v in fields.items() if trouble.fields.get(k) != hashed(v)[:6]]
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
