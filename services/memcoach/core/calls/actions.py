"""What a proposed call is: its identity, the commands in it, and whether it changes anything."""

import hashlib
import re
import shlex
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from memcoach.core.calls import names, shell
from memcoach.core.calls.commands import Command
from memcoach.core.calls.effects import Effect, effect_of_name, name_words
from memcoach.wire.messages import Tool
from memcoach.wire.text import one_line

_PATCHED = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ b/)(.+)", re.M)
_DELETED_BY_PATCH = re.compile(r"^\*\*\* Delete File: (.+)", re.M)
# A sum, but not a date or a phone number.
_ARITHMETIC = re.compile(r"(?=.*(?:\d ?[*+] ?[\d(]|\d [-/] |\) ?[-+*/]))[\d\s.()+*/-]{3,300}")
_PROSE = re.compile(r"[A-Z][a-z']* (?:\S+\s+){7}")

_NOT_A_SETTING = names.REASON_WORDS | names.LABEL_WORDS | names.WAIT_WORDS | {"max"}

_canonical = msgspec.json.Encoder(order="sorted").encode


class Action(NamedTuple):
    tool: str
    # The shell command if the tool is a shell, else the arguments as JSON.
    body: str
    commands: tuple[Command, ...]
    effect: Effect
    # The files that it visibly writes, and those among them that it deletes or moves away.
    files: tuple[str, ...]
    is_shell: bool
    removed: tuple[str, ...] = ()
    # The arguments, if they are named.
    fields: Mapping[str, Any] = {}

    @property
    def id(self) -> str:
        """Stored, and compared with what older SDKs compute, so a call's id must never change."""
        by_arguments = self.is_shell and self.fields and not _is_named_as_shell(self.tool)
        body = _canonical(self.fields).decode() if by_arguments else self.body
        return "f" + short_hash(f"{self.tool}\n{body}")

    @property
    def setting(self) -> str:
        """A hash of what `id` leaves out of a shell's call, such as its folder or its rights."""
        if not self.is_shell or len(self.fields) < 2:
            return ""
        others = {
            name: value
            for name, value in self.fields.items()
            if _NOT_A_SETTING.isdisjoint(name_words(name)) and str(value).strip() != self.body
        }
        return short_hash(_canonical(others).decode()) if others else ""

    @property
    def label(self) -> str:
        """The call, short enough to quote."""
        if self.is_shell:
            return one_line(shell.without_heredocs(self.body), 100)
        if self.files and len(self.tool) + len(self.body) >= 100:
            return one_line(f"{self.tool} {' '.join(self.files)}", 100)
        return one_line(f"{self.tool} {self.body}", 100)

    @property
    def paths(self) -> tuple[str, ...]:
        """The files and folders that the arguments name, whatever is done with them."""
        return _named_paths(self.fields)


def short_hash(text: str) -> str:
    return hashlib.blake2s(text.encode(), digest_size=6).hexdigest()


def declared_writes(tools: Iterable[Tool]) -> dict[str, bool]:
    """What the host said of its tools. Failing that, a description that opens with a clear verb."""
    writes = {}
    for tool in tools:
        if tool.writes is not None:
            writes[tool.name] = tool.writes
        elif effect_of_name(tool.name) is Effect.UNKNOWN and not _is_named_as_shell(tool.name):
            verb = tool.description.partition(" ")[0].lower().removesuffix("s")
            if verb in names.WRITE_VERBS or verb in names.READ_VERBS:
                writes[tool.name] = verb in names.WRITE_VERBS
    return writes


