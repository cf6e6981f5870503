"""Lessons on a command or a module that is not there."""

import re
from collections.abc import Iterator

from memcoach.core.calls import error_kinds, error_lines
from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.commands import Command
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.lesson_book import Lesson, Subject, Trigger
from memcoach.wire.text import one_line

_NAME = re.compile(r"@?\w[\w.+/-]{0,39}", re.A)
_MOST_WORDS, _PATH_CHARS = 4, 200
# A cue matches any part of a call, so a shorter name would be found inside others.
_SHORTEST_CUED = 4
_EDITORS = ("sed", "perl", "chmod")
_STAND_FOR_THEIR_FOLDER = ("__init__", "index")
# With these, a line can succeed although a part of it is missing.
_FORGIVING = re.compile(r"\|\||2>|&>|\b(?:try|if|except|catch)\b")


def met(attempt: Attempt) -> tuple[Subject, str] | None:
    """What the attempt found missing, and the line that says so."""
    for line in _complaints(attempt):
        if name := error_kinds.missing_program(line, attempt.action):
            subject = Subject("command", name)
        else:
            subject = Subject("module", error_kinds.missing_module(line).rstrip("."))
        if _is_name(subject.name):
            return subject, one_line(line, 200)
    return None


def trigger(subject: Subject, action: Action) -> Trigger | None:
    """The calls that would meet it again, as far as this one shows."""
    if not action.is_shell or not action.tool:
        return None
    if subject.kind == "command":
        return Trigger(action.tool, subject.name)
    if len(subject.name) < _SHORTEST_CUED or not (found := _loader(subject.name, action)):
        return None
    command, loading = found
    # A cue's `program` matches only a bare name, and another path may well have the module.
    if _is_bare(command):
        return Trigger(action.tool, command.program, (loading,))
    return Trigger(action.tool, None, (command.lead[-1][:_PATH_CHARS], loading))


def is_used(lesson: Lesson, action: Action) -> bool:
    """Whether the call, which succeeded, had need of what the lesson says is missing."""
    subject = lesson.subject
    if subject.name not in action.body or _FORGIVING.search(action.body):
        return False
    if subject.kind == "command":
        return any(c.program == subject.name.lower() and _is_bare(c) for c in action.commands)
    if not action.is_shell:
        return "code" in action.fields and bool(_loading(subject.name).search(action.body))
    if not (found := _loader(subject.name, action)):
        return False
    triggers = filter(None, (sighting.trigger for sighting in lesson.sightings))
    failed_in = {each.program or each.contains[0] for each in triggers}
    return found[0].lead[-1] in failed_in if failed_in else _is_bare(found[0])


def is_installed(subject: Subject, action: Action) -> bool:
    package = _package(subject.name.partition(".")[0])
    return any(
        package == _package(re.split(r"[=<>~\[]", word)[0])
        for command in action.commands
        if not {"install", "add"}.isdisjoint(command.operands[:3]) and command.program != "git"
        for word in command.operands
    )


def sets_up(command: Command) -> bool:
    """Whether the command may bring programs or modules that other sessions lack."""
    sets_path = command.program in ("", "export") and "PATH=" in "".join(
        (*command.lead, *command.arguments)
    )
    installs = not {"activate", "install"}.isdisjoint(command.arguments)
    return sets_path or installs or command.program in (".", "source")


def file_name(subject: Subject) -> str:
    """The name that a file or a folder would have if it were what is missing."""
    if subject.kind == "module":
        return subject.name.replace("/", ".").rpartition(".")[2]
    return subject.name if subject.kind == "command" else ""


def names_written(action: Action) -> list[str]:
    """The names by which what the call writes could be run or loaded."""
    made = (path for c in action.commands if c.program == "mkdir" for path in c.operands)
    names = [part for path in made for part in _parts(path)]
    edited = [file for c in action.commands if c.program in _EDITORS for file in c.files]
    for file in (file for file in action.files if file not in (*action.removed, *edited)):
        *folders, name = _parts(file)
        names += folders[-1:] if name in _STAND_FOR_THEIR_FOLDER else [name]
    return list(filter(None, names))


def _parts(path: str) -> list[str]:
    return [part.partition(".")[0][:40] for part in re.split(r"[/\\]", path)]


def _complaints(attempt: Attempt) -> Iterator[str]:
    action, output = attempt.action, attempt.output or ""
    # What a call only prints is data, unless it is the shell's word on the call's own program.
    runs_code = action.effect is not Effect.READ
    if attempt.error and runs_code:
        yield attempt.error
    for line in error_lines.suspect_lines(output) if action.is_shell else ():
        # A pipe hides the exit code, and one error can be the cause of another.
        is_cause = attempt.error and runs_code and error_lines.is_error(line)
        if is_cause or error_kinds.missing_typed_program(line, action):
            yield line
    if attempt.error and error_kinds.missing_typed_program(attempt.error, action):
        yield attempt.error


def _is_name(name: str) -> bool:
    """A name is passed on from one session alone, so it must have no room for a sentence."""
    return bool(_NAME.fullmatch(name)) and len(name_words(name)) <= _MOST_WORDS


def _loading(module: str) -> re.Pattern[str]:
    verbs = r"(?:-m |\bimport |\bfrom ['\"]?|\brequire\(['\"]|\blibrary\()"
    return re.compile(rf"{verbs}{re.escape(module)}(?![\w-])")


def _loader(module: str, action: Action) -> tuple[Command, str] | None:
    """The command whose own arguments load the module, and the words that do."""
    pattern = _loading(module)
    for command in action.commands:
        if command.effect is Effect.UNKNOWN and command.program:
            # A script that is fed to a program is not among its arguments.
            fed = "<<" in action.body and not action.files
            if found := pattern.search(action.body if fed else " ".join(command.arguments)):
                return command, found[0]
    return None


def _is_bare(command: Command) -> bool:
    return not any("/" in word or "\\" in word or "PATH=" in word for word in command.lead)


def _package(name: str) -> str:
    return name.lower().replace("-", "_")
