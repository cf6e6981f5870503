"""Decides which replies to vet, and reports what came of each. Its handle's lock guards it."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from memcoach.client.answers import UNVETTED_CAUSES
from memcoach.client.checker import Checker
from memcoach.client.values import CallWarning
from memcoach.core.calls import vetting
from memcoach.core.calls.actions import Action, action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.claims import claims_done
from memcoach.core.calls.consequential_commands import folder_after
from memcoach.core.calls.effects import Effect
from memcoach.core.calls.vetting import DONE, TEXT, index_of
from memcoach.wire import limits
from memcoach.wire.messages import Call, Receipt, Start, Step, Verdict, Vet, Vetted, Vetting
from memcoach.wire.scrub import scrub_vet
from memcoach.wire.secrets import Masker


class Proposal(NamedTuple):
    """A reply after the local checks. If `vet` is None, there is nothing to wait for."""

    warnings: list[CallWarning]
    vet: Vet | None
    # The id of each call that is asked about, by its index.
    subjects: dict[int, str]


class Vets:
    def __init__(self, checker: Checker, masker: Masker, post: Callable[[Receipt], None]) -> None:
        self._checker, self._masker, self._post = checker, masker, post
        self._vetting = Vetting()
        # None until the coach has answered the session's start, as its policy is unknown till then.
        self.coach_vets: bool | None = None
        self._start_named_policy = False
        # Once it has stepped or vetted, a handle knows better than a verdict what was held.
        self._knows_best = False

    def propose(self, text: str, calls: Sequence[Call]) -> Proposal:
        actions = [self._action(call) for call in calls]
        checked = map(self._check, range(len(calls)), actions, calls)
        warnings = [warning for warning in checked if warning]
        if self.coach_vets is False:
            return Proposal(warnings, None, {})
        if not self._vetting.active:
            self._update(replace(self._vetting, active=True))
            self._post(Receipt(vetting=True))
        if subjects := dict(self._subjects(actions[: limits.CALLS])):
            return self._with_vet(text, calls, subjects, warnings)
        if text and not calls:
            if claims_done(text, after_work=self._vetting.unvetted_work):
                return self._with_vet(text, calls, {TEXT: DONE}, warnings)
            self._post(Receipt(user_turn=True))
        return Proposal(warnings, None, {})

    def settle(self, proposal: Proposal, answer: Vetted) -> list[CallWarning]:
        """Holds the calls that the answer objects to, and returns all of the reply's warnings."""
        if answer.skipped in UNVETTED_CAUSES:
            self._post(Receipt(unvetted={answer.id: answer.skipped}))
        if answer.skipped not in (None, "shadow"):
            return proposal.warnings
        subjects = proposal.subjects
        made = {index_of(item): item for item in answer.objections}
        made = {index: item for index, item in made.items() if index in subjects}
        self._update(
            vetting.after_vet(self._vetting, (subjects[i] for i in subjects.keys() - made))
        )
        self._hold([subjects[index] for index in made], [item.id for item in made.values()])
        warnings = [CallWarning(item.text, item.evidence, item.call) for item in made.values()]
        return sorted([*proposal.warnings, *warnings], key=lambda warning: warning.call or 0)

    def note_start(self, start: Start) -> None:
        self._vetting = vetting.after_start(self._vetting, start.tools)
        self._start_named_policy = bool(start.policy)

    def note_step(self, step: Step, made: Sequence[Attempt]) -> None:
        self._update(vetting.after_step(self._vetting, step, made))

    def receive(self, verdict: Verdict) -> None:
        if verdict.through >= 0:
            self.coach_vets = verdict.vetting is not None
        if told := verdict.vetting:
            own = self._vetting
            self._vetting = replace(
                own if self._knows_best else told,
                tools=own.tools | told.tools,
                flagged=told.flagged,
                active=own.active or told.active,
            )

    def inherit(self, parent: "Vets") -> None:
        tools = parent._vetting.tools | self._vetting.tools
        self._vetting = replace(self._vetting, tools=tools, flagged=parent._vetting.flagged)

    def _check(self, index: int, proposed: Action, call: Call) -> CallWarning | None:
        # A call is held once, so no cue holds one that a vet has held.
        if proposed.id in self._vetting.held:
            self._checker.write_proposed = True
            return None
        found = self._checker.check(proposed, call.arguments)
        return found and CallWarning(found.text, found.evidence, index)

    @property
    def _unsure(self) -> bool:
        """The table of tools that came on opening was the default policy's, and so may be wrong."""
        return self._start_named_policy and self.coach_vets is None

    def _action(self, call: Call) -> Action:
        return action(call.tool, call.arguments, self._checker.writes)

    def _subjects(self, actions: Sequence[Action]) -> Iterator[tuple[int, str]]:
        folder = ""
        for index, proposed in enumerate(actions):
            if subject := vetting.subject_of(proposed, self._vetting, self._checker.writes, folder):
                yield index, subject
            elif self._unsure and proposed.effect is Effect.UNKNOWN and not proposed.is_shell:
                yield index, proposed.id
            folder = reduce(folder_after, proposed.commands, folder)

    def _with_vet(
        self, text: str, calls: Sequence[Call], found: dict[int, str], warnings: list[CallWarning]
    ) -> Proposal:
        vet = scrub_vet(Vet(id=secrets.token_hex(4), text=text, calls=tuple(calls)), self._masker)
        # Steps report calls masked, so the ids must be those of the masked calls.
        ids = {i: id if id == DONE else self._action(vet.calls[i]).id for i, id in found.items()}
        # A call is held once, so one that a check has just held is not vetted when it comes again.
        self._hold([ids[warning.call] for warning in warnings if warning.call in ids], [])
        vetted = {*self._vetting.held, *self._vetting.passed}
        subjects = {index: id for index, id in ids.items() if id not in vetted}
        asked = tuple(index for index in subjects if index != TEXT)
        vet = replace(vet, asked=asked, unsure=self._unsure)
        return Proposal(warnings, vet if subjects else None, subjects)

    def _hold(self, call_ids: Sequence[str], objection_ids: Sequence[str]) -> None:
        if holds := [vetting.HELD + call_id for call_id in call_ids]:
            self._update(reduce(vetting.after_shown, holds, self._vetting))
            self._post(Receipt(shown=(*objection_ids, *holds)))

    def _update(self, changed: Vetting) -> None:
        self._vetting, self._knows_best = changed, True
