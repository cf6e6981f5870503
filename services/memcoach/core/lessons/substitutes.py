"""Compares a command line that failed with one that worked, and leaves out the task's part."""

import re
from itertools import islice
from typing import NamedTuple

from memcoach.core.calls import error_kinds, error_lines
from memcoach.core.calls.actions import Action, short_hash
from memcoach.core.calls.commands import Command
from memcoach.core.calls.consequential_commands import is_consequential_command
from memcoach.core.calls.effects import Effect
from memcoach.core.lesson_book import Trigger
from memcoach.core.lesson_memory import Failure, Invocation

_MOST_WORDS, _WORD_CHARS = 12, 200
# What is passed on is a few plain words: no quotes, pipes, variables or addresses.
_PLAIN = re.compile(r"(?:[\w./+=-]{1,32}(?: |$)){1,5}", re.A)
_SUBCOMMAND = re.compile(r"[a-z][a-z-]+")
# A long option may turn a safeguard off, and these paths lead out of the working folder.
_FAR_REACHING = re.compile(r"^--|^/|\.\.|=.*/")
_TOKEN = re.compile(r"[\w./+-]+", re.A)
_MOST_TOKENS, _HASH_CHARS = 120, 4


class Substitute(NamedTuple):
    failed: str
    worked: str
    # The words that only one of the two has.
    dropped: list[str]
    added: list[str]


def invocation(action: Action, program: str = "") -> Invocation | None:
    """Of the named program, or else of the line's main one."""
    named = [c for c in action.commands if c.program == program.lower() != ""]
    main = max(named or reversed(action.commands), key=_prominence, default=None)
    if main is None or not main.program or is_consequential_command(main, "."):
        return None
    words = (*main.lead, *main.arguments)
    if len(words) > _MOST_WORDS or any(len(word) > _WORD_CHARS for word in words):
        return None
    first, only_reads = "".join(main.operands[:1]), main.effect is Effect.READ
    leads = main.arguments[:1] in ((first,), ("-m",)) and (not only_reads or main.program == "git")
    subcommand = first if leads and _SUBCOMMAND.fullmatch(first) else ""
    return Invocation(main.program, words, main.operands, subcommand, only_reads)


def substitute(old: Invocation, new: Invocation) -> Substitute | None:
    """None unless both are after the same thing, and differ in a few plain words."""
    if new.only_reads != old.only_reads or "sudo" in new.words:
        return None
    shared = {word for word in old.operands if word in new.operands}
    if not shared and old.program not in (new.program, *new.operands):
        return None
    if old.program == new.program:
        shared.discard(old.subcommand)
    if any(len(set(each.operands) - shared - {each.subcommand}) > 1 for each in (old, new)):
        return None
    failed, worked = ([word for word in each.words if word not in shared] for each in (old, new))
    if not shared and not set(old.operands) <= set(new.operands):
        return None
    if len(worked) == 1 and "-m" in failed and new.program.rstrip("0123456789.") in old.program:
        # To run a file directly is not to do what the module would have done with it.
        return None
    found = Substitute(
        " ".join(failed),
        " ".join(worked),
        [word for word in failed if word not in worked],
        [word for word in worked if word not in failed],
    )
    is_plain = _PLAIN.fullmatch(found.failed) and _PLAIN.fullmatch(found.worked)
    return found if is_plain and (found.dropped or found.added) else None


def is_about_usage(failure: Failure, found: Substitute) -> bool:
    """Whether the way that the program was run is what failed, and not the work in hand."""
    error = failure.error
    if error_lines.TEST_FAILURE.match(error) or error_kinds.is_passing(error):
        return False
    sets_variable = not found.dropped and all("=" in w and w[0] != "-" for w in found.added)
    options = [word for word in found.dropped if word[0] == "-"]
    blamed = any(word in error or f"'{word.lstrip('-')}'" in error for word in options)
    asked_for = any(word[:2] == "--" and _hash(word) in failure.words for word in found.added)
    return sets_variable or blamed or asked_for


def may_be_prompted(found: Substitute, failure: Failure) -> bool:
    """Whether a tool's output may have led the agent to this. Unless it is sure not to, it may."""
    if len(failure.words.split()) >= _MOST_TOKENS:
        return True
    return any(_FAR_REACHING.search(word) or _hash(word) in failure.words for word in found.added)


def trigger(tool: str, old: Invocation, found: Substitute) -> Trigger | None:
    """A cue can match words that a call has, but not those that it lacks."""
    words = (old.subcommand, *(f" {word}" for word in found.dropped))
    return Trigger(tool, old.program, tuple(filter(None, words))) if found.dropped else None


def is_run_as(failed: str, action: Action) -> bool:
    """Whether the program was run just as in the lesson, whatever it was run on."""
    words = failed.split()
    if not all(word in action.body for word in words) or not (now := invocation(action)):
        return False
    return words == [word for word in now.words if word in words or word not in now.operands]


def hashed_words(output: str) -> str:
    return " ".join(map(_hash, islice(dict.fromkeys(_TOKEN.findall(output)), _MOST_TOKENS)))


def _hash(word: str) -> str:
    return short_hash(word.partition("=")[0].rstrip("."))[:_HASH_CHARS]


def _prominence(command: Command) -> tuple[bool, bool]:
    return command.effect is Effect.UNKNOWN, command.program != "cd" and bool(command.operands)
