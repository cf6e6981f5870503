"""What a handle knows in order to warn of a call before it runs. Its handle's lock guards it."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from memcoach.client.values import CallWarning
from memcoach.core.calls import cues
from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.bans import in_force
from memcoach.core.calls.effects import Effect
from memcoach.core.family import handed_down
from memcoach.core.policies import BUILT_IN
from memcoach.wire.messages import Ban, Cue, FailedCall, Start, Step, Verdict


class _Family:
    """Shared by a family's handles. They hold different locks, so each write must be atomic."""

    def __init__(self) -> None:
        self.open: set[int] = set()
        # Replaced whenever one of their agents changes something.
        self.change = object()


class Checker:
    def __init__(self, unreported: list[str], *, warns: bool) -> None:
        """Adds to `unreported` the id of each warning that it gives."""
        self._unreported, self._warns = unreported, warns
        self._bans: list[Ban] = []
        self._cues: list[Cue] = []
        # The warnings that were given, for as long as verdicts list their cues.
        self._fired: list[str] = []
        self.failures: dict[str, FailedCall] = {}
        self.writes: dict[str, bool] = {}
        self.write_proposed = self._inherited = False
        self._family = _Family()
        self._last_change = self._family.change

    @property
    def has_relatives(self) -> bool:
        return len(self._family.open) > 1

    def check(self, proposed: Action, arguments: Any) -> CallWarning | None:
        if not self._warns:
            return None
        self._apply_family_change()
        failures = {} if self.write_proposed else self.failures
        if found := cues.check(self._bans, self._cues, failures, proposed, arguments):
            self._cues = reduce(cues.after_shown, found.ids, self._cues)
            self._bans = reduce(in_force.after_shown, found.ids, self._bans)
            failures.pop(proposed.id, None)
            self._fired += found.ids
            self._unreported += found.ids
            return CallWarning(found.text, found.evidence)
        # Calls come in parallel, so this one may run before the next one checked.
        if proposed.effect is not Effect.READ:
            self.write_proposed = True
            self._announce_change()
        return None

    def note_start(self, start: Start) -> None:
        """Reads a new session's bans itself, as the first call may come before a verdict."""
        # Only the coach knows whether a policy of the user's own gives warnings.
        policy = BUILT_IN.get(start.policy or "rules")
        if policy and policy.warns:
            self._bans = in_force.after_start(self._bans, start)

    def note_step(self, number: int, step: Step, made: Sequence[Attempt]) -> None:
        self._apply_family_change()
        cues.track_failures(self.failures, number, step, made)
        self._bans = in_force.after_step(self._bans, number, step, made)
        if any(attempt.changed for attempt in made):
            self._announce_change()

    def receive(self, verdict: Verdict, *, up_to_date: bool, covers_all: bool) -> None:
        """While messages are in flight, the handle knows more than a verdict does.

        `up_to_date`: the verdict covers every agent step. `covers_all`: the user's words too.
        """
        # Until the coach has a child's start it does not know its policy, and the parent does.
        if self._inherited and verdict.ingested == -1:
            return
        self._warns, self.writes = verdict.warns, verdict.writes or self.writes
        armed = {cue.id for cue in verdict.cues}
        self._fired = [shown for shown in self._fired if shown.partition(":")[0] in armed]
        self._cues = reduce(cues.after_shown, self._fired, list(verdict.cues))
        if covers_all and verdict.bans is not None:
            self._bans = reduce(in_force.after_shown, self._unreported, list(verdict.bans))
        if up_to_date:
            self.failures = {f.id: f for f in verdict.failures if f.id not in self._unreported}

    def join(self, parent: "Checker", *, is_new: bool) -> None:
        """Joins the parent's family. A new child also starts with its parent's cues and bans."""
        self._family, self._last_change = parent._family, parent._family.change
        self._family.open.update((id(self), id(parent)))
        if is_new:
            self._cues = [handed_down(cue) for cue in parent._cues]
            self._bans = in_force.merged(self._bans, in_force.handed_down(parent._bans))
            self._warns, self.writes = parent._warns, parent.writes | self.writes
            self._inherited = True

    def leave(self) -> None:
        self._family.open.discard(id(self))

    def _apply_family_change(self) -> None:
        """A relative's change may make a failed call work, so all are retired and reported."""
        if self._family.change is not self._last_change:
            self._last_change = self._family.change
            self._unreported += [*(cues.RETIRED + id for id in self.failures), *self.failures]
            self.failures = {}

    def _announce_change(self) -> None:
        self._last_change = self._family.change = object()
