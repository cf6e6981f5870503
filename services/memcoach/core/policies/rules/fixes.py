"""Works out what put an error right."""

from memcoach.core.calls import error_kinds
from memcoach.core.calls.actions import Action, short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect
from memcoach.core.policies.rules import purpose
from memcoach.core.rule_memory import KnownError, Mention, RuleMemory
from memcoach.wire.text import as_text, one_line

# After this many steps, a call that works is not taken for the error's fix, and one that fails
# is not counted with its earlier showings.
NEAR = 12


def note_success(memory: RuleMemory, number: int, attempt: Attempt) -> list[str]:
    """Returns the keys of the errors that this call put right or found a way around."""
    action, fixed = attempt.action, []
    still_open = {key: known for key, known in memory.errors.items() if known.open}
    call = action.id if still_open else ""
    for key, known in still_open.items():
        if call == known.call:
            _close(memory, known)
        elif known.name and _installs(action, known.name):
            known.fix, known.fix_is = Mention(number, action.label), "call"
            known.open, known.installed = False, True
        elif number - known.steps[-1] > NEAR or not _same_goal(known, attempt):
            continue
        elif action.files and not action.is_shell:
            # An editor that takes another edit has not mended the one that it refused.
            known.open = False
        else:
            known.fix = Mention(number, _difference(known, action))
            # If something else changed in between, that may have been the cure.
            alone = memory.change_count == known.changes_before or not action.is_shell
            known.fix_is, known.installed = "call" if alone or known.name else "guess", False
            # A way around a missing command leaves it missing.
            programs = (command.program for command in action.commands)
            known.open = known.kind == "command" and known.name not in programs
        fixed.append(key)
    return fixed


def note_progress(memory: RuleMemory, key: str, action: Action) -> list[str]:
    """A command that now fails further on has got past its earlier errors. Returns their keys."""
    call = action.id if action.commands else None
    passed = [k for k, e in memory.errors.items() if k != key and e.open and e.call == call]
    for other in passed:
        _close(memory, memory.errors[other])
    return passed


def write_since(memory: RuleMemory, known: KnownError) -> Mention | None:
    """The latest write, if it came after the error last showed."""
    if memory.changes and known.steps and memory.change_count > known.changes_before:
        return memory.changes[-1] if known.steps[-1] <= memory.changes[-1].step else None
    return None


def hashed_fields(action: Action) -> dict[str, str]:
    return {name: short_hash(value)[:6] for name, value in _fields(action).items()}


def _close(memory: RuleMemory, known: KnownError) -> None:
    """The call that met the error no longer does, so what changed in between is the fix."""
    last, write = memory.last_change, write_since(memory, known)
    known.open = False
    if last and last.step >= known.steps[-1] and memory.change_count == known.changes_before + 1:
        known.fix, known.fix_is = last, "edit" if memory.last_change_is_edit else "call"
    elif write:
        is_call = write == last and not memory.last_change_is_edit
        known.fix, known.fix_is = write, "call" if is_call else "guess"


def _same_goal(known: KnownError, attempt: Attempt) -> bool:
    """The same tool, or the same operand by any program: `python3 x.py` after `python x.py`."""
    action, old = attempt.action, known.goal
    new = purpose.goal(action)
    if not old or not action.is_shell:
        return old == new and (action.effect is not Effect.READ or _is_reworded(known))
    # With no exit code, a different command that shows no error proves too little.
    if not (attempt.confirmed or known.kind == "command"):
        return False
    if _is_reworded(known):
        return old[:1] == new[:1]
    if action.effect is Effect.READ:
        return known.kind == "command" and len(old) > 1 and old[1] in new[1:]
    # `python -m pytest` is after what `pytest` was, but `make clean` is not after what `make` was.
    among = new if len(old) > 1 else new[1:]
    return old == new or (action.effect is not Effect.WRITE and old[-1] in among)


def _is_reworded(known: KnownError) -> bool:
    """Bad syntax is mended by saying the same in another way, whatever the call's effect."""
    return error_kinds.is_bad_syntax(known.error)


def _fields(action: Action) -> dict[str, str]:
    pairs = [] if action.is_shell else sorted(action.fields.items())[:16]
    return {name[:60]: as_text(value) for name, value in pairs}


def _difference(known: KnownError, action: Action) -> str:
    """The call that worked. Of one with many arguments, only those that changed."""
    fields = _fields(action)
    changed = [f"{k}: {v}" for k, v in fields.items() if known.fields.get(k) != short_hash(v)[:6]]
    if not changed or not action.label.endswith("…"):
        return action.label
    return one_line(f"{action.tool} with {', '.join(changed)}", 180)


def _installs(action: Action, name: str) -> bool:
    package = name.partition(".")[0].lower().replace("-", "_")
    return any(
        package in word.lower().replace("-", "_")
        for command in action.commands
        if {"install", "add"} & set(command.arguments)
        for word in command.operands
        if word not in ("install", "add")
    )
