"""Turns a step into attempts: each call with whether it failed, exit code or not."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from memcoach.core.calls import error_kinds, error_lines, names, output
from memcoach.core.calls.actions import Action, action, is_note
from memcoach.core.calls.effects import Effect
from memcoach.core.calls.paths import basename
from memcoach.wire.messages import Step
from memcoach.wire.text import one_line

_PLAIN = (Effect.READ, Effect.WRITE)
_SILENT = "it failed with no output"
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\)", re.M)
# Stands for the call behind output that no call of the step echoes.
_UNATTRIBUTED = Action("", "", (), Effect.UNKNOWN, (), is_shell=True)


class Attempt(NamedTuple):
    action: Action
    # None if the call's output is not known.
    output: str | None
    error: str
    succeeded: bool
    # The host said that it succeeded, rather than its output merely showing no error.
    confirmed: bool

    @property
    def changed(self) -> bool:
        """Whether a later call may now give another result."""
        if self.action.effect is Effect.READ:
            return False
        # A failed write is no change, but a command line can fail after a part that worked.
        commands = self.action.commands
        active = [c.effect for c in commands if c.effect is not Effect.READ]
        partial = Effect.WRITE in active and (len(active) > 1 or commands[-1].effect is Effect.READ)
        return not self.error or partial or Effect.WAIT in active


def attempts(step: Step, writes: Mapping[str, bool]) -> list[Attempt]:
    """The calls that really ran. None did if the host rejected the reply."""
    if step.failed:
        return []
    calls = [call for call in step.calls if not call.held]
    actions = [action(call.tool, call.arguments, writes) for call in calls]
    outputs = [call.result for call in calls]
    rest = step.observation
    if rest and None in outputs:
        rest = _share_out(rest, actions, outputs)
    found = [
        _judge(act, text, call.failed)
        for act, text, call in zip(actions, outputs, calls, strict=True)
    ]
    if rest and (stray := _judge(_UNATTRIBUTED, rest, None)).error:
        found.append(stray)
    return found


def _share_out(screen: str, actions: list[Action], outputs: list[str | None]) -> str:
    """Gives each call what follows its echo on a shared screen. Returns what belongs to none."""
    waiting = [index for index, text in enumerate(outputs) if text is None]
    echoes: list[tuple[int, int]] = []
    at = 0
    for index in waiting:
        typed = actions[index].body.partition("\n")[0][:40]
        hits = [screen.find(f"{prompt} {typed}", at) for prompt in "#$%"] if typed else []
        if hit := min((hit + 1 for hit in hits if hit >= 0), default=0):
            echoes.append((index, hit))
            at = hit
    if not echoes and len(waiting) == 1:
        outputs[waiting[0]] = screen
        return ""
    starts = [screen.rfind("\n", 0, hit) + 1 for _, hit in echoes] + [len(screen)]
    for (index, _), start, end in zip(echoes, starts, starts[1:], strict=False):
        lines = screen[start:end].split("\n")[1:]
        outputs[index] = "\n".join(line for line in lines if not line.startswith(">"))
    return screen[: starts[0]]


def _judge(act: Action, text: str | None, failed: bool | None) -> Attempt:
    if failed and error_kinds.never_ran(text or ""):
        return Attempt(act._replace(effect=Effect.READ), None, "", succeeded=False, confirmed=False)
    error = (_shell_error if act.is_shell else _tool_error)(act, text or "", failed)
    known = failed is False or (failed is None and text is not None)
    if text == "" and not error and is_note(act):
        act = act._replace(effect=Effect.READ)
    return Attempt(act, text, error, succeeded=known and not error, confirmed=failed is False)


def _tool_error(act: Action, text: str, failed: bool | None) -> str:
    if failed is False:
        return ""
    if failed is None:
        # An interpreter prints what came before the error first.
        crashed = "code" in act.fields and "Traceback (most recent call last)" in text
        return error_lines.error_line(text) if crashed else error_lines.opening_error(text)
    text = error_lines.error_field(text) or text
    said = error_lines.opening_error(text) or error_lines.error_line(text)
    return said or one_line(text, 200) or _SILENT


def _shell_error(act: Action, text: str, failed: bool | None) -> str:
    is_plain = bool(act.commands) and all(c.effect in _PLAIN for c in act.commands)
    if failed is False:
        return "" if is_plain else _hidden_error(text)
    if failed or not is_plain or len(text) < 1_000:
        missing = (ln for ln in _edge_lines(text) if error_kinds.missing_typed_program(ln, act))
        if line := error_lines.powershell_error(text) or next(missing, ""):
            return one_line(line, 200)
    if is_plain:
        # What `cat` prints is data, and `grep` exits 1 on no match. Only their complaints count.
        if complaint := _complaint(act, text):
            return complaint
        if act.effect is Effect.READ or (act.commands[-1].effect is Effect.READ and not text):
            return ""
        if failed is None and any(c.effect is Effect.READ for c in act.commands):
            return ""
    if (line := error_lines.error_line(text)) or not failed:
        return line
    if act.commands and act.commands[-1].program in names.SEARCHERS and not text.strip():
        return ""
    return output.last_line(text) or _SILENT


def _hidden_error(text: str) -> str:
    """A pipe or a `try` can hide the exit code, but not a traceback or a missing program."""
    line = error_lines.error_line(text) if "Traceback" in text or "not found" in text else ""
    return line if _TRACEBACK.search(text) or error_kinds.MISSING_COMMAND.search(line) else ""


def _complaint(act: Action, text: str) -> str:
    """A line that one of the programs, or the shell, signed with its name."""
    speakers = {command.program for command in act.commands} | names.POSIX_SHELLS | {"(eval)"}
    if "git" in speakers:
        speakers |= {"fatal", "error"}
    for line in text[:1_000].split("\n") + text[1_000:][-1_000:].split("\n"):
        speaker, colon, _ = line.partition(": ")
        if colon and basename(speaker.partition(":")[0]).lstrip("-") in speakers:
            return one_line(line, 200)
    return ""


def _edge_lines(text: str) -> list[str]:
    return [*text[:400].split("\n")[:1], *text[-600:].split("\n")[-4:]]
