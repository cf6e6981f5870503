"""The check made just before a call runs. Clients and reviews share it, so they cannot disagree."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from memcoach.core.calls import error_kinds, output, retries
from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.bans import matching
from memcoach.wire.messages import Ban, Cue, Evidence, FailedCall, Step
from memcoach.wire.secrets import MASK
from memcoach.wire.text import CUT

_MOST_FAILURES = 16
# A cue that has held this many different calls matches too much, and is retired.
MOST_HOLDS = 5
# A pinned cue is never retired that way, and lets this many of the latest calls that it held pass.
_PINNED_HOLDS = 32
ANY_TOOL = "*"
# Opens the id of a cue that stands for the whole tenant.
STANDING = "s"
_SPACING = re.compile(r"\s+")
# Reported before the id of a failed call that a client retires without having warned of it.
RETIRED = "retired:"


class Found(NamedTuple):
    """A warning, and the ids to report as shown: of each hold, and of the failed call."""

    text: str
    evidence: tuple[Evidence, ...]
    ids: tuple[str, ...]


def check(
    bans: Iterable[Ban],
    armed: Iterable[Cue],
    failures: Mapping[str, FailedCall],
    action: Action,
    arguments: Any,
) -> Found | None:
    matched = [cue for cue in armed if matches(cue, action, arguments)]
    texts, ids = [cue.text for cue in matched], [_hold_id(cue, action) for cue in matched]
    evidence = [item for cue in matched for item in cue.evidence]
    if broken := matching.broken(bans, action):
        ids += [f"{ban.id}:{action.id}" for ban, _ in broken]
        # One sentence can hold several bans, and is quoted once.
        quoted = {ban.said: f"This call {deed}. {matching.cited(ban)}" for ban, deed in broken}
        texts, evidence = [*quoted.values(), *texts], [*quoted, *evidence]
    failure = failures.get(action.id) if failures else None
    if failure and failure.setting == action.setting:
        ids.append(failure.id)
        # The cue on a missing program has said the same already.
        if not any(cue.program for cue in matched):
            texts.append(repeat_warning(failure))
            evidence.append(Evidence("tool", failure.step, failure.error))
    return Found("\n".join(texts), tuple(evidence), tuple(ids)) if ids else None


def matches(cue: Cue, action: Action, arguments: Any) -> bool:
    if cue.tool not in (action.tool, ANY_TOOL) or action.id in cue.held:
        return False
    if cue.program and not _counts_on(action, cue.program):
        return False
    if not cue.contains:
        return True
    haystack = "\0".join([action.body, *_strings(arguments)]).casefold()
    return all(_holds(haystack, literal.casefold()) for literal in cue.contains)


def is_standing(cue: Cue) -> bool:
    return cue.id.startswith(STANDING)


def after_shown(armed: Iterable[Cue], shown: str) -> list[Cue]:
    """The cues that are still armed once the agent has seen the warning with this id."""
    cue_id, _, call_id = shown.partition(":")
    kept = []
    for cue in armed:
        if cue.id != cue_id or call_id in cue.held:
            kept.append(cue)
        elif call_id and (cue.pinned or len(cue.held) + 1 < MOST_HOLDS):
            kept.append(replace(cue, held=(*cue.held, call_id)[-_PINNED_HOLDS:]))
    return kept


def track_failures(
    failures: dict[str, FailedCall], number: int, step: Step, made: Iterable[Attempt]
) -> None:
    """Keeps the calls that failed and would fail again, as nothing has changed since."""
    for attempt in made:
        if attempt.changed:
            failures.clear()
        elif attempt.error and _would_fail_again(attempt):
            failed = attempt.action
            failures.pop(failed.id, None)
            failures[failed.id] = FailedCall(failed.id, number, attempt.error, failed.setting)
            if len(failures) > _MOST_FAILURES:
                del failures[next(iter(failures))]
        elif failures:
            failures.pop(attempt.action.id, None)
            _retire(failures, partial(retries.was_asked_for, attempt))
    if step.user:
        _retire(failures, partial(retries.user_may_have_fixed, step))


def repeat_warning(failure: FailedCall) -> str:
    return (
        f"This same call failed at step {failure.step}, and nothing that could change the result"
        f" has happened since. The error was: {output.quoted(failure.error)}"
    )


def _retire(failures: dict[str, FailedCall], may_be_cured: Callable[[str], bool]) -> None:
    for failure in list(failures.values()):
        if may_be_cured(failure.error):
            del failures[failure.id]


def _holds(text: str, literal: str) -> bool:
    """Any run of spaces and line ends counts as one space."""
    if not all(word in text for word in literal.split()):
        return False
    return literal in text or _SPACING.sub(" ", literal) in _SPACING.sub(" ", text)


def _counts_on(action: Action, program: str) -> bool:
    """Whether the line runs the program by its bare name, with nothing before that may bring it."""
    for command in action.commands:
        if command.program == program.lower():
            return not any("/" in word or "\\" in word or "PATH=" in word for word in command.lead)
        if program in command.arguments or retries.may_bring_programs(command):
            return False
    return False


def _hold_id(cue: Cue, action: Action) -> str:
    """A harmless match must not use up a cue. But a missing program is news only once."""
    return cue.id if cue.program and not cue.pinned else f"{cue.id}:{action.id}"


def _would_fail_again(attempt: Attempt) -> bool:
    body = attempt.action.body
    # Two calls that differ only in a masked or clipped part would look like one.
    recognisable = bool(body) and MASK not in body and not CUT.search(body)
    return recognisable and not error_kinds.is_passing(attempt.error)


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _strings(item)]
    return [value] if isinstance(value, str) else []
