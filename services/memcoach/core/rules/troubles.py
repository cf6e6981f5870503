"""Follows each error from when it first shows to what fixes it, and notices when it comes back."""

import re

from memcoach.core import output
from memcoach.core.actions import Action
from memcoach.core.actions import digest as hashed
from memcoach.core.attempts import Attempt
from memcoach.core.rules.digest import Advice, Digest, Mention, Trouble, listed, put
from memcoach.core.shell import Effect, basename
from memcoach.wire.messages import Evidence

_MOST = 16
# A call that works this long after an error is no longer taken for its fix.
_FIX_WITHIN = 12
_VOLATILE = re.compile(r"0x[0-9a-f]+|(?<![A-Za-z_\d])\d+(?:\.\d+)?")
# These say too little to be the same error when they come from another call.
_VAGUE = re.compile(
    r"SyntaxError|IndentationError|AssertionError$"
    r"|^\W*(?:FAIL|ERROR|\d+ (?:failed|error))|no output$"
)
_TEST_RUNNER = re.compile(r"(?i)test|spec\b|\b(?:tox|nox|check|jest|mocha)\b|repro")


def key_of(attempt: Attempt) -> tuple[str, Trouble]:
    """Which trouble an error belongs to, and that trouble as it would be if new."""
    error, action = attempt.error, attempt.action
    new = Trouble(error, Mention(0, action.label))
    if missing := output.MISSING_COMMAND.search(error):
        new.kind = "command"
    elif missing := output.MISSING_MODULE.search(error):
        new.kind = "module"
    if missing:
        new.name = next(filter(None, missing.groups()))[:80]
        return f"missing {new.kind} {new.name}", new
    telling = not action.is_shell or (output.is_error(error) and not _VAGUE.search(error))
    scope = action.tool if telling else action.id
    return f"error {hashed(scope + _VOLATILE.sub('#', error))[:6]}", new


def note_failure(digest: Digest, number: int, attempt: Attempt) -> tuple[str, Advice | None]:
    """Returns the trouble's key, and a reminder if it has come back."""
    action = attempt.action
    key, new = key_of(attempt)
    new.first = Mention(number, action.label)
    trouble = digest.troubles.get(key, new)
    put(digest.troubles, key, trouble, _MOST)
    if number in trouble.steps:
        return key, None

    unchanged = digest.change_count == trouble.changes_before
    plain_retry = trouble.open and unchanged and trouble.call == action.id
    retest = not unchanged and action.is_shell and _is_test(action)
    returned = not trouble.open
    if returned:
        trouble.steps, trouble.strikes, trouble.tried, trouble.open = [], 0, [], True
    elif trouble.steps and (tried := _change_since(digest, trouble)):
        trouble.tried = [*trouble.tried[-1:], tried]
    trouble.steps = [*trouble.steps[-4:], number]
    trouble.strikes += 0 if retest and trouble.strikes else 1
    trouble.call, trouble.goal, trouble.error = action.id, _goal(action), attempt.error
    trouble.changes_before = digest.change_count + attempt.changed

    if trouble is new or output.TRANSIENT.search(attempt.error):
        return key, None
    if trouble.kind == "command" or (trouble.kind == "module" and not (retest and trouble.tried)):
        return key, _advice(key, trouble, _still_missing(trouble))
    if returned and trouble.fix and not retest:
        return key, _advice(key, trouble, _back_again(trouble, trouble.fix))
    if plain_retry or (trouble.strikes >= 3 and not retest):
        return key, _advice(key, trouble, _keeps_failing(trouble, plain_retry))
    return key, None


def note_success(digest: Digest, number: int, attempt: Attempt) -> list[str]:
    """Returns the keys of the troubles that this call put right or found a way around."""
    action, fixed = attempt.action, []
    for key, trouble in digest.troubles.items():
        if not trouble.open or (action.effect is Effect.READ and action.id != trouble.call):
            continue
        this = Mention(number, action.label)
        if action.id == trouble.call:
            trouble.fix = _change_since(digest, trouble) or trouble.fix
        elif trouble.name and _provides(action, trouble.name):
            trouble.fix = this
        elif number - trouble.steps[-1] > _FIX_WITHIN or not _same_goal(trouble, action):
            continue
        elif trouble.kind == "command" and all(c.program != trouble.name for c in action.commands):
            # A way around: the command is still missing.
            trouble.fix = this
            fixed.append(key)
            continue
        else:
            trouble.fix = this
        trouble.open = False
        fixed.append(key)
    return fixed


