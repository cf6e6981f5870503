"""Just enough of the shell's grammar to tell what a command line runs and which files it writes."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple


class Effect(IntEnum):
    """What a call does to the world. Only READ is sure to leave a later call's result as it was."""

    READ = 0
    WAIT = 1
    UNKNOWN = 2
    WRITE = 3


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READERS = words(
    "[ [[ awk basename cat cd cmp column command cut date df diff dirname du echo egrep false fd"
    " fgrep file find free grep head hexdump hostname id jq less ls lsof md5sum more netstat nl od"
    " pgrep printenv printf ps pwd readlink realpath rg sed sha256sum sort ss stat strings tail"
    " test tr tree true type uname uniq wc whereis which whoami xxd clear done fi for"
)
_WRITERS = words("chmod chown cp dd ed install ln mkdir mv patch rm rmdir rsync tee touch truncate")
_WAITERS = words("sleep wait watch")
# Programs whose first argument says what they do.
_FAMILIES = words(
    "apk apt apt-get brew cargo conda dnf docker gem git go helm kubectl npm pip pip3 pnpm poetry"
    " systemctl terraform uv yarn yum"
)
_READ_VERBS = words(
    "blame describe diff freeze get grep info list log logs ls-files ps show status"
)
_WRITE_VERBS = words(
    "add apply checkout clean clone commit create delete destroy install merge mv pull push rebase"
    " remove reset restore revert rm stash switch uninstall upgrade"
)
_PREFIXES = words(
    "! do elif else env exec if nice nohup sudo then time timeout until while xargs { }"
)

_HEREDOC = re.compile(
    r"(?<!<)<<-?[ \t]*(['\"]?)([A-Za-z_]\w{0,60})\1([^\n]*)\n(?:.*?^[ \t]*\2[ \t]*$|.*)",
    re.S | re.M,
)
_TOKEN = re.compile(
    r"(?P<skip>#[^\n]*|\\\n|\d?>&[\d-])|(?P<redirect>[\d&]?>>?)|(?P<separator>[;&|\n()`])"
    r"|(?P<word>(?:[^\s;&|()<>'\"\\`]++|\\.|'[^']*+'|\"(?:[^\"\\]++|\\.)*+\")++)",
    re.S,
)
_ASSIGNMENT = re.compile(r"\w+=")
_MOST_COMMANDS = 64


class Command(NamedTuple):
    """One program in a command line. `files` are those that it visibly writes."""

    program: str
    arguments: tuple[str, ...]
    files: tuple[str, ...]
    effect: Effect

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(word for word in self.arguments if not word.startswith("-"))


def without_heredocs(script: str) -> str:
    return _HEREDOC.sub(r"<<\2\3", script) if "<<" in script else script


def basename(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


@lru_cache(maxsize=256)
def parse(script: str) -> tuple[Command, ...]:
    commands: list[Command] = []
    argv: list[str] = []
    files: list[str] = []
    redirecting = False
    for token in _TOKEN.finditer(without_heredocs(script) + "\n"):
        if token.lastgroup == "word":
            (files if redirecting else argv).append(token[0].strip("'\""))
        elif token.lastgroup == "separator" and (argv or files):
            commands.append(_command(argv, [file for file in files if file[:5] != "/dev/"]))
            argv, files = [], []
            if len(commands) == _MOST_COMMANDS:
                return (*commands, Command("", (), (), Effect.UNKNOWN))
        redirecting = token.lastgroup == "redirect"
    return tuple(commands)


def _command(argv: list[str], files: list[str]) -> Command:
    start = 0
    while start < len(argv) and _is_prefix(argv[start], first=start == 0):
        start += 1
    program = basename(argv[start]) if start < len(argv) else ""
    arguments = tuple(argv[start + 1 :])
    if program.startswith("python") and arguments[:2] == ("-m", "pip"):
        program, arguments = "pip", arguments[2:]
    operands = [word for word in arguments if not word.startswith("-")]
    effect = _effect(program, arguments, operands[0] if operands else "")
    if effect is Effect.WRITE and program not in _FAMILIES:
        files += operands if program in ("rm", "tee", "touch", "mv") else operands[-1:]
    if files and effect is Effect.READ:
        effect = Effect.WRITE
    return Command(program, arguments, tuple(files), effect)


def _is_prefix(word: str, *, first: bool) -> bool:
    option = not first and (word[:1] == "-" or word[:1].isdigit())
    return word in _PREFIXES or option or bool(_ASSIGNMENT.match(word))


def _effect(program: str, arguments: tuple[str, ...], verb: str) -> Effect:
    if program in ("sed", "perl") and any(re.match(r"-[a-zA-Z]?i|--in-", a) for a in arguments):
        return Effect.WRITE
    if program == "find" and {"-delete", "-exec"} & set(arguments):
        return Effect.UNKNOWN
    if program in _READERS or (program in _FAMILIES and verb in _READ_VERBS):
        return Effect.READ
    if program in _WRITERS or (program in _FAMILIES and verb in _WRITE_VERBS):
        return Effect.WRITE
    return Effect.WAIT if program in _WAITERS else Effect.UNKNOWN
