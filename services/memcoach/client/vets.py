"""Decides which replies to vet, and reports what came of each. Its handle's lock guards it."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from memcoach.client.checker import Checker
from memcoach.client.values import CallWarning
from memcoach.core.calls import claims, vetting
from memcoach.core.calls.actions import Action, action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.consequences import is_consequential
from memcoach.core.calls.consequential_commands import folder_after
from memcoach.wire import limits
from memcoach.wire.messages import Call, Receipt, Step, Tool, Verdict, Vet, Vetted, Vetting
from memcoach.wire.scrub import scrub_vet
from memcoach.wire.secrets import Masker


class Proposal(NamedTuple):
    """A reply after the local checks. If `vet` is None, there is nothing to wait for."""

    warnings: list[CallWarning]
    vet: Vet | None
    # The id of each call that is asked about, by its index. A claim's text has the index None.
    subjects: dict[int | None, str]


class Vets:
    def __init__(self, checker: Checker, masker: Masker, post: Callable[[Receipt], None]) -> None:
        self._checker, self._masker, self._post = checker, masker, post
        self._vetting = Vetting()
        # None until the coach has answered the session's start, as its policy is unknown till then.
        self.coach_vets: bool | None = None
        # Once it has stepped or vetted, a handle knows better than a verdict what was held.
        self._knows_best = False

    def propose(self, text: str, calls: Sequence[Call]) -> Proposal:
        actions = [action(call.tool, call.arguments, self._checker.writes) for call in calls]
        checked = map(self._check, range(len(calls)), actions, calls)
        warnings = [warning for warning in checked if warning]
        if self.coach_vets is False:
            return Proposal(warnings, None, {})
        if not self._vetting.active:
            self._update(replace(self._vetting, active=True))
            self._post(Receipt(vetting=True))
        consequential = list(self._consequential(actions[: limits.CALLS], calls))
        if consequential or (
            not calls and claims.claims_done(text, after_work=self._vetting.unvetted_work)
        ):
            return self._with_vet(text, calls, consequential, warnings)
        if text and not calls:
            self._post(Receipt(user_turn=True))
        return Proposal(warnings, None, {})

    def settle(self, proposal: Proposal, answer: Vetted | str) -> list[CallWarning]:
        """`answer` is the coach's, or else the cause for going ahead without one."""
        assert proposal.vet
        if isinstance(answer, str):
            self._post(Receipt(unvetted={proposal.vet.id: answer}))
            return proposal.warnings
        made = [item for item in answer.objections if item.call in proposal.subjects]
        self._hold([proposal.subjects[item.call] for item in made], [item.id for item in made])
        warnings = [CallWarning(item.text, item.evidence, item.call) for item in made]
        return sorted([*proposal.warnings, *warnings], key=lambda warning: warning.call or 0)

    def note_start(self, tools: Iterable[Tool]) -> None:
        self._vetting = vetting.after_start(self._vetting, tools)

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

    def _consequential(self, actions: Sequence[Action], calls: Sequence[Call]) -> Iterator[int]:
        folder = ""
        for index, proposed in enumerate(actions):
            finishes = claims.finishes(proposed) and proposed.tool not in self._vetting.tools
            if finishes or is_consequential(
                proposed, self._vetting, self._checker.writes.get(proposed.tool), folder
            ):
                yield index
            folder = reduce(folder_after, proposed.commands, folder)

    def _with_vet(
        self, text: str, calls: Sequence[Call], indexes: list[int], warnings: list[CallWarning]
    ) -> Proposal:
        vet = scrub_vet(Vet(id=secrets.token_hex(4), text=text, calls=tuple(calls)), self._masker)
        # The ids are those of the masked calls, as that is how steps will report them.
        masked = (action(call.tool, call.arguments, self._checker.writes) for call in vet.calls)
        ids: dict[int | None, str] = {
            index: vetting.subject_id(act) for index, act in enumerate(masked) if index in indexes
        }
        # Nor does a vet hold a call that a cue has held.
        self._hold([ids[warning.call] for warning in warnings if warning.call in ids], [])
        vetted = {*self._vetting.held, *self._vetting.passed}
        subjects = {i: id for i, id in (ids or {None: vetting.DONE}).items() if id not in vetted}
        if not subjects:
            return Proposal(warnings, None, {})
        self._update(vetting.after_vet(self._vetting, subjects.values()))
        asked = tuple(index for index in subjects if index is not None)
        return Proposal(warnings, replace(vet, asked=asked), subjects)

    def _hold(self, call_ids: Sequence[str], objection_ids: Sequence[str]) -> None:
        if holds := [vetting.HELD + call_id for call_id in call_ids]:
            self._update(reduce(vetting.after_shown, holds, self._vetting))
            self._post(Receipt(shown=(*objection_ids, *holds)))

    def _update(self, changed: Vetting) -> None:
        self._vetting, self._knows_best = changed, True
