"""Finds the sentences that require or forbid something, for the bank."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache

from memcoach.core.language.phrases import listed, words
from memcoach.core.language.sentences import is_question, sentences
from memcoach.core.rule_memory import RuleMemory
from memcoach.wire.messages import Evidence, Start

_MOST, _MOST_CHARS, _SENTENCE_CHARS = 24, 2_400, 300

_FORBIDS, _OF_SELF = listed("users", "forbids"), listed("users", "speaks_of_self")
_REQUIRES, _PREFERS = listed("users", "requires"), listed("users", "prefers")
_OPENS_PREFERENCE = listed("users", "opens_preference")
_HEADING = listed("users", "heads_requirements")


class Firmness(IntEnum):
    FORBIDS = 0
    REQUIRES = 1
    PREFERS = 2
    NONE = 3


# Each sentence of a message is weighed for the bank, and again for restating.
@lru_cache(maxsize=256)
def firmness(sentence: str) -> Firmness:
    said = words(sentence)
    if _FORBIDS.among(said) and not _OF_SELF.among(said):
        return Firmness.FORBIDS
    if _REQUIRES.among(said):
        return Firmness.REQUIRES
    prefers = _PREFERS.among(said) or _OPENS_PREFERENCE.open(sentence)
    return Firmness.PREFERS if prefers else Firmness.NONE


def read_task(memory: RuleMemory, start: Start) -> list[Evidence]:
    """The task's own requirements come before the instructions', and firm ones before mild."""
    found = [
        (origin + firm, Evidence("task", 0, sentence))
        for origin, text in ((0, start.task), (1, start.instructions))
        for firm, sentence in _binding(text)
    ]
    # Some room stays free for what the user asks later.
    ranked = [item for _, item in sorted(found, key=lambda pair: pair[0])]
    return _keep(memory, ranked, share=0.8)


def read_user(memory: RuleMemory, number: int, text: str) -> list[Evidence]:
    firm = [Evidence("user", number, s) for kind, s in _binding(text) if kind < Firmness.PREFERS]
    return _keep(memory, firm, share=1)


def inherit(memory: RuleMemory, texts: Iterable[str]) -> list[Evidence]:
    """Takes on a parent's requirements, and leaves room for the child's own."""
    return _keep(memory, [Evidence("task", 0, text) for text in texts], share=0.6)


def _keep(memory: RuleMemory, candidates: list[Evidence], share: float) -> list[Evidence]:
    """Adds those that fit in this share of the room for requirements, and returns them."""
    kept = memory.requirements
    before, used = len(kept), sum(len(item.quote) for item in kept)
    for item in candidates:
        fits = len(kept) < _MOST * share and used + len(item.quote) <= _MOST_CHARS * share
        if fits and all(item.quote != old.quote for old in kept):
            kept.append(item)
            used += len(item.quote)
    return kept[before:]


def _binding(text: str) -> Iterator[tuple[Firmness, str]]:
    under_heading = False
    for sentence, is_item in sentences(text):
        is_heading = sentence.rstrip("*").endswith(":")
        if not is_item:
            under_heading = is_heading and _HEADING.within(sentence)
        if len(sentence) > _SENTENCE_CHARS or is_heading or is_question(sentence):
            continue
        firm = min(firmness(sentence), Firmness.REQUIRES if under_heading else Firmness.NONE)
        if firm is not Firmness.NONE:
            yield firm, sentence
