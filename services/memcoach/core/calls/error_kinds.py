"""What kind of error a line reports, in the languages that `language/results.toml` lists."""

import re

from memcoach.core.calls import names
from memcoach.core.calls.actions import Action
from memcoach.core.language.phrases import listed, words

MISSING_COMMAND = re.compile(
    r"""
      command\ not\ found:\ ([\w.+-]+)
    | (?<![\w./+-]) ([\w.+-]+):\ command\ not\ found
    | sh:\ (?:\d+:\ )? ([\w.+-]+):\ not\ found
    | '([\w.+-]+)'\ is\ not\ recognized\ as
    """,
    re.X,
)
_MISSING_MODULE = re.compile(
    r"""
      No\ module\ named\ '?([\w.]+)
    | Cannot\ find\ (?:module|package)\ '([\w@][\w@/.-]*)'
    | there\ is\ no\ package\ called\ .([\w.]+)
    """,
    re.X,
)
# A shell says only one thing of a bare name, whatever its language: that it found no such program.
_SHELL_ON_NAME = re.compile(r"[\w/-]*sh: (?:[^:]{1,12}: )?([\w.+-]+) ?[:\uff1a] ?[^:]+")
_NAME = re.compile(r"[\w.+-]+", re.A)

_NO_SUCH_PROGRAM = listed("results", "no_such_program")
_NEVER_RAN = listed("results", "never_ran")
_SUMS_UP = listed("results", "sums_up")
is_passing = listed("results", "passing").within
is_missing_file = listed("results", "no_such_file").within
is_about_access = listed("results", "no_access").within
is_bad_syntax = listed("results", "bad_syntax").within
asks_for_another_call = listed("results", "asks_first").within


def missing_program(error: str, action: Action) -> str:
    found = MISSING_COMMAND.search(error)
    return _group(found) if found else missing_typed_program(error, action)


def missing_typed_program(line: str, action: Action) -> str:
    """The program of the command line that this line of output says does not exist, or ""."""
    typed = {command.program for command in action.commands} - names.BUILTINS - names.POSIX_SHELLS
    named = [name for name in _NAME.findall(line) if name.lower() in typed]
    if not named:
        return ""
    signed = _SHELL_ON_NAME.fullmatch(line.strip())
    if signed and signed[1] in named and not (is_about_access(line) or "file" in line):
        return signed[1]
    return named[0] if _NO_SUCH_PROGRAM.within(line) else ""


def missing_module(error: str) -> str:
    found = _MISSING_MODULE.search(error)
    return _group(found) if found else ""


def never_ran(result: str) -> bool:
    """Whether the host or the user stopped the call."""
    return len(result) < 600 and _NEVER_RAN.within(result.strip().partition("\n")[0][:160])


def sums_up(error: str) -> bool:
    """Whether the line would be the same whatever had gone wrong, as "Build failed" is."""
    said = words(error)
    return said[-1:] == ["failed"] or _SUMS_UP.among(said)


def _group(found: re.Match[str]) -> str:
    return next(filter(None, found.groups()))[:80]
