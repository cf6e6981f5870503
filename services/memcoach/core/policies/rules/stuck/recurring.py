"""An error that comes back after its fix, or that outlasts what the agent tries."""

from memcoach.core.calls import error_kinds
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.output import quoted
from memcoach.core.policies.rules import errors, wording
from memcoach.core.policies.rules.errors import Showing
from memcoach.core.rule_memory import Advice, KnownError, Mention, RuleMemory, cite, listed

# Three different calls earn a reminder, or five runs of one command with changes in between.
_STRIKES = 6
# An agent needs no reminder of what happened this many steps ago, or fewer.
_IN_VIEW = 3
# An error that has shown this often is trouble, whatever the agent changed in between.
_SHOWINGS = 5


def advise(showing: Showing, number: int, attempt: Attempt) -> Advice | None:
    known = showing.known
    if showing.previous in (0, number) or error_kinds.is_passing(attempt.error):
        return None
    out_of_view = number - max(showing.previous, known.named_at) > _IN_VIEW
    if known.name and (known.fix or (out_of_view and not known.tried) or known.kind == "command"):
        return _still_missing(showing)
    if showing.returned and known.fix and _fix_applies(showing, attempt):
        return _back_again(showing, known.fix)
    if showing.plain_retry or (_has_lasted(known, attempt) and not showing.retest):
        return _keeps_failing(showing)
    return None


def still_failing(memory: RuleMemory, number: int) -> KnownError | None:
    """The latest error that has come again and again, up to about this step."""
    for known in reversed(memory.errors.values()):
        lasts = known.strikes >= _STRIKES or (known.strikes and len(known.steps) >= _SHOWINGS)
        if lasts and known.open and number - known.steps[-1] <= _IN_VIEW:
            worked_around = known.fix and known.fix.step > known.steps[-1]
            if not worked_around:
                return known
    return None


def _fix_applies(showing: Showing, attempt: Attempt) -> bool:
    """An edit cures one place, so it is worth recalling only for the very same error."""
    known, is_telling = showing.known, errors.is_telling(showing.known.error)
    if known.fix_is == "edit":
        return is_telling and showing.same_words and not showing.retest
    return known.fix_is == "call" and (is_telling or not attempt.action.is_shell)


def _has_lasted(known: KnownError, attempt: Attempt) -> bool:
    """In code, three tries close together are ordinary debugging, and all still on the screen."""
    in_code = attempt.action.is_shell or bool(attempt.action.files)
    is_close = known.steps[-1] - known.steps[0] <= 2 * _IN_VIEW
    if known.name and known.named_at > known.first.step:
        return False
    return known.strikes >= _STRIKES + 2 * (in_code and is_close)


def _still_missing(showing: Showing) -> Advice:
    known = showing.known
    text = (
        f"The {known.kind} `{known.name}` was already missing at step {known.first.step}"
        f" ({wording.first_call(known)}): {quoted(known.error)}"
    )
    if known.fix and known.installed:
        text += f" `{known.fix.text}` at step {known.fix.step} did not make it visible here."
    else:
        text += _what_happened(known)
    return _advice(showing, text, [known.first.step])


def _back_again(showing: Showing, fix: Mention) -> Advice:
    known = showing.known
    text = (
        f"This error came before, at step {known.first.step}: {quoted(known.error)}"
        f" It went away after `{fix.text}` at step {fix.step}."
    )
    return _advice(showing, text, [known.first.step])


def _keeps_failing(showing: Showing) -> Advice:
    known = showing.known
    steps = known.steps if len(known.steps) > 1 else [showing.previous, *known.steps]
    text = f"The same error came at {listed(steps)}: {quoted(known.error)}"
    if showing.plain_retry:
        text += " The last two calls were identical, and nothing changed in between."
    return _advice(showing, text + _what_happened(known), steps)


def _what_happened(known: KnownError) -> str:
    tried = " and ".join(f"`{item.text}` (step {item.step})" for item in known.tried)
    return wording.what_worked(known) or (f" It outlasted {tried}." if tried else "")


def _advice(showing: Showing, text: str, steps: list[int]) -> Advice:
    known = showing.known
    showings = [wording.showing(known, step) for step in (known.steps[-1], *steps)]
    return Advice(showing.key, text, cite(*showings, *([known.fix] if known.fix else known.tried)))
