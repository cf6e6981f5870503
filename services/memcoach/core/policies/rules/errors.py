"""Keeps each kind of error from when it first shows, and forgets those that are worth least."""

import re
from typing import NamedTuple

from memcoach.core.calls import error_kinds, error_lines
from memcoach.core.calls.actions import short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect
from memcoach.core.policies.rules import fixes, purpose
from memcoach.core.rule_memory import KnownError, Mention, RuleMemory

_MOST = 32
# The latest errors are kept whatever their worth, as their fixes may be yet to come.
_FRESH = 8
_KEY = re.compile(r"error [0-9a-f]{6}|missing (?:command|module) \S+")
_NUMBER = re.compile(r"0x[0-9a-f]+|(?<![A-Za-z_\d])\d+(?:\.\d+)?")
# These say too little to be the same error when they come from another call.
_VAGUE = re.compile(
    r"invalid syntax|unterminated|unexpected EOF|IndentationError|AssertionError$|no output$|\d{9}"
)


class Showing(NamedTuple):
    """One more showing of an error, and how it stands to the one before."""

    key: str
    known: KnownError
    # The step of the showing before, or 0 if this is the first.
    previous: int
    same_words: bool
    # It had gone away.
    returned: bool
    # The same call met it, and nothing has changed since.
    plain_retry: bool
    # A test met it, after a change.
    retest: bool
    # The keys of the errors that this call used to meet, and has now got past.
    passed: list[str]


def is_key(topic: str) -> bool:
    return bool(_KEY.fullmatch(topic))


def is_telling(error: str) -> bool:
    """Whether the line names a cause, so that it is the same error whichever call meets it."""
    if _VAGUE.search(error) or error_lines.TEST_FAILURE.match(error) or error_kinds.sums_up(error):
        return False
    return _names_cause(error)


def is_probe(attempt: Attempt) -> bool:
    """Looking for a file or a log that is not there is how an agent finds its way."""
    action, error = attempt.action, attempt.error
    if action.effect is not Effect.READ:
        return False
    if action.is_shell:
        return not (error_kinds.missing_program(error, action) or error_kinds.is_bad_syntax(error))
    return bool(action.paths) and error_kinds.is_missing_file(error)


def note_failure(memory: RuleMemory, number: int, attempt: Attempt) -> Showing:
    action = attempt.action
    key, new = _identify(attempt, number)
    known = memory.errors[key] = memory.errors.pop(key, new)
    if len(memory.errors) > _MOST:
        del memory.errors[by_worth(memory)[0]]
    changed, same_call = memory.change_count != known.changes_before, known.call == action.id
    previous = known.steps[-1] if known.steps else 0
    showing = Showing(
        key,
        known,
        previous,
        same_words=known.error == attempt.error,
        returned=not known.open,
        plain_retry=known.open and same_call and not changed,
        retest=changed and purpose.is_test(attempt),
        passed=fixes.note_progress(memory, key, action) if is_telling(attempt.error) else [],
    )
    if previous == number:
        return showing
    if showing.returned or number - previous > fixes.NEAR:
        known.steps, known.strikes, known.tried, known.open = [], 0, [], True
    elif (tried := fixes.write_since(memory, known)) and tried.step != number:
        known.tried = [*known.tried[-1:], tried] if "rm " not in tried.text else known.tried
    known.steps = [*known.steps[-4:], number]
    known.strikes += _strikes(showing, rerun=changed and same_call and action.is_shell)
    known.varies |= not showing.same_words
    known.call, known.goal, known.error = action.id, purpose.goal(action), attempt.error
    known.fields = fixes.hashed_fields(action)
    known.changes_before = memory.change_count + attempt.changed
    return showing


def by_worth(memory: RuleMemory) -> list[str]:
    """The errors' keys, with the first to forget first. Among equals, that is the oldest."""
    keys = list(memory.errors)
    older = sorted(keys[:-_FRESH], key=lambda key: _worth(memory.errors[key]))
    return older + keys[-_FRESH:]


def _worth(known: KnownError) -> int:
    if known.fix:
        return {"call": 4, "edit": 2, "guess": 1}[known.fix_is]
    return 3 if known.name and known.open else int(known.steps != [known.first.step])


def _strikes(showing: Showing, *, rerun: bool) -> int:
    """How far a showing moves the error toward a reminder.

    Changing something and running the same command again is ordinary work, so it counts half.
    With a test it does not count at all.
    """
    if not showing.known.strikes:
        return 2
    return 0 if showing.retest else 1 if rerun else 2


def _identify(attempt: Attempt, number: int) -> tuple[str, KnownError]:
    """The key that the attempt's error is kept under, and what is kept if it is new."""
    error, action = attempt.error, attempt.action
    new = KnownError(error, Mention(number, action.label))
    if name := error_kinds.missing_program(error, action):
        new.kind, new.name = "command", name
    elif name := error_kinds.missing_module(error):
        new.kind, new.name = "module", name
    if new.name:
        return f"missing {new.kind} {new.name}", new
    if not action.is_shell:
        scope = action.tool + _subject(attempt)
    else:
        scope = action.tool if is_telling(error) else action.id
    only_closes = error_kinds.sums_up(error) or (action.is_shell and not _names_cause(error))
    text = (attempt.output or error) if only_closes else error
    return f"error {short_hash(scope + _NUMBER.sub('#', text))[:6]}", new


def _subject(attempt: Attempt) -> str:
    """What a tool's error is about, since tools say the same of every file and every record."""
    error, action = attempt.error, attempt.action
    if action.effect is not Effect.READ:
        return "".join(action.files)
    if error_kinds.is_missing_file(error):
        return error + purpose.key(action)
    # What a file holds can read as an error too, but a lack of access is the same for all files.
    return error if error_kinds.is_about_access(error) else error + "".join(action.paths)


def _names_cause(error: str) -> bool:
    return error_lines.is_error(error) or error_kinds.is_bad_syntax(error)
