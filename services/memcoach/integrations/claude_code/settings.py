"""Adds the hook to a Claude Code settings file, or removes it, and keeps all else that is there."""

import json
import os
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path
from typing import Any

from memcoach.errors import ConfigError
from memcoach.integrations.claude_code.hooks import Json

_INDENT = re.compile(r'^[ \t]+(?=")', re.M)
_MOST_BYTES = 8 * 2**20


def set_hook(path: Path, handler: Json, events: dict[str, str | None]) -> bool:
    """Leaves `handler` at just these events. Returns whether the file had to change."""
    text = _read(path)
    before, settings = _parse(path, text), _parse(path, text)
    hooks = settings.get("hooks") or {}
    for event in dict.fromkeys([*hooks, *events]):
        old = hooks.get(event, [])
        matcher = {"matcher": events[event]} if events.get(event) else {}
        wanted = [{**matcher, "hooks": [handler]}] if event in events else []
        if [group for group in old if _has_ours(group)] != wanted:
            hooks[event] = [*_without_ours(old), *wanted]
            if not hooks[event]:
                del hooks[event]
    if hooks:
        settings["hooks"] = hooks
    elif before.get("hooks"):
        del settings["hooks"]
    if settings != before:
        _write(path, settings, like=text)
    return settings != before


def has_hook(path: Path) -> bool:
    hooks = _parse(path, _read(path)).get("hooks") or {}
    return any(_has_ours(group) for groups in hooks.values() for group in groups)


def _is_ours(handler: Any) -> bool:
    """Whether the handler runs our hook, by whatever launcher, and does nothing else."""
    line = str(handler.get("command")) if isinstance(handler, dict) else ""
    shell = shlex.shlex(line.removesuffix("|| true"), posix=True, punctuation_chars=";&|\n")
    shell.whitespace, shell.whitespace_split = " \t", True
    try:
        words = list(shell)
    except ValueError:
        return False
    runs = any(
        (Path(program).name, verb) == ("memcoach", "hook") for program, verb in pairwise(words)
    )
    return runs and "--status" not in words and all(word.strip(";&|\n") for word in words)


def _has_ours(group: Any) -> bool:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return isinstance(handlers, list) and any(map(_is_ours, handlers))


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        if not _has_ours(group):
            kept.append(group)
        elif others := [handler for handler in group["hooks"] if not _is_ours(handler)]:
            kept.append(group | {"hooks": others})
    return kept


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise _unusable(path, f"is over {_MOST_BYTES // 2**20} MiB")
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise _unusable(path, "is not UTF-8") from None
    except OSError as error:
        raise _unusable(path, f"cannot be read ({error.strerror})") from None


def _parse(path: Path, text: str) -> Json:
    def unique(pairs: list[tuple[str, Any]]) -> Json:
        fields: Json = {}
        for key, value in pairs:
            # Writing it back would lose one of the two.
            if key in fields:
                raise _unusable(path, f"has the key {key!r} twice")
            fields[key] = value
        return fields

    try:
        settings = json.loads(text if text.strip() else "{}", object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise _unusable(path, f"is not valid JSON ({error})") from None
    if not isinstance(settings, dict):
        raise _unusable(path, "must hold a JSON object")
    hooks = settings.get("hooks") or {}
    if not (isinstance(hooks, dict) and all(isinstance(groups, list) for groups in hooks.values())):
        raise _unusable(path, "must have a list for each event in `hooks`")
    return settings


def _write(path: Path, settings: Json, like: str) -> None:
    """Atomic, through a symbolic link, and with the old file's mode, indent and line ends."""
    indent = _INDENT.search(like)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    target = path.resolve()
    draft = target.with_name(f"{target.name}.{os.getpid()}.new")
    try:
        target.parent.mkdir(exist_ok=True)
        draft.touch()
        try:
            if target.exists():
                shutil.copymode(target, draft)
            newline = "\r\n" if "\r\n" in like else "\n"
            with draft.open("w", -1, "utf-8", "backslashreplace", newline) as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _unusable(path, f"cannot be written ({error.strerror})") from None


def _unusable(path: Path, why: str) -> ConfigError:
    return ConfigError(f"{path} {why}. Nothing was changed: put that right, and run this again.")
