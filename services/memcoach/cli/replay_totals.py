"""The last lines of `memcoach replay`."""

from collections import Counter
from dataclasses import dataclass, field

from memcoach.cli.terminal import spending
from memcoach.client.feed import Answered
from memcoach.core.recap import counted
from memcoach.wire.causes import in_words


@dataclass
class Totals:
    runs: int
    spent: float = 0.0
    priced: bool = True
    counts: Counter[str] = field(default_factory=Counter)
    degraded: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, answered: Answered) -> None:
        self.counts.update(
            step=int(answered.number > 0),
            reminder=int(answered.reminder is not None),
            warning=len(answered.warnings),
        )
        if cause := answered.verdict.degraded:
            self.degraded[in_words(cause)] += 1
        if wait := answered.wait:
            self.counts.update(vet=1, objection=len(wait.answer.objections))
            if cause := wait.answer.skipped:
                self.skipped[in_words(cause)] += 1

    def __str__(self) -> str:
        parts = [counted(self.runs, "run"), *self._counted("step", "reminder", "warning")]
        parts += [f"{count} degraded ({cause})" for cause, count in self.degraded.items()]
        parts += spending(self.spent, priced=self.priced)
        text = ", ".join(parts) + "."
        if not self.counts["vet"]:
            return text
        vets, objections = self._counted("vet", "objection")
        parts = [vets, f"{objections} (among the warnings)"]
        parts += [f"{count} skipped ({cause})" for cause, count in self.skipped.items()]
        waited = self.counts["vet"] / self.counts["step"]
        return f"{text}\n{', '.join(parts)}. {waited:.1%} of steps waited."

    def _counted(self, *nouns: str) -> list[str]:
        return [counted(self.counts[noun], noun) for noun in nouns]
