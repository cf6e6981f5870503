"""What one arm said and used on one run. It is stored, so a field can only be added."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from memcoach.client.feed import Answered
from memcoach.core.calls.cues import repeat_warning
from memcoach.core.chat import Usage
from memcoach.core.review import Outcome
from memcoach.wire.messages import Verdict

# Causes that say nothing of the model's skill, and may be gone at the next try.
OUTAGES = frozenset({"busy", "model_error", "model_overloaded", "model_timeout"})


class Message(Struct, frozen=True, omit_defaults=True):
    """Something that the agent would have been told. `before` is the first step it can affect.

    A `stand_in` is the rules' work under a policy with a model, and never counts as the model's.
    """

    kind: Literal["reminder", "cue", "repeat_warning"]
    before: int
    text: str
    cited: bool = False
    stand_in: bool = False


class Replay(Struct, omit_defaults=True):
    format: Literal[1]
    messages: list[Message] = field(default_factory=list, name="said")
    # `reviews` counts those that asked a model, and `valid` those of them that were not degraded
    # and had no call refused.
    reviews: int = 0
    valid: int = 0
    withheld: int = 0
    causes: dict[str, int] = {}
    degraded_steps: list[int] = []
    calls: int = 0
    usage: Usage = Usage()
    priced: bool = True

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
        replay, record = self.replay, outcome.record
        if record is None or not record.triggers:
            return
        replay.reviews += 1
        replay.valid += not (record.degraded or record.refused)
        replay.withheld += len(record.withheld)
        replay.calls += len(record.usage)
        replay.usage = total([replay.usage, *record.usage])
        if record.degraded:
            replay.causes[record.degraded] = replay.causes.get(record.degraded, 0) + 1
            return
        # After a compaction the rules restate the requirements, even if the model is silent.
        restated = outcome.verdict.warns and any(item.step.compacted for item in outcome.steps)
        asked = sum(call.name == "remind" for e in outcome.exchanges for call in e.reply.calls)
        if not restated or asked > len(record.withheld):
            self._by_model.add(record.through)

    def note_answer(self, answered: Answered) -> None:
        messages, number = self.replay.messages, answered.number
        warned = "\n".join(answered.warnings)
        if warned and (armed := self._verdict):
            # A cue that names a program came from the rules, as a model cannot arm one.
            messages += [
                Message("cue", number, cue.text, True, self._uses_model and bool(cue.program))
                for cue in armed.cues
                if cue.text in warned
            ]
            repeats = dict.fromkeys(map(repeat_warning, armed.failures))
            messages += [
                Message("repeat_warning", number, text, True) for text in repeats if text in warned
            ]
        self._verdict = answered.verdict
        if answered.verdict.degraded:
            self.replay.degraded_steps.append(number)
        if reminder := answered.reminder:
            stand_in = self._uses_model and number not in self._by_model
            cited = bool(reminder.evidence)
            messages.append(Message("reminder", number + 1, reminder.text, cited, stand_in))


def total(usage: Sequence[Usage]) -> Usage:
    return Usage(*map(sum, zip(*map(astuple, usage), strict=True)))
