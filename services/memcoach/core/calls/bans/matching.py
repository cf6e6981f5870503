"""Whether a call does what a ban forbids. A call that only mentions it does not."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from memcoach.core.calls import names, paths
from memcoach.core.calls.actions import Action
from memcoach.core.calls.commands import Command, launched, program_name
from memcoach.core.calls.effects import Effect, name_words
from memcoach.wire.messages import Ban
from memcoach.wire.text import one_line

_WORD = re.compile(r"[\w./\\-]+")
_MOST_FILES, _PATH_CHARS = 64, 500


def broken(bans: Iterable[Ban], action: Action) -> list[tuple[Ban, str]]:
    """The bans that the call breaks and that have not held it yet, each with what it does."""
    return [(b, deed) for b in bans if (deed := _deed(b, action)) and action.id not in b.held]


def cited(ban: Ban) -> str:
    said = ban.said
    who = f"At step {said.step} the user said" if said.step else "You were told at the start"
    return f'{who}: "{said.quote}"'


def spares_new_files(ban: Ban) -> bool:
    """Writing a new test does not modify the tests, and nor does changing it afterwards."""
    return ban.act == "edit" or (ban.act == "change" and ban.names == names.TEST_FILES)


def new_files(ban: Ban, action: Action) -> list[str]:
    """What the call made, among the paths that the ban covers."""
    covered = (pair for pair in _placed(action, "change") if _is_banned(ban, pair[1]))
    whole = [path for typed, path in covered if not _changes_existing(ban, action, typed)]
    folders = [path for c in action.commands if c.program == "mkdir" for path in c.operands]
    inner = [paths.plain(path) for path in folders if _is_banned(ban, paths.plain(f"{path}/.."))]
    return whole + inner


def named_files(ban: Ban, text: str) -> list[str]:
    """The names of the files in the text that the ban covers, less the agent's own."""
    if not paths.may_cover(ban.names, text.lower()):
        return []
    found = (paths.plain(word) for word in _WORD.findall(text) if "." in word.strip("."))
    covered = [paths.basename(path) for path in found if _is_banned(ban, path)]
    return [name for name in covered if name not in map(paths.basename, ban.allowed)]


def _deed(ban: Ban, action: Action) -> str:
    """What the call does against the ban, or "". An `act` of a later release matches nothing."""
    if ban.act == "use":
        return _use(ban, action)
    if ban.act != "read" and not action.files:
        return ""
    for typed, path in _placed(action, ban.act):
        removes = typed in action.removed
        if removes and any(paths.holds(path, name) for name in ban.names):
            return f"removes `{one_line(typed, 100)}`"
        if not _is_banned(ban, path):
            continue
        if not spares_new_files(ban) or _changes_existing(ban, action, typed):
            verb = "removes" if removes else "reads" if ban.act == "read" else "changes"
            return f"{verb} `{one_line(typed, 100)}`"
    return ""


def _is_banned(ban: Ban, path: str) -> bool:
    is_covered = paths.any_covers(ban.names, path) and "__pycache__" not in path
    return is_covered and not paths.any_covers(ban.allowed, path)


def _changes_existing(ban: Ban, action: Action, file: str) -> bool:
    if paths.basename(file).lower() in ban.existing:
        return True
    # Agents tidy up scratch files at the top of a project, whether they ever made them or not.
    is_scratch = "/" not in file and "." in file
    return not is_scratch if file in action.removed else _edits_in_place(action, file)


def _edits_in_place(action: Action, file: str) -> bool:
    if action.is_shell and all(command.program != "apply_patch" for command in action.commands):
        editors = (command for command in action.commands if command.program in names.EDITORS)
        return any(file in command.files for command in editors) or f">> {file}" in action.body
    if "*** Add File:" in action.body:
        return False
    said = {*name_words(action.tool), str(action.fields.get("command"))}
    return said.isdisjoint(("create", "save", "write"))


