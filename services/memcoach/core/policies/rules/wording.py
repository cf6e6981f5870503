"""What the rules say of an error: as a bank entry, a cue, or a reminder."""

from memcoach.core.calls.output import quoted
from memcoach.core.rule_memory import KnownError, Mention, listed
from memcoach.wire.messages import Evidence


def evidence(known: KnownError) -> Evidence:
    return Evidence("tool", known.steps[-1], known.error.removesuffix("…"))


def entry(known: KnownError) -> str:
    text = f"{_call(known)} failed at step {known.first.step}: {quoted(known.error)}"
    return text + (_what_worked(known) or ("" if known.open else " It later went away."))


def missing_warning(known: KnownError) -> str:
    return (
        f"`{known.name}` was not found at step {known.steps[-1]}, and nothing seen since"
        f" installs it.{'' if known.installed else _what_worked(known)}"
    )


def still_missing(known: KnownError) -> str:
    text = (
        f"The {known.kind} `{known.name}` was already missing at step {known.first.step}"
        f" ({_call(known)}): {quoted(known.error)}"
    )
    if known.fix and known.installed:
        return f"{text} `{known.fix.text}` at step {known.fix.step} did not make it visible here."
    return text + (_what_worked(known) or _what_was_tried(known))


def back_again(known: KnownError, fix: Mention) -> str:
    return (
        f"This error came before, at step {known.first.step}: {quoted(known.error)}"
        f" It went away after `{fix.text}` at step {fix.step}."
    )


def keeps_failing(known: KnownError, plain_retry: bool) -> str:
    text = f"The same error came at {listed(known.steps)}: {quoted(known.error)}"
    if plain_retry:
        text += " The last two calls were identical, and nothing changed in between."
    return text + (_what_worked(known) or _what_was_tried(known))


def _what_worked(known: KnownError) -> str:
    return f" What worked, at step {known.fix.step}: `{known.fix.text}`." if known.fix else ""


def _what_was_tried(known: KnownError) -> str:
    tried = " and ".join(f"`{item.text}` (step {item.step})" for item in known.tried)
    return f" It outlasted {tried}." if tried else ""


def _call(known: KnownError) -> str:
    return f"`{known.first.text}`" if known.first.text else "A command"
