"""Finds passwords among a command's arguments, where only the program says what a flag means."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcoach.wire.secrets.assignments import cookie_values
from memcoach.wire.secrets.values import Odds, is_ordinary_word, is_secret, looks_made_up
from memcoach.wire.secrets.view import Span, View, compiled


class _Program(NamedTuple):
    """Where a program takes a password."""

    # Flags whose value follows them, after a space or at once.
    flags: tuple[str, ...] = ()
    # Flags that ask for the password when nothing follows at once.
    joined_flags: tuple[str, ...] = ()
    # Flags whose value is a user, a separator and the password.
    user_flags: tuple[str, ...] = ()
    cookie_flags: tuple[str, ...] = ()
    # A pattern for the arguments before the password, joined by spaces.
    after: str = ""
    # A pattern for an argument that holds the password as its first group.
    within: str = ""


_PROGRAMS = {
    name: program
    for names, program in {
        "mysql mysqldump mysqlimport mysqlcheck mysqlsh mysqlshow mysqlpump mariadb 7z 7za rar"
        " unrar": _Program(joined_flags=("-p",)),
        "mysqladmin": _Program(joined_flags=("-p",), after=r".*\bpassword"),
        "mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh twine rabbitmqadmin"
        " cypher-shell xfreerdp rdesktop beeline": _Program(("-p",), within=r"/p:(.+)"),
        "sshpass": _Program(after=r"-p", within=r"-p(\D.*)"),
        "sqlcmd osql isql bcp tsql zip unzip ipmitool mosquitto_pub mosquitto_sub": _Program(
            ("-P",)
        ),
        "redis-cli valkey-cli keydb-cli redis-benchmark": _Program(
            ("-a", "--pass"), after=r"(?i)(?:.* )?auth(?: [a-z]+)?"
        ),
        "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd vsql": _Program(("-w",)),
        "snmpwalk snmpget snmpset": _Program(("-c", "-A", "-X")),
        "ssh-keygen": _Program(("-N", "-P")),
        "openssl": _Program(("-k", "-K"), within=r"pass:(.+)"),
        "curl": _Program(
            user_flags=("-u", "-U", "--user", "--proxy-user"), cookie_flags=("-b", "--cookie")
        ),
        "httpie http https xh": _Program(user_flags=("-a", "--auth")),
        "smbclient rpcclient smbget lftp": _Program(user_flags=("-U", "-u", "--user")),
        "sqlplus expdp impdp rman sqlldr": _Program(within=r"\w+/([^@/]+)(?:@.*)?"),
        "htpasswd": _Program(after=r"-\w*n\w* \S+|-(?!\w*n)\w*b\w*(?: -\w+)* [^-]\S* \S+"),
        "rabbitmqctl": _Program(after=r"(?:add_user|change_password|authenticate_user) \S+"),
        "vault": _Program(after=r"login|operator unseal"),
        "gh": _Program(after=r"secret set .*(?:-b|--body)"),
        "mc": _Program(after=r"alias set \S+ \S+ \S+"),
        "net": _Program(after=r"user \S+|use .*/user:\S+"),
        "convertto-securestring": _Program(after=r"(?i)(?:(?:-asplaintext|-force|-string) ?)*"),
        # `docker login`, `helm registry login`, `az login` and their like.
        "login": _Program(("-p",)),
    }.items()
    for name in names.split()
}
# A program is looked for only in a text that holds the longest word of its name.
_BY_WORD: dict[bytes, list[str]] = {}
for _name in _PROGRAMS:
    _BY_WORD.setdefault(max(_name.replace("_", "-").split("-"), key=len).encode(), []).append(_name)
WORDS = frozenset(_BY_WORD)

# Arguments are parted by spaces, or by commas in a list such as `["mysql", "-p…"]`.
_ARGUMENT = r"""(?x) (?: ,\s{0,80}+(?=["']) | (?:[ \t]|\\+\r?\n)++ )
    (?P<argument> (?: "(?![\s,\]}])[^"\n]{0,500}+" | '(?![\s,\]}])[^'\n]{0,500}+'
        | [^\s"'`;|&<>\\,)\]] | [,)\]](?=\w) | \[masked\] | (?<=\[masked)\] | \\(?=\S) )++ )"""
_MOST_ARGUMENTS = 60
# In `docker run --name mysql -p3306:3306`, "mysql" is not the program.
_PORTS = r"(?:[\d.]+:)?\d{1,5}:\d{1,5}(?:/\w+)?"
_USER_FLAGS = ("-u", "-U", "--user", "--username", "--login", "--auth", "--creds")
_ANY_USER_FLAG = r"-(?<![\w-]-)(?:[uU]|-user(?:name)?|-login|-auth|-creds)(?=[ =\"'])"


def find(view: View) -> Iterator[Span]:
    text = view.text
    for word in WORDS & view.words:
        for name in _BY_WORD[word]:
            pattern = rf"{name}(?<![\w.-]{name})(?:-dump|-admin)?(?:\.exe)?[\"']?(?=[ \t,])"
            calls = [match.end() for match in compiled(pattern).finditer(view.lowered)]
            for places in _argument_lists(text, calls):
                yield from _placed(places, _in_known(_PROGRAMS[name], [a for _, a in places]))
    if "-u" in view.lowered or "--" in text:
        flags = [match.start() for match in compiled(_ANY_USER_FLAG).finditer(text)]
        # The space or the comma before the flag starts its list of arguments.
        for places in _argument_lists(text, [max(start - 1, 0) for start in flags]):
            yield from _placed(places, _in_unknown([argument for _, argument in places]))


def in_arguments(arguments: Sequence[str]) -> Iterator[tuple[int, Span]]:
    """The secrets of a command that is already split, each with the index of its argument."""
    yield from _in_unknown(arguments)
    for first, argument in enumerate(arguments[:_MOST_ARGUMENTS], 1):
        if program := _PROGRAMS.get(argument.rpartition("/")[2].lower().removesuffix(".exe")):
            for index, span in _in_known(program, arguments[first : first + _MOST_ARGUMENTS]):
                yield first + index, span


def _argument_lists(text: str, starts: list[int]) -> Iterator[list[tuple[int, str]]]:
    """The arguments after each start, with their places. No text is read twice."""
    for at, limit in zip(starts, [*starts[1:], len(text)], strict=False):
        places: list[tuple[int, str]] = []
        while len(places) < _MOST_ARGUMENTS and at < limit:
            if not (match := compiled(_ARGUMENT).match(text, at, limit + 500)):
                break
            start, argument, at = match.start("argument"), match["argument"], match.end()
            if argument[0] in "\"'" and argument[0] == argument[-1]:
                start, argument = start + 1, argument[1:-1]
            places.append((start, argument))
        yield places


def _placed(places: list[tuple[int, str]], found: Iterator[tuple[int, Span]]) -> Iterator[Span]:
    for index, (start, end) in found:
        yield places[index][0] + start, places[index][0] + end


def _in_known(program: _Program, arguments: Sequence[str]) -> Iterator[tuple[int, Span]]:
    for index, argument in enumerate(arguments):
        previous = arguments[index - 1] if index else ""
        # `curl -su` is `curl -s -u`.
        if program.user_flags and compiled(r"-[a-zA-Z]{2,5}").fullmatch(previous):
            previous = "-" + previous[-1]
        start = None
        if previous in program.cookie_flags:
            yield from ((index, span) for span in cookie_values(argument, 0))
        elif previous in program.user_flags or argument.startswith(program.user_flags):
            user = compiled(r"[^:%,]*+[:%,]").match(argument)
            start = user.end() if user else None
            # A key may stand in the user's place, with no password.
            if start == len(argument) and previous in program.user_flags:
                yield from _if_secret(index, argument[:-1], 0, Odds.LIKELY)
        elif program.within and (match := compiled(program.within).fullmatch(argument)):
            yield from _if_secret(index, argument[: match.end(1)], match.start(1))
        elif argument.startswith("-"):
            flag = argument[:2]
            # Some programs have long flags with one dash, such as `-keyout`.
            is_long_flag = flag in program.flags and argument[1:].isalpha() and argument.islower()
            if flag in program.flags + program.joined_flags and not is_long_flag:
                start = 2 + argument.startswith("=", 2)
        elif previous in program.flags or _follows(program, arguments, index):
            start = None if is_ordinary_word(argument) else 0
        if start is not None:
            yield from _if_secret(index, argument, start)


def _follows(program: _Program, arguments: Sequence[str], index: int) -> bool:
    if not program.after or index > 12 or compiled(r"/|\w+=").match(arguments[index]):
        return False
    return bool(compiled(program.after).fullmatch(" ".join(arguments[:index])[:500]))


def _in_unknown(arguments: Sequence[str]) -> Iterator[tuple[int, Span]]:
    """For any program, `-u ann:…` and `-u ann -p …` hold a password if it looks like one."""
    for index, argument in enumerate(arguments[1:], 1):
        previous = arguments[index - 1]
        if previous in _USER_FLAGS:
            user, _, password = argument.partition(":")
            if _looks_like_password(password):
                yield from _if_secret(index, argument, len(user) + 1)
        follows_user = index > 2 and arguments[index - 3] in _USER_FLAGS
        if previous in ("-p", "-P") and follows_user and _looks_like_password(argument):
            yield from _if_secret(index, argument, 0)


def _looks_like_password(value: str) -> bool:
    """Not a port, a mapping of ports, a user's id or the rest of a URL."""
    is_other = compiled(r"[\d.:,-]+(?:/\w+)?|/.*|.*\$.*:.*|.*:\$.*").fullmatch(value[:200])
    return not is_other and looks_made_up(value[:200])


def _if_secret(
    index: int, argument: str, start: int, odds: Odds = Odds.CERTAIN
) -> Iterator[tuple[int, Span]]:
    value = argument[start:]
    if compiled(_PORTS).fullmatch(value):
        return
    quotes = int(len(value) > 1 and value[0] in "\"'" and value[0] == value[-1])
    if is_secret(value[quotes : len(value) - quotes], odds):
        yield index, (start + quotes, len(argument) - quotes)
