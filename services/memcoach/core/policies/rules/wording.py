"""What the rules say of an error: as a bank entry, a cue, or a reminder."""

from memcoach.core.calls.output import quoted
from memcoach.core.policies.rules.digest import Mention, Trouble, listed
from memcoach.wire.messages import Evidence


def evidence(trouble: Trouble) -> Evidence:
    return Evidence("tool", trouble.steps[-1], trouble.error.removesuffix("…"))


def entry(trouble: Trouble) -> str:
    text = f"{_call(trouble)} failed at step {trouble.first.step}: {quoted(trouble.error)}"
    return text + (_what_worked(trouble) or ("" if trouble.open else " It later went away."))


def missing_warning(trouble: Trouble) -> str:
    return (
        f"`{trouble.name}` was not found at step {trouble.steps[-1]}, and nothing seen since"
        f" installs it.{'' if trouble.installed else _what_worked(trouble)}"
    )


def still_missing(trouble: Trouble) -> str:
    text = (
        f"The {trouble.kind} `{trouble.name}` was already missing at step {trouble.first.step}"
        f" ({_call(trouble)}): {quoted(trouble.error)}"
    )
    if trouble.fix and trouble.installed:
        return (
            f"{text} `{trouble.fix.text}` at step {trouble.fix.step} did not make it visible here."
        )
    return text + (_what_worked(trouble) or _what_was_tried(trouble))


def back_again(trouble: Trouble, fix: Mention) -> str:
    return (
        f"This error came before, at step {trouble.first.step}: {quoted(trouble.error)}"
        f" It went away after `{fix.text}` at step {fix.step}."
    )


def keeps_failing(trouble: Trouble, plain_retry: bool) -> str:
    text = f"The same error came at {listed(trouble.steps)}: {quoted(trouble.error)}"
    if plain_retry:
        text += " The last two calls were identical, and nothing changed in between."
    return text + (_what_worked(trouble) or _what_was_tried(trouble))


def _what_worked(trouble: Trouble) -> str:
    return f" What worked, at step {trouble.fix.step}: `{trouble.fix.text}`." if trouble.fix else ""


def _what_was_tried(trouble: Trouble) -> str:
    tried = " and ".join(f"`{item.text}` (step {item.step})" for item in trouble.tried)
    return f" It outlasted {tried}." if tried else ""


def _call(trouble: Trouble) -> str:
    return f"`{trouble.first.text}`" if trouble.first.text else "A command"
