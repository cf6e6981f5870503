"""Keeps a model's reminders short, honest about their basis, and few."""

import re
from collections.abc import Sequence

from memcoach.core.calls.actions import short_hash
from memcoach.core.state import State
from memcoach.wire.messages import Evidence

_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\n\d)[.!?][\"'`)\]]*(?=\s)|[。！？]"  # noqa: RUF001
)


def whole_sentences(text: str, limit: int) -> str:
    """As much of the text as fits without cutting a sentence, which may be none of it."""
    if len(text) <= limit:
        return text
    ends = [end.end() for end in _SENTENCE_END.finditer(text, 0, limit + 1) if end.end() <= limit]
    return text[: max(ends, default=0)]


def caveat(evidence: Sequence[Evidence]) -> str:
    """Says so when a text leans on a claim or a guess, whatever the model's own wording."""
    sources = {item.source for item in evidence}
    notes = []
    if "user" in sources:
        step = next(item.step for item in evidence if item.source == "user")
        where = f"at step {step}" if step else "at the start"
        notes.append(f"What the user said {where} is a claim, not a tool result.")
    if "inference" in sources:
        part = "This" if len(sources) == 1 else "Part of this"
        notes.append(f"{part} is an inference that no tool has confirmed.")
    return f" ({' '.join(notes)})" if notes else ""


def evidence_keys(evidence: Sequence[Evidence]) -> tuple[str, ...]:
    """What a reminder rests on, however it is cited: as an entry, or as a quote from its step."""
    return tuple(sorted({_key(item) for item in evidence}))


def recently_reminded(
    state: State, evidence: Sequence[Evidence], cooldown: int, first_new: int
) -> bool:
    """Whether the agent lately got a reminder with the same evidence.

    A repeat tends to cite the same old fact beside the newest step, so new steps count only when
    nothing else is cited. A reminder that was never shown holds nothing back.
    """
    older = [item for item in evidence if item.step < first_new or item.source == "task"]
    recent = {
        key
        for past in state.past_reminders
        if past.fate in ("shown", "waiting") and state.agent_steps - past.at < cooldown
        for key in past.keys
    }
    return recent.issuperset(evidence_keys(older or evidence))


def _key(item: Evidence) -> str:
    # The step would not tell these apart: the task holds many things, and a guess has no step.
    if item.source in ("task", "inference"):
        return short_hash(item.quote.casefold())
    return f"{item.source}:{item.step}"