def _placed(action: Action, act: str) -> Iterator[tuple[str, str]]:
    """Each file that the call acts on, as typed and with any `cd` before it taken into account."""
    given = (action.fields.get(name) for name in names.WORKING_FOLDERS)
    folder = next((value for value in given if isinstance(value, str)), "")[:_PATH_CHARS]
    folders: dict[str, str] = {}
    files = list(action.paths if act == "read" else ())
    for command in action.commands:
        if command.program in ("cd", "pushd", "set-location") and command.operands:
            folder = paths.plain(command.operands[0], folder)[:_PATH_CHARS]
        files += _opened(command) if act == "read" else ()
        folders = dict.fromkeys((*command.operands, *command.files), folder) | folders
    files += {"change": action.files, "edit": action.files, "delete": action.removed}.get(act, ())
    for file in files[:_MOST_FILES]:
        yield file, paths.plain(file[:_PATH_CHARS], folders.get(file, folder))


def _opened(command: Command) -> Sequence[str]:
    if command.program in names.SEARCHERS:
        return command.operands[1:]
    return command.operands if command.program in names.FILE_READERS else ()


def _use(ban: Ban, action: Action) -> str:
    for command in action.commands:
        if _runs(ban.names, command) and not any(_runs(a.split(), command) for a in ban.allowed):
            return f"runs `{one_line(' '.join((*command.lead, *command.arguments)), 100)}`"
    if not action.is_shell and _is_tool(ban.names, action.tool):
        return f"uses `{action.tool}`"
    if ban.names[0].lower() in names.SQL_VERBS and action.effect is Effect.UNKNOWN:
        statement = " ".join(ban.names).lower() + " "
        given = [*action.fields.values(), *(word for c in action.commands for word in c.arguments)]
        texts = (text.lstrip().lower() for text in given if isinstance(text, str))
        if any(text.startswith(statement) for text in texts):
            return f"runs `{statement.strip().upper()}`"
    return ""


def _runs(banned: Sequence[str], command: Command) -> bool:
    first, *rest = banned
    if first[0] == "-":
        uses = command.effect is not Effect.READ and set(banned) <= set(command.arguments)
        return uses and names.HARMLESS_OPTIONS.isdisjoint(command.arguments)
    program = _one_name(program_name(first))
    if program != _one_name(command.program):
        if program in names.WRAPPERS and program in command.lead:
            return not rest or _runs(rest, command)
        # "Don't run pytest" may ask for `uv run pytest`. A subcommand is banned for what it does.
        if rest and program not in names.INTERPRETERS and (inner := launched(command)):
            return inner.program == program and _runs(banned, inner)
        runs_script = command.program in names.INTERPRETERS and "." in program
        if not (runs_script and command.operands and program_name(command.operands[0]) == program):
            return False
    operands = [word for word in rest if word[0] != "-"]
    if program in names.WITH_SUBCOMMANDS and operands and command.operands[:1] != (operands[0],):
        return False
    given = _options(command.arguments)
    return (
        _options(rest) <= given
        and names.HARMLESS_OPTIONS.isdisjoint(given)
        and set(operands) <= {*command.arguments, *map(_destination, command.arguments)}
    )


def _one_name(program: str) -> str:
    return names.SAME_PROGRAM.get(program, program)


def _options(words: Iterable[str]) -> set[str]:
    """The options in one spelling, so that `-rf` is `-f --recursive`."""
    found: list[str] = []
    for word in words:
        if word[:2] == "--" or (word[:1] == "-" and len(word) > 4):
            found.append(word.partition("=")[0].lower())
        elif word[:1] == "-":
            found += [f"-{letter}" for letter in word[1:]]
    return {names.SAME_OPTION.get(option, option) for option in found}


def _destination(word: str) -> str:
    """`git push origin HEAD:refs/heads/main` goes to main."""
    return word.rpartition(":")[2].removeprefix("+").removeprefix("refs/heads/")


@lru_cache(maxsize=1024)
def _is_tool(banned: tuple[str, ...], tool: str) -> bool:
    """The same words, with or without the prefix that a server's tools get."""
    if banned[0] in names.READERS and banned[0] != tool:
        # `grep` is not the tool `Grep`, which is often what should be used in its place.
        return False
    wanted = [word.removesuffix("s") for name in banned for word in name_words(name)]
    forms = (tool, tool.rpartition("__")[2], tool.rpartition(".")[2], tool.rpartition("/")[2])
    same_words = (
        # A name that the user typed bare was put in lower case, which hides where its words end.
        (form.lower(),) == banned or [w.removesuffix("s") for w in name_words(form)] == wanted
        for form in forms
    )
    digits = [list(filter(str.isdigit, text)) for text in ("".join(banned), forms[1])]
    return bool(wanted) and any(same_words) and digits[0] == digits[1]
