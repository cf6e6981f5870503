"""What, short of a write, can make it right to try a failed call again."""

from memcoach.core.calls import error_kinds
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.commands import Command
from memcoach.core.language.phrases import listed
from memcoach.wire.messages import Step

_CONSENTS, _REPORTS_A_FIX = listed("users", "consents"), listed("users", "reports_a_fix")
_PLEASANTRY = listed("users", "pleasantry")


def was_asked_for(attempt: Attempt, error: str) -> bool:
    """Whether the attempt may be the one that the error said to make first."""
    tool = attempt.action.tool
    is_named = len(tool) > 4 and not attempt.action.is_shell and tool in error
    return attempt.succeeded and (is_named or error_kinds.asks_for_another_call(error))


def user_may_have_fixed(step: Step, error: str = "") -> bool:
    """A user can change anything between two steps, so only a plain go-ahead counts as no fix.

    Even "continue" may report a fix, if the agent had stopped to ask for one.
    """
    said = step.user
    if error_kinds.is_about_access(error) or _REPORTS_A_FIX.within(said):
        return True
    if step.agent and not step.calls:
        return not ("?" in step.agent and _CONSENTS.within(said))
    return not (_CONSENTS.within(said) or _PLEASANTRY.make_up(said))


def may_bring_programs(command: Command) -> bool:
    """Whether a program that was missing may be found after this command."""
    sets_path = command.program in (".", "export", "source") or "PATH=" in "".join(command.lead)
    return sets_path or not {"activate", "install"}.isdisjoint(command.arguments)
