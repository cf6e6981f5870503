"""Compares what clients sent with what was committed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from memcoach.core.log import replay
from memcoach.server.views import Detail


@dataclass
class Journal:
    """One session as its clients saw it. A step's text is `writer/n`, so each is unique."""

    sent: list[str] = field(default_factory=list)
    reminders: list[str] = field(default_factory=list)


def check_session(journal: Journal, detail: Detail | None) -> Counter[str]:
    """How many times each guarantee was broken."""
    if detail is None:
        return Counter(lost=len(journal.sent) + 1)
    committed = [item.step.agent for item in detail.tail]
    answered = [n for record in detail.reviews for n in range(record.first, record.through + 1)]
    known = set(committed)
    return +Counter(
        lost=sum(text not in known for text in journal.sent) + (not detail.start.task),
        applied_twice=max(
            _repeats(committed), _repeats(answered), detail.state.agent_steps - len(known)
        ),
        never_sent=len(known - set(journal.sent)),
        out_of_order=_out_of_order(committed),
        unanswered=len(set(range(detail.ingested + 1)) - set(answered)),
        bank_differs_from_edits=int(replay(detail.snapshot, detail.reviews) != detail.state.bank),
        reminder_shown_twice=_repeats(journal.reminders),
    )


def _repeats(items: Iterable[object]) -> int:
    return sum(count - 1 for count in Counter(items).values())


def _out_of_order(committed: list[str]) -> int:
    latest: dict[str, int] = {}
    count = 0
    for text in committed:
        writer, _, number = text.partition("/")
        count += int(number) < latest.get(writer, 0)
        latest[writer] = int(number)
    return count
