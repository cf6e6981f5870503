"""Points out a call that broke a ban, where no warning held it before it ran."""

from collections.abc import Iterable

from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.bans import matching
from memcoach.core.rule_memory import Advice, Mention, cite
from memcoach.wire.messages import Ban


def advise(bans: Iterable[Ban], number: int, attempt: Attempt) -> Advice | None:
    if attempt.succeeded or attempt.changed:
        for ban, deed in matching.broken(bans, attempt.action):
            text = f"The call at step {number} {deed}. {matching.cited(ban)}"
            evidence = (*cite(Mention(number, attempt.action.label)), ban.said)
            return Advice(f"ban {ban.id}", text, evidence, urgent=True)
    return None
