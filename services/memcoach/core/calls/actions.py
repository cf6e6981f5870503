"""What a proposed call is: its identity, the commands in it, and whether it changes anything."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from memcoach.core.calls import shell
from memcoach.core.calls.shell import Command, Effect, words
from memcoach.wire.messages import Tool
from memcoach.wire.text import one_line

_SHELL_WORDS = words("bash cmd command exec sh shell terminal zsh")
_READ_VERBS = words(
    "cat check count describe fetch find get glob grep inspect list lookup ls read retrieve search"
    " show view"
)
_WRITE_VERBS = words(
    "add append apply approve cancel charge close commit create delete deploy disable drop edit"
    " enable insert install merge modify move patch pay post publish push put refund remove rename"
    " replace reset restart save send set submit update upload write"
)
_WAIT_VERBS = words("poll sleep wait watch")
# Such a tool takes the id of a shell that is already running, and no command.
_JOB_WORDS = words("kill output")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.M)
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A sum, but not a date or a phone number.
_ARITHMETIC = re.compile(r"(?=.*(?:\d ?[*+] ?[\d(]|\d [-/] |\) ?[-+*/]))[\d\s.()+*/-]{3,300}")
_PROSE = re.compile(r"[A-Z][a-z']* (?:\S+\s+){7}")

_canonical = msgspec.json.Encoder(order="sorted").encode


class Action(NamedTuple):
    tool: str
    # The shell command if the tool is a shell, else the arguments as JSON.
    body: str
    commands: tuple[Command, ...]
    effect: Effect
    files: tuple[str, ...]
    is_shell: bool

    @property
    def id(self) -> str:
        return "f" + short_hash(f"{self.tool}\n{self.body}")

    @property
    def label(self) -> str:
        """The call, short enough to quote."""
        if self.is_shell:
            return one_line(shell.without_heredocs(self.body), 100)
        return one_line(f"{self.tool} {self.body}", 100)


def short_hash(text: str) -> str:
    return hashlib.blake2s(text.encode(), digest_size=6).hexdigest()


def declared_writes(tools: Iterable[Tool]) -> dict[str, bool]:
    """What the host said of its tools. Failing that, a description that opens with a clear verb."""
    writes = {}
    for tool in tools:
        if tool.writes is not None:
            writes[tool.name] = tool.writes
        elif effect_of_name(tool.name) is Effect.UNKNOWN and not _is_shell(tool.name):
            verb = tool.description.partition(" ")[0].lower().removesuffix("s")
            if verb in _WRITE_VERBS or verb in _READ_VERBS:
                writes[tool.name] = verb in _WRITE_VERBS
    return writes


def action(tool: str, arguments: Any, writes: Mapping[str, bool]) -> Action:
    """Reads a call whose arguments are plain JSON values."""
    script = _script(arguments) if _is_shell(tool) else None
    if script is not None:
        commands = shell.parse(script)
        # Sending a terminal nothing is how an agent waits for it.
        effect = max((command.effect for command in commands), default=Effect.WAIT)
        files = tuple(file for command in commands for file in command.files)
        # A shell that "writes" only can write; the command line tells more.
        effect = Effect.READ if writes.get(tool) is False else effect
        return Action(tool, script.strip(), commands, effect, files, is_shell=True)

    fields = arguments if isinstance(arguments, dict) else {}
    if tool in writes:
        effect = Effect.WRITE if writes[tool] else Effect.READ
    elif _is_checklist(fields):
        effect = Effect.READ
    elif isinstance(verb := fields.get("command"), str) and verb in _READ_VERBS | _WRITE_VERBS:
        effect = effect_of_name(verb)
    else:
        effect = effect_of_name(tool)
        if effect is Effect.UNKNOWN and _ARITHMETIC.fullmatch(_lone_text(fields)):
            effect = Effect.READ
    files = _files(arguments, fields) if effect is Effect.WRITE else ()
    return Action(tool, _canonical(arguments).decode(), (), effect, files, is_shell=False)


def _files(arguments: Any, fields: dict[str, Any]) -> tuple[str, ...]:
    named = [v for k, v in fields.items() if isinstance(v, str) and k.endswith(("path", "file"))]
    patch = arguments if isinstance(arguments, str) else _lone_text(fields)
    return tuple(named or _PATCHED.findall(patch))


def _is_checklist(fields: dict[str, Any]) -> bool:
    """Whether the call hands over the agent's own to-do list, which changes nothing else."""
    items = fields.get("todos") or fields.get("plan") or fields.get("task_list")
    return isinstance(items, list) and all(isinstance(i, dict) and "status" in i for i in items)


def is_note(act: Action) -> bool:
    """Whether the call only hands over prose. If nothing comes back, it was a note to self."""
    if act.is_shell or act.effect is not Effect.UNKNOWN:
        return False
    return bool(_PROSE.match(_lone_text(msgspec.json.decode(act.body))))


def _lone_text(arguments: Any) -> str:
    values = list(arguments.values()) if isinstance(arguments, dict) else []
    return values[0] if len(values) == 1 and isinstance(values[0], str) else ""


@lru_cache(maxsize=1024)
def name_words(tool: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _NAME_WORD.findall(tool))


@lru_cache(maxsize=1024)
def effect_of_name(tool: str) -> Effect:
    """The first verb decides: `get_refund` reads, but `get_or_create` may not."""
    parts = name_words(tool)
    # Feeding or reading a process that is running is how an agent waits for it.
    if "stdin" in parts or ("output" in parts and not _SHELL_WORDS.isdisjoint(parts)):
        return Effect.WAIT
    for word in parts:
        if word in _WAIT_VERBS:
            return Effect.WAIT
        if word in _WRITE_VERBS:
            return Effect.WRITE
        if word in _READ_VERBS:
            return Effect.UNKNOWN if {"and", "or", "in", "out"} & set(parts) else Effect.READ
    return Effect.UNKNOWN


def _is_shell(tool: str) -> bool:
    parts = name_words(tool)
    return not _SHELL_WORDS.isdisjoint(parts) and _JOB_WORDS.isdisjoint(parts)


def _script(arguments: Any) -> str | None:
    if isinstance(arguments, dict):
        first = next((value for value in arguments.values() if isinstance(value, str)), None)
        arguments = arguments.get("command", arguments.get("cmd", first))
    if isinstance(arguments, list) and all(isinstance(word, str) for word in arguments):
        is_wrapped = len(arguments) == 3 and arguments[1] in ("-c", "-lc")
        arguments = arguments[2] if is_wrapped else " ".join(arguments)
    return arguments if isinstance(arguments, str) else None
