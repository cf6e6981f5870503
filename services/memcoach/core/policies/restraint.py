"""Keeps a model's reminders short, honest about their basis, and few."""

import re
from collections.abc import Sequence

from memcoach.core.calls.actions import short_hash
from memcoach.core.state import State
from memcoach.wire.messages import Evidence

_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\n\d)[.!?][\"'`)\]]*(?=\s)|[。！？]"  # noqa: RUF001
)
_STATES = re.compile(
    r"(?i)\b(?:am|is|are|was|were|has|have|had|did|paid|already|member|owner)\b|'(?:m|ve)\b"
)
_WISHES = re.compile(
    r"(?i)\b(?:want|wish|like|prefer|need|please|let's|rather|should|could|can you|go ahead|yes"
    r"|fine|looking|hoping)\b"
)


def whole_sentences(text: str, limit: int) -> str:
    """As much of the text as fits without cutting a sentence, which may be none of it."""
    if len(text) <= limit:
        return text
    ends = [end.end() for end in _SENTENCE_END.finditer(text, 0, limit + 1) if end.end() <= limit]
    return text[: max(ends, default=0)]


def caveat(evidence: Sequence[Evidence], on_claim: bool | None = None) -> str:
    """Says so when a text leans on a claim or a guess, whatever the model's own wording.

    `on_claim` is the model's word on whether the user's part is a claim, and not a wish or a
    choice. Where it gave none, a quote counts as a claim only if it is worded as one.
    """
    sources = {item.source for item in evidence}
    notes = []
    users = (item for item in evidence if item.source == "user")
    claims = (item for item in users if (_is_claim(item.quote) if on_claim is None else on_claim))
    if claim := next(claims, None):
        where = f"at step {claim.step}" if claim.step else "at the start"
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


def _is_claim(quote: str) -> bool:
    return bool(_STATES.search(quote)) and not _WISHES.search(quote)


def _key(item: Evidence) -> str:
    # The step would not tell these apart: the task holds many things, and a guess has no step.
    if item.source in ("task", "inference"):
        return short_hash(item.quote.casefold())
    return f"{item.source}:{item.step}"
