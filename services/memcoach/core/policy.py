"""The interface of a policy: the choices that settings can change, and how it behaves.

Each folder of `policies/` subclasses `Policy`. `docs/running/configuration.md` explains each field.
"""

from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import Annotated, ClassVar, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from memcoach.core.state import State
from memcoach.wire.messages import Step, Vetting

Count = Annotated[int, Meta(ge=1, le=100_000)]
Size = Annotated[int, Meta(ge=200, le=10_000_000)]
Effort = Literal["none", "low", "medium", "high", "xhigh", "max"]
Instructions = Annotated[str, Meta(max_length=20_000)]


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="method"):
    """By default no model reviews, and the rules speak. A subclass's tag is its stored name."""

    # False if the session has no coach at all, as in the control arm of an experiment.
    coaches: ClassVar[bool] = True
    uses_model: ClassVar[bool] = False
    # Whether a memory store, and no coach, chooses what the agent is told.
    retrieves: ClassVar[bool] = False
    # Whether the agent gets warnings from `check`, and its requirements after a compaction.
    warns: ClassVar[bool] = True
    # Whether what the model saves and says must quote a source. Requirements are then protected.
    needs_evidence: ClassVar[bool] = False
    # Whether the rules delete old entries from a bank that is over `bank_chars`.
    evicts: ClassVar[bool] = True
    # The files in the `prompts/` folder of the policy's package.
    prompt_names: ClassVar[tuple[str, ...]] = ()

    # Which model reviews, if not the tenant's.
    model: str | None = None
    effort: Effort | None = None

    # When the model reviews.
    interval: Count = 10
    first_interval: Count = 3
    steps_per_call: Count = 6

    # What it reads.
    window: Count = 8
    window_chars: Size = 32_000
    clip_chars: Size = 3_000
    task_chars: Size | None = None
    catch_up: Count = 4
    prompts: dict[str, str] = {}
    instructions: str = ""

    # What it may keep and say.
    bank_chars: Size = 8_000
    entry_chars: Size = 600
    reminder_chars: Size = 600
    fresh_for: Count = 3
    cooldown: Count = 12
    # Whether a lesson is told in a model's words where it has any, only literally, or not at all.
    lessons: Literal["general", "literal", "off"] = "general"
    # Claude Code shows only a preview of what is much longer.
    brief_chars: Annotated[int, Meta(ge=0, le=8_000)] = 0

    # What a session keeps in the store.
    tail_bytes: Size = 256_000
    log_bytes: Size = 48_000

    # The parts of `paper` that its ablations take out or swap.
    keeps_bank: bool = True
    reminds: Literal["by_choice", "always", "whole_bank", "best_matches"] = "by_choice"
    matches: Count = 10

    def __post_init__(self) -> None:
        if not self.keeps_bank or self.reminds != "by_choice":
            raise ValueError("`keeps_bank` and `reminds` are for policies based on `paper`")

    @property
    def shares_lessons(self) -> bool:
        return self.warns and self.lessons != "off"

    def prompt(self, name: str) -> str:
        """The user's text if the settings give one, or else the policy's own."""
        return self.prompts.get(name) or _own_prompt(type(self).__module__, name)

    def system_prompt(self, name: str) -> str:
        return _paragraphs(self.prompt(name), self.instructions)

    def instructed(self, more: str) -> Self:
        """With a tenant's instructions after the policy's own."""
        return replace(self, instructions=_paragraphs(self.instructions, more))

    def note_start(self, state: State) -> None:
        """Called once, when a session starts."""

    def note_task(self, state: State) -> None:
        """Called when the task, the instructions or the tools arrive."""

    def note_step(self, state: State, step: Step, signals: Iterable[str]) -> None:
        """Called for each step. `signals` name what the rules noticed in it, such as a loop."""

    def triggers(self, state: State, *, ending: bool) -> list[str]:
        """Why the model should review now. Empty if it should not."""
        return []

    def note_user_turn(self, state: State) -> bool:
        """Called when the agent starts to wait for its user. True if that makes a review due."""
        return False

    def vetting(self, state: State) -> Vetting | None:
        """What tells a client which replies to vet, or None if the policy vets none."""
        return None

    def keep_from(self, state: State) -> int:
        """The oldest step that a later review may read."""
        return 0


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))


@cache
def _own_prompt(package: str, name: str) -> str:
    return (resources.files(package) / "prompts" / f"{name}.txt").read_text("utf-8").strip()
