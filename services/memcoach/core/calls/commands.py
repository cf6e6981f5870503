"""One command of a command line: the program that it really runs, and the files that it writes."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from memcoach.core.calls import names
from memcoach.core.calls.effects import Effect, effect_of_program
from memcoach.core.calls.paths import basename

_ASSIGNMENT = re.compile(r"\w+=")
_SYSTEM = ("/bin/", "/usr/")
_NO_FILES = ("/dev/", "$null")


class Command(NamedTuple):
    # In lower case, without its folder, `.exe` or `.cmd`.
    program: str
    arguments: tuple[str, ...]
    # The arguments that are neither options nor, as far as is known, their values.
    operands: tuple[str, ...]
    effect: Effect
    # The files that it visibly writes, and those among them that it deletes or moves away.
    files: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    # The words before the arguments, as typed: assignments, wrappers such as `sudo`, the program.
    lead: tuple[str, ...] = ()


UNKNOWN_COMMAND = Command("", (), (), Effect.UNKNOWN)


def command(argv: Sequence[str], redirected_to: Sequence[str] = ()) -> Command:
    start = _start_of_program(argv)
    program = program_name(argv[start]) if argv else ""
    if program.startswith("python") and list(argv[start + 1 : start + 3]) == ["-m", "pip"]:
        program, start = "pip", start + 2
    arguments = tuple(argv[start + 1 :])
    operands = _operands(program, arguments)
    effect = effect_of_program(program, arguments, operands)
    if program in names.READERS and "/" in argv[start] and not argv[start].startswith(_SYSTEM):
        # A project's own `bin/test` is not the shell's `test`.
        effect = Effect.UNKNOWN
    lead = tuple(argv[: start + 1])
    if effect is not Effect.WRITE and not redirected_to and "-delete" not in arguments:
        return Command(program, arguments, operands, effect, (), (), lead)
    removed = _removed(program, arguments, operands)
    written = _written(program, arguments, operands) if effect is Effect.WRITE else ()
    outputs = [file for file in redirected_to if _is_file(file)]
    if outputs and effect is Effect.READ:
        effect = Effect.WRITE
    files = tuple(dict.fromkeys((*outputs, *removed, *written)))
    return Command(program, arguments, operands, effect, files, removed, lead)


def program_name(typed: str) -> str:
    return basename(typed).lower().removesuffix(".exe").removesuffix(".cmd")


def launched(outer: Command) -> Command | None:
    """What a project's launcher, such as `uv run` or `npx`, is asked to run."""
    words = (outer.program, *outer.arguments)
    for length in (1, 2):
        if words[:length] in names.LAUNCHERS:
            inner = list(dropwhile(lambda word: word[:1] == "-", words[length:]))
            return command(inner) if inner else None
    return None


def _is_file(target: str) -> bool:
    return not target.startswith(_NO_FILES) and target.lower() != "nul"


def _start_of_program(argv: Sequence[str]) -> int:
    """Skips assignments and wrappers. A wrapper that is given no command is the program itself."""
    wrapper, wrapper_at, is_value = "", 0, False
    for index, word in enumerate(argv):
        if is_value or ("=" in word and _ASSIGNMENT.match(word)):
            is_value = False
        elif wrapper == "command" and word in ("-v", "-V"):
            break
        elif wrapper and (word[:1] == "-" or word[:1].isdigit()):
            is_value = word.lower() in names.OPTIONS_WITH_VALUE.get(wrapper, ())
        elif basename(word) in names.WRAPPERS:
            wrapper, wrapper_at = basename(word), index
        else:
            return index
    return wrapper_at


def _operands(program: str, arguments: Sequence[str]) -> tuple[str, ...]:
    usual = names.CMDLET_OPTIONS_WITH_VALUE if "-" in program else ()
    with_value = names.OPTIONS_WITH_VALUE.get(program, usual)
    operands, is_value = [], False
    for word in arguments:
        if word[:1] == "-":
            is_value = word.lower() in with_value
        elif is_value:
            is_value = False
        elif word and not (len(word) == 2 and word[0] == "/"):  # cmd.exe's options, such as `/s`.
            operands.append(word)
    return tuple(operands)


def _removed(program: str, arguments: Sequence[str], operands: tuple[str, ...]) -> tuple[str, ...]:
    if program == "git" and operands[:1] in (("rm",), ("mv",)) and "--cached" not in arguments:
        program, operands = operands[0], operands[1:]
    if program == "find" and "-delete" in arguments:
        return find_roots(arguments)
    if program in names.MOVERS:
        return operands[:-1]
    return operands if program in names.DELETERS else ()


def _written(program: str, arguments: Sequence[str], operands: tuple[str, ...]) -> tuple[str, ...]:
    if program in ("sed", "perl"):
        script_is_operand = names.OPTIONS_WITH_VALUE[program].isdisjoint(arguments)
        return operands[1:] if script_is_operand else operands
    if program in ("chmod", "chown"):
        return operands[1:]
    if program == "dd":
        return tuple(word[3:] for word in operands if word[:3] == "of=" and _is_file(word[3:]))
    if program in names.COPIERS or program in names.MOVERS:
        return operands[-1:]
    if program in names.WRITERS_OF_FIRST:
        return operands[:1]
    return tuple(filter(_is_file, operands)) if program in names.WRITERS_OF_ALL else ()


def find_roots(arguments: Sequence[str]) -> tuple[str, ...]:
    """The files that `find` acts on, as the folders that it searches with `/*` added."""
    first_test = next((i for i, word in enumerate(arguments) if word[:1] in "-!("), len(arguments))
    return tuple(f"{root.rstrip('/')}/*" for root in arguments[:first_test])
