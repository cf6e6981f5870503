"""What a call is for, apart from how it is made."""

import re
from functools import lru_cache

from memcoach.core.calls import error_lines, names
from memcoach.core.calls.actions import Action, short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.calls.paths import basename

_TEST_RUNNER = re.compile(r"(?i)test|spec\b|\b(?:tox|nox|check|jest|mocha)\b")
_COMMENT = re.compile(r"^[ \t]*#.*\n|[ \t]# [^'\"\n]*$", re.M)


def goal(action: Action) -> tuple[str, ...]:
    """The tool and its files, or a command line's main program and its operands."""
    if not action.is_shell:
        return (action.tool, *(basename(file)[:60] for file in action.files[:3]))
    main = max(reversed(action.commands), key=lambda c: c.effect is Effect.UNKNOWN, default=None)
    words = (main.program, *main.operands[:3]) if main else ()
    return tuple(basename(word)[:60] for word in words)


def key(action: Action) -> str:
    """The same for two calls that differ only in the agent's remarks on them."""
    if action.is_shell:
        return _shell_key(action.tool, action.body)
    kept = [pair for pair in action.fields.items() if not _is_remark(action, *pair)]
    body = repr(sorted(kept)) if 0 < len(kept) < len(action.fields) else action.body
    return short_hash(f"{action.tool}\n{body}")


def is_test(attempt: Attempt) -> bool:
    return shows_failed_test(attempt.error) or runs_tests(attempt.action)


def shows_failed_test(error: str) -> bool:
    return bool(error_lines.TEST_FAILURE.match(error)) or "AssertionError" in error


def runs_tests(action: Action) -> bool:
    said = [
        basename(word)[:100]
        for command in action.commands
        if command.effect is Effect.UNKNOWN
        for word in (command.program, *command.operands[:2])
    ]
    return any(map(_TEST_RUNNER.search, said or [action.tool]))


def is_edit(action: Action) -> bool:
    """Whether the call puts new text into a file."""
    if not action.is_shell:
        return bool(action.files) and not action.removed
    writers = [command for command in action.commands if command.files]
    return bool(action.files) and not (
        writers and all(command.program in names.HOUSEKEEPERS for command in writers)
    )


# Several rules ask about the same call, one after the other.
@lru_cache(maxsize=1)
def _shell_key(tool: str, script: str) -> str:
    body = _COMMENT.sub("", script).strip() if "#" in script else script
    return short_hash(f"{tool}\n{body}")


def _is_remark(action: Action, name: str, value: object) -> bool:
    if not isinstance(value, str):
        return False
    said = name_words(name)
    if not names.REASON_WORDS.isdisjoint(said):
        return True
    if action.effect is Effect.WRITE or not names.QUERY_WORDS.isdisjoint(said):
        return False
    is_label = not names.LABEL_WORDS.isdisjoint(said)
    # Whatever its name, prose that a read does not search for cannot be what it reads.
    is_prose = value.count(" ") >= 2 and not set(value) & set("/\\=")
    if action.effect is Effect.READ:
        return is_label or is_prose
    return is_label and names.CREATE_VERBS.isdisjoint(name_words(action.tool))