def describe(trouble: Trouble) -> str:
    """The trouble as a bank entry."""
    text = f'{_call(trouble)} failed at step {trouble.first.step}: "{trouble.error}"'
    if trouble.fix:
        return f"{text} What worked, at step {trouble.fix.step}: `{trouble.fix.text}`."
    return text if trouble.open else f"{text} It later passed."


def missing_warning(trouble: Trouble) -> str:
    return (
        f"`{trouble.name}` was not found at step {trouble.steps[-1]}, and nothing seen since"
        f" installs it.{_what_worked(trouble)}"
    )


def evidence(trouble: Trouble) -> Evidence:
    return Evidence("tool", trouble.steps[-1], trouble.error.removesuffix("…"))


def _advice(key: str, trouble: Trouble, text: str) -> Advice:
    return Advice(key, text, (evidence(trouble),))


def _still_missing(trouble: Trouble) -> str:
    return (
        f"The {trouble.kind} `{trouble.name}` was already missing at step {trouble.first.step}"
        f' ({_call(trouble)}): "{trouble.error}"{_what_worked(trouble) or _what_was_tried(trouble)}'
    )


def _back_again(trouble: Trouble, fix: Mention) -> str:
    return (
        f'This error came before, at step {trouble.first.step}: "{trouble.error}"'
        f" It went away after `{fix.text}` at step {fix.step}."
    )


def _keeps_failing(trouble: Trouble, plain_retry: bool) -> str:
    text = f'The same error came at {listed(trouble.steps)}: "{trouble.error}"'
    if plain_retry:
        return f"{text} The last two calls were identical, and nothing changed in between."
    return text + (_what_worked(trouble) or _what_was_tried(trouble))


def _what_worked(trouble: Trouble) -> str:
    return f" What worked, at step {trouble.fix.step}: `{trouble.fix.text}`." if trouble.fix else ""


def _what_was_tried(trouble: Trouble) -> str:
    tried = " and ".join(f"`{item.text}` (step {item.step})" for item in trouble.tried)
    return f" It outlasted {tried}." if tried else ""


def _call(trouble: Trouble) -> str:
    return f"`{trouble.first.text}`" if trouble.first.text else "A command"


def _change_since(digest: Digest, trouble: Trouble) -> Mention | None:
    """The latest change, if one came after the trouble last showed."""
    if digest.changes and digest.change_count > trouble.changes_before:
        latest = digest.changes[-1]
        return latest if latest.step >= trouble.steps[-1] else None
    return None


def _goal(action: Action) -> tuple[str, ...]:
    """What a call is after, apart from how: the tool, or a command's main program and operands."""
    if not action.is_shell:
        return (action.tool,)
    main = max(reversed(action.commands), key=lambda c: c.effect is Effect.UNKNOWN, default=None)
    words = (main.program, *main.operands[:3]) if main else ()
    return tuple(basename(word)[:60] for word in words)


def _same_goal(trouble: Trouble, action: Action) -> bool:
    """The same tool, or the same operands by any program: `python3 x.py` after `python x.py`."""
    old, new = trouble.goal, _goal(action)
    if len(old) > 1:
        return (action.effect is not Effect.WRITE and old[-1] in new) or old == new
    return bool(old) and old[0] in new


def _provides(action: Action, name: str) -> bool:
    package = name.partition(".")[0].lower()
    return any(
        {"install", "add"} & set(command.arguments)
        and any(
            package in word.lower().replace("-", "_") or package in word
            for word in command.operands
        )
        for command in action.commands
    )


def _is_test(action: Action) -> bool:
    return any(
        _TEST_RUNNER.search(" ".join(map(basename, (command.program, *command.operands[:1]))))
        for command in action.commands
        if command.effect is Effect.UNKNOWN
    )
