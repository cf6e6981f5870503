"""The part of the interface that only a policy that vets has, and the cap on vets."""

from collections.abc import Generator, Iterable, Sequence
from typing import Annotated, NamedTuple

from msgspec import Meta, field
from msgspec.structs import replace

from memcoach.core.chat import Reply, Request
from memcoach.core.draft import Draft
from memcoach.core.policies.with_model import Material, ModelPolicy
from memcoach.core.state import Numbered, State
from memcoach.core.vet_result import VetResult
from memcoach.wire.messages import Objection, Step, Vet, Vetting

# Once a session has had `most_vets` in a row, it gets one more for this many agent steps.
_STEPS_PER_VET = 3


class ProposedReply(NamedTuple):
    vet: Vet
    # Those of the steps that were clipped and could be read again, as they were sent.
    whole_steps: Sequence[Numbered]
    # Whether it has a call to vet for what that does, and whether it says that the task is done.
    acts: bool
    claims_done: bool


class Judgement(NamedTuple):
    objections: Sequence[Objection] = ()
    # The size of the steps that the model read for the first time.
    new_chars: int = 0


class VettingPolicy(ModelPolicy, frozen=True, kw_only=True):
    most_vets: Annotated[int, Meta(ge=0, le=100_000)] = 12
    consequential: dict[str, bool] = field(default_factory=dict)

    def vet(
        self, draft: Draft, material: Material, proposal: ProposedReply
    ) -> Generator[Request, Reply, Judgement]:
        """Yields the vet's request, and makes the edits of the reply on a copy of the state."""
        raise NotImplementedError

    def apply_vet(self, draft: Draft, result: VetResult) -> None:
        """Makes the changes of a vet that the model answered, on the session's own state."""
        raise NotImplementedError

    def vetting(self, state: State) -> Vetting | None:
        if not self.most_vets:
            return None
        if not self.consequential:
            return state.vetting
        return replace(state.vetting, tools=state.vetting.tools | self.consequential)

    def may_vet(self, state: State, under_way: int) -> bool:
        return state.schedule.vet_debt / _STEPS_PER_VET + under_way + 1 <= self.most_vets

    def count_vet(self, state: State) -> None:
        state.schedule.vet_debt += _STEPS_PER_VET

    def note_step(self, state: State, step: Step, signals: Iterable[str]) -> None:
        super().note_step(state, step, signals)
        state.schedule.vet_debt = max(state.schedule.vet_debt - step.acted, 0)
