"""`mem0`: a baseline with no coach. The agent gets what Mem0 retrieves for its latest step."""

from collections.abc import Sequence
from typing import ClassVar

from memcoach.core.draft import Draft
from memcoach.core.policy import Policy

_HEADING = "Memories from this task so far, the most relevant first:"


class Mem0(Policy, frozen=True, tag="mem0"):
    warns: ClassVar[bool] = False
    retrieves: ClassVar[bool] = True

    def recite(self, draft: Draft, memories: Sequence[str]) -> None:
        text = _HEADING
        for memory in memories:
            if len(longer := f"{text}\n\n{memory}") <= self.reminder_chars:
                text = longer
        if text != _HEADING:
            draft.remind(text)


MEM0 = Mem0(reminder_chars=16_000, clip_chars=600, tail_bytes=16_000, log_bytes=1_000_000)
