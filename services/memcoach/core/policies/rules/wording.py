"""What the rules say of an error in the bank, in a cue, and in more than one reminder."""

from memcoach.core.calls.output import quoted
from memcoach.core.rule_memory import KnownError, Mention


def showing(known: KnownError, step: int) -> Mention:
    """The error at that step. Only its latest wording is kept, so an earlier one may be blank."""
    return Mention(step, known.error if step == known.steps[-1] or not known.varies else "")


def entry(known: KnownError) -> str:
    text = f"{first_call(known)} failed at step {known.first.step}: {quoted(known.error)}"
    return text + (what_worked(known) or ("" if known.open else " It later went away."))


def missing_warning(known: KnownError) -> str:
    return (
        f"`{known.name}` was not found at step {known.steps[-1]}, and nothing seen since"
        f" installs it.{'' if known.installed else what_worked(known)}"
    )


def what_worked(known: KnownError) -> str:
    return f" What worked, at step {known.fix.step}: `{known.fix.text}`." if known.fix else ""


def first_call(known: KnownError) -> str:
    return f"`{known.first.text}`" if known.first.text else "A command"
