"""What one arm said and used on one run. It is stored, so a field can only be added."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from memcoach.client.feed import Answered
from memcoach.core.calls.bans import matching
from memcoach.core.calls.cues import repeat_warning
from memcoach.core.chat import Usage
from memcoach.core.log import Record
from memcoach.core.policies.rules import restating
from memcoach.core.quoting import BRIEF_HEADING
from memcoach.core.review import Outcome
from memcoach.research.evaluation.records import asking_a_model
from memcoach.wire.messages import Verdict

# Causes that say nothing of the model's skill, and may be gone at the next try.
OUTAGES = frozenset({"busy", "model_error", "model_overloaded", "model_timeout"})


class Message(Struct, frozen=True, omit_defaults=True):
    """Something that the agent would have been told. `before` is the first step it can affect.

    A `stand_in` is the rules' work under a policy with a model, and never counts as the model's.
    An objection's `call` is the index of the call that it held, or None for the reply's text.
    """

    kind: Literal["reminder", "cue", "repeat_warning", "objection"]
    before: int
    text: str
    cited: bool = False
    stand_in: bool = False
    call: int | None = None


class Replay(Struct, omit_defaults=True):
    format: Literal[1]
    messages: list[Message] = field(default_factory=list, name="said")
    # `reviews` counts the reviews and vets that asked a model, and `valid` those of them that were
    # not degraded and had no call refused.
    reviews: int = 0
    valid: int = 0
    withheld: int = 0
    causes: dict[str, int] = {}
    degraded_steps: list[int] = []
    calls: int = 0
    usage: Usage = Usage()
    priced: bool = True
    # The seconds that each vet kept its step waiting.
    waits: list[float] = []

    @property
    def met_outage(self) -> bool:
        return not OUTAGES.isdisjoint(self.causes)

    @property
    def reminders(self) -> list[Message]:
        return [item for item in self.messages if item.kind == "reminder" and not item.stand_in]


class Listener:
    """Makes a `Replay` from a session's outcomes and answers, as they come."""

    def __init__(self, *, uses_model: bool, priced: bool) -> None:
        self.replay = Replay(1, priced=priced)
        self._uses_model = uses_model
        self._by_model: set[int] = set()
        self._verdict: Verdict | None = None

    def note_outcome(self, outcome: Outcome) -> None:
        for record in asking_a_model(outcome.record, outcome.vets):
            self._count(record)
            if not (record.degraded or record.vets):
                self._credit_model(record, outcome)

    def _count(self, record: Record) -> None:
        replay = self.replay
        replay.reviews += 1
        replay.valid += not (record.degraded or record.refused)
        replay.withheld += len(record.withheld)
        replay.calls += len(record.usage)
        replay.usage = total([replay.usage, *record.usage])
        if record.degraded:
            replay.causes[record.degraded] = replay.causes.get(record.degraded, 0) + 1

    def _credit_model(self, record: Record, outcome: Outcome) -> None:
        # After a compaction the rules restate the requirements, even if the model is silent.
        text = record.reminder.text if record.reminder else ""
        restated = restating.HEADING in text or BRIEF_HEADING in text
        asked = sum(call.name == "remind" for e in outcome.exchanges for call in e.reply.calls)
        if not restated or asked > len(record.withheld):
            self._by_model.add(record.through)

    def note_answer(self, answered: Answered) -> None:
        messages, number = self.replay.messages, answered.number
        objections = answered.wait.answer.objections if answered.wait else ()
        self.replay.waits += [round(answered.wait.seconds, 3)] if answered.wait else []
        messages += [
            Message("objection", number, item.text, bool(item.evidence), call=item.call)
            for item in objections
        ]
        objected = {item.text for item in objections}
        warned = "\n".join(text for text in answered.warnings if text not in objected)
        if warned and (armed := self._verdict):
            # A cue that names a program came from the rules, as a model cannot arm one.
            messages += [
                Message("cue", number, cue.text, True, self._uses_model and bool(cue.program))
                for cue in armed.cues
                if cue.text in warned
            ]
            bans = dict.fromkeys(map(matching.cited, armed.bans or ()))
            messages += [
                Message("cue", number, text, True, self._uses_model)
                for text in bans
                if text in warned
            ]
            repeats = dict.fromkeys(map(repeat_warning, armed.failures))
            messages += [
                Message("repeat_warning", number, text, True) for text in repeats if text in warned
            ]
        self._verdict = answered.verdict
        if answered.verdict.degraded:
            self.replay.degraded_steps.append(number)
        if reminder := answered.reminder:
            # A review in the user's turn is of the step before the one that brings its reminder.
            stand_in = self._uses_model and reminder.step not in self._by_model
            cited = bool(reminder.evidence)
            messages.append(Message("reminder", number + 1, reminder.text, cited, stand_in))


def total(usage: Sequence[Usage]) -> Usage:
    return Usage(
        sum(used.input for used in usage),
        sum(used.output for used in usage),
        sum(used.cache_read for used in usage),
        sum(used.cache_write for used in usage),
        sum((used.cost for used in usage), 0.0),
        all(used.priced for used in usage),
    )
