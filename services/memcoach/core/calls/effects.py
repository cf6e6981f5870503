"""Whether a call changes anything, as far as the name of its tool or its program tells."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

from memcoach.core.calls import names

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IN_PLACE = re.compile(r"-[a-zA-Z]?i|--in-")
_WRITERS = (
    names.DELETERS | names.MOVERS | names.COPIERS | names.WRITERS_OF_FIRST | names.WRITERS_OF_ALL
) | names.OTHER_WRITERS


class Effect(IntEnum):
    """What a call does to the world. Only READ is sure to leave a later call's result as it was."""

    READ = 0
    WAIT = 1
    UNKNOWN = 2
    WRITE = 3


@lru_cache(maxsize=1024)
def name_words(name: str) -> tuple[str, ...]:
    """The words in the name of a tool or an argument, however they are joined."""
    return tuple(word.lower() for word in _NAME_WORD.findall(name))


@lru_cache(maxsize=1024)
def effect_of_name(tool: str) -> Effect:
    """The first verb decides: `get_refund` reads, but `get_or_create` may not."""
    parts = name_words(tool)
    # Feeding or reading a process that is running is how an agent waits for it.
    if "stdin" in parts or ("output" in parts and not names.SHELL_WORDS.isdisjoint(parts)):
        return Effect.WAIT
    for word in parts:
        if word in names.WAIT_VERBS:
            return Effect.WAIT
        if word in names.WRITE_VERBS:
            return Effect.WRITE
        if word in names.READ_VERBS:
            return Effect.UNKNOWN if {"and", "or", "in", "out"} & set(parts) else Effect.READ
    return Effect.UNKNOWN


def effect_of_program(program: str, arguments: Sequence[str], operands: Sequence[str]) -> Effect:
    if program in ("sed", "perl") and not any(map(_IN_PLACE.match, arguments)):
        return Effect.READ if program == "sed" else Effect.UNKNOWN
    if program == "find" and "-delete" in arguments:
        return Effect.UNKNOWN
    if program in _WRITERS:
        return Effect.WRITE
    if program in names.WITH_SUBCOMMANDS and operands:
        if operands[0] in names.READING_SUBCOMMANDS:
            return Effect.READ
        if operands[0] in names.WRITING_SUBCOMMANDS:
            return Effect.WRITE
    verb, dash, _ = program.partition("-")
    if program in names.READERS or (dash and verb in names.READING_CMDLET_VERBS):
        return Effect.READ
    return Effect.WAIT if program in names.WAITERS else Effect.UNKNOWN
