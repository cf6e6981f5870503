"""`paper`: the published method, which reviews every step with two calls, and its ablations."""

from typing import ClassVar

from msgspec.structs import replace

from memcoach.core.chat import Conversation
from memcoach.core.draft import Draft
from memcoach.core.policies.paper import review
from memcoach.core.policies.with_model import Material, ModelPolicy
from memcoach.core.state import State


class Paper(ModelPolicy, frozen=True, tag="paper"):
    warns: ClassVar[bool] = False
    evicts: ClassVar[bool] = False
    prompt_names: ClassVar[tuple[str, ...]] = (
        "paper_edit", "paper_decide", "paper_always", "paper_advise",
    )  # fmt: skip

    def __post_init__(self) -> None:
        if self.reminds != "by_choice" and not self.keeps_bank:
            raise ValueError(f'`reminds = "{self.reminds}"` needs `keeps_bank`')

    def consult(self, draft: Draft, material: Material) -> Conversation:
        return review.consult(draft, material.start, material.steps)

    def keep_from(self, state: State) -> int:
        return state.seen + 1 - self.window


PAPER = Paper(
    interval=1,
    clip_chars=16_000,
    bank_chars=100_000,
    entry_chars=8_000,
    reminder_chars=8_000,
    tail_bytes=1_000_000,
    log_bytes=1_000_000,
)
ABLATIONS = {
    "always": replace(PAPER, reminds="always"),
    "full-bank": replace(PAPER, reminds="whole_bank", reminder_chars=32_000),
    "advisor": replace(PAPER, keeps_bank=False, catch_up=1),
    "retrieval": replace(PAPER, reminds="best_matches", reminder_chars=32_000),
}