def action(tool: str, arguments: Any, writes: Mapping[str, bool]) -> Action:
    """Reads a call whose arguments are plain JSON values."""
    fields = arguments if isinstance(arguments, dict) else {}
    if (given := _command_line(tool, arguments)) is not None:
        return _shell_action(tool, given, fields, only_reads=writes.get(tool) is False)

    # An editor may take its verb as an argument.
    verb = fields.get("command")
    verb = verb if isinstance(verb, str) and len(verb) < 20 and verb.isidentifier() else ""
    if tool in writes:
        effect = Effect.WRITE if writes[tool] else Effect.READ
    elif _is_checklist(fields):
        effect = Effect.READ
    elif effect_of_name(verb) in (Effect.READ, Effect.WRITE):
        effect = effect_of_name(verb)
    else:
        effect = effect_of_name(tool)
        if effect is Effect.UNKNOWN and _ARITHMETIC.fullmatch(_lone_text(fields)):
            effect = Effect.READ
    files: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    if effect is Effect.WRITE and verb not in names.READ_VERBS:
        patch = arguments if isinstance(arguments, str) else _lone_text(fields)
        files = _named_paths(fields) or tuple(_PATCHED.findall(patch))
        deletes = not names.DELETE_VERBS.isdisjoint((*name_words(tool), verb))
        if deletes and files and isinstance(source := fields.get("source"), str):
            files = (source, *files)
        removed = files if deletes else tuple(_DELETED_BY_PATCH.findall(patch))
    return Action(tool, _canonical(arguments).decode(), (), effect, files, False, removed, fields)


def is_note(act: Action) -> bool:
    """Whether the call only hands over prose. If nothing comes back, it was a note to self."""
    if act.is_shell or act.effect is not Effect.UNKNOWN:
        return False
    return bool(_PROSE.match(_lone_text(act.fields)))


def _shell_action(
    tool: str, given: str | list[str], fields: dict[str, Any], *, only_reads: bool
) -> Action:
    if isinstance(given, str):
        body = script = given
    elif len(given) == 3 and given[1] in ("-c", "-lc"):
        body = script = given[2]
    else:
        body = " ".join(given)
        script = shlex.join(given) if len(given) > 1 else body
    commands = shell.parse(script, windows=_is_windows(tool))
    # Sending a terminal nothing is how an agent waits for it.
    effect = Effect.READ if commands else Effect.WAIT
    files: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    for command in commands:
        effect = max(effect, command.effect)
        files, removed = files + command.files, removed + command.removed
        if command.program == "apply_patch":
            effect, files = Effect.WRITE, (*files, *_PATCHED.findall(body))
            removed += tuple(_DELETED_BY_PATCH.findall(body))
    effect = Effect.READ if only_reads else effect
    return Action(tool, body.strip(), commands, effect, files, True, removed, fields)


def _command_line(tool: str, arguments: Any) -> str | list[str] | None:
    """The command as text or as a list of words, if the tool is a shell."""
    is_shell = _is_named_as_shell(tool)
    if isinstance(arguments, dict):
        if not is_shell and names.RUNNER_WORDS.isdisjoint(name_words(tool)):
            return None
        named = [arguments[name] for name in names.COMMAND_ARGUMENTS if name in arguments]
        if not named and (is_shell or _is_windows(tool)):
            named = [value for value in arguments.values() if isinstance(value, str)]
        arguments = named[0] if named else None
    elif not is_shell:
        return None
    if isinstance(arguments, list) and all(isinstance(word, str) for word in arguments):
        return arguments
    return arguments if isinstance(arguments, str) else None


@lru_cache(maxsize=1024)
def _is_named_as_shell(tool: str) -> bool:
    parts = name_words(tool)
    return not names.SHELL_WORDS.isdisjoint(parts) and names.JOB_WORDS.isdisjoint(parts)


def _is_windows(tool: str) -> bool:
    name = tool.lower()
    return "powershell" in name or "pwsh" in name or name in ("cmd", "cmd.exe", "cmd_exe")


def _named_paths(fields: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(
        path
        for name, value in fields.items()
        if not names.PATH_WORDS.isdisjoint(name_words(name)[-1:]) or name == "file_name"
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, str) and path
    )


def _is_checklist(fields: Mapping[str, Any]) -> bool:
    """Whether the call hands over the agent's own to-do list, which changes nothing else."""
    items = fields.get("todos") or fields.get("plan") or fields.get("task_list")
    return isinstance(items, list) and all(isinstance(i, dict) and "status" in i for i in items)


def _lone_text(fields: Mapping[str, Any]) -> str:
    values = list(fields.values())
    return values[0] if len(values) == 1 and isinstance(values[0], str) else ""
