"""Compares a command line that failed with one that worked, and leaves out the task's part."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memcoach.core.calls import error_kinds, error_lines
from memcoach.core.calls.actions import Action, short_hash
from memcoach.core.calls.commands import Command
from memcoach.core.calls.consequential_commands import is_consequential_command
from memcoach.core.calls.effects import Effect
from memcoach.core.lesson_book import Trigger
from memcoach.core.lesson_memory import Invocation

_MOST_WORDS, _WORD_CHARS = 12, 200
# What is passed on is a few plain words: no quotes, pipes, variables or addresses.
_PLAIN = re.compile(r"(?:[\w./+=-]{1,32}(?: |$)){1,5}", re.A)
_SUBCOMMAND = re.compile(r"[a-z][a-z-]+")
_TOKEN = re.compile(r"[\w./+-]+", re.A)
_MOST_TOKENS, _HASH_CHARS = 100, 4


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
    found = Substitute(
        " ".join(failed),
        " ".join(worked),
        [word for word in failed if word not in worked],
        [word for word in worked if word not in failed],
    )
    is_plain = _PLAIN.fullmatch(found.failed) and _PLAIN.fullmatch(found.worked)
    return found if is_plain and (found.dropped or found.added) else None


def is_about_usage(error: str, found: Substitute, prompted: bool) -> bool:
    """Whether the way that the program was run is what failed, and not the work in hand."""
    if error_lines.TEST_FAILURE.match(error) or error_kinds.is_passing(error):
        return False
    sets_variable = not found.dropped and all("=" in w and w[0] != "-" for w in found.added)
    options = [word for word in found.dropped if word[0] == "-"]
    blamed = any(f"{word}" in error or f"'{word.lstrip('-')}'" in error for word in options)
    return sets_variable or blamed or (prompted and any(word[0] == "-" for word in found.added))


def trigger(tool: str, old: Invocation, found: Substitute) -> Trigger | None:
    """A cue can match words that a call has, but not those that it lacks."""
    words = (old.subcommand, *(f" {word}" for word in found.dropped))
    return Trigger(tool, old.program, tuple(filter(None, words))) if found.dropped else None


def is_run_as(failed: str, now: Invocation) -> bool:
    """Whether the program was run just as in the lesson, whatever it was run on."""
    words = failed.split()
    return words == [word for word in now.words if word in words or word not in now.operands]


def hashed_words(output: str) -> str:
    """Of the output's end, where a tool says what to try."""
    tokens = dict.fromkeys(token.rstrip(".") for token in reversed(_TOKEN.findall(output[-4_000:])))
    return " ".join(map(_hash, list(tokens)[:_MOST_TOKENS]))


def any_among(words: Iterable[str], hashed: str) -> bool:
    return any(_hash(word.partition("=")[0]) in hashed for word in words)


def _hash(word: str) -> str:
    return short_hash(word)[:_HASH_CHARS]


def _prominence(command: Command) -> tuple[bool, bool]:
    return command.effect is Effect.UNKNOWN, command.program != "cd" and bool(command.operands)
