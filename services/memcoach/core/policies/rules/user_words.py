"""Keeps what the user said, in their own words and in order, within a budget.

The rules cannot tell whether one sentence takes back another. So a passage is kept only together
with the later ones that may bear on it, and the reader is left to judge.
"""

import re
from collections.abc import Callable, Sequence

from memcoach.core.language.phrases import listed, lists, stems
from memcoach.core.language.sentences import sentences
from memcoach.core.policies.rules.requirements import Firmness, firmness
from memcoach.core.rule_memory import RuleMemory
from memcoach.wire.messages import Evidence
from memcoach.wire.text import one_line

_KEPT_CHARS = 4_000
# A message this short is one passage. A longer one gives a passage for each sentence.
_SHORT_MESSAGE, _PASSAGE_CHARS, _MOST_A_MESSAGE = 300, 500, 40
# What quotation marks and a step's number add to a passage.
_OVERHEAD = 16
_LATEST_CORRECTIONS = 3
_CORRECTS, _PLEASANTRY = listed("users", "corrects"), listed("users", "pleasantry")
_COMMON = stems(" ".join(lists("users")["common"]))
# What a host leaves in place of an image or the like, on a line of its own.
_HOST_NOTE = re.compile(r"^\[[\w #]{1,60}\][ \t]*$", re.M)
# A number, a path, an address or a name from code.
_FACT = re.compile(r"[\d`/\\_@]|\w\.\w")


def note(memory: RuleMemory, number: int, text: str) -> None:
    typed = sentences(_HOST_NOTE.sub("", text))
    said = [sentence for sentence, _ in typed if not _PLEASANTRY.make_up(sentence)]
    if sum(map(len, said)) <= _SHORT_MESSAGE:
        said = [" ".join(said)] if said else []
    else:
        said = [one_line(sentence, _PASSAGE_CHARS) for sentence in said if _is_prose(sentence)]
        # Of a very long message, the opening and the firmest sentences.
        best = {*said[:2], *sorted(said, key=_own_worth, reverse=True)[:_MOST_A_MESSAGE]}
        said = [sentence for sentence in dict.fromkeys(said) if sentence in best]
    new = [Evidence("user" if number else "task", number, passage) for passage in said]
    older = [item for item in memory.words if item.quote not in said]
    memory.words = sorted([*older, *new], key=lambda item: item.step)
    if size(memory.words) > _KEPT_CHARS:
        memory.words = choose(memory.words, _KEPT_CHARS)


def choose(
    passages: Sequence[Evidence],
    room: int,
    adjust: Callable[[Evidence, int], int] = lambda _, worth: worth,
) -> list[Evidence]:
    """The passages of most worth that fit, in order. One of worth 0 comes only with another."""
    worths = [adjust(item, worth) for item, worth in zip(passages, _worths(passages), strict=True)]
    subjects = [stems(item.quote) - _COMMON for item in passages]
    chosen: set[int] = set()
    for index in sorted(range(len(passages)), key=lambda i: (-worths[i], -passages[i].step, i)):
        group = {index, *_later_words(index, passages, subjects)} - chosen
        if worths[index] and (needed := size([passages[i] for i in group])) <= room:
            chosen, room = chosen | group, room - needed
    return [passages[index] for index in sorted(chosen)]


def with_later_words(rule: Evidence, passages: Sequence[Evidence]) -> str:
    """The rule as one text with what the user later said of it, for a reader of no steps."""
    both = [rule, *(item for item in passages if item.step > rule.step)]
    later = sorted(set(_later_words(0, both, [stems(item.quote) - _COMMON for item in both])))
    said = one_line(" ".join(both[index].quote for index in later[-2:]), _SHORT_MESSAGE - 30)
    return f'{rule.quote} Later the user said: "{said}"' if later else rule.quote


def size(passages: Sequence[Evidence]) -> int:
    return sum(len(item.quote) + _OVERHEAD for item in passages)


def is_plain_request(passage: str) -> bool:
    """One English sentence with no rule and no fact in it, which any summary keeps."""
    return passage.isascii() and len(sentences(passage)) == 1 and _own_worth(passage) == 1


def _later_words(index: int, passages: Sequence[Evidence], subjects: list[set[str]]) -> list[int]:
    """The last word on the passage's subject, and the corrections that touch on it."""
    step = passages[index].step
    later = [i for i, item in enumerate(passages) if item.step > step]
    related = [i for i in later if subjects[i] & subjects[index]]
    corrections = [i for i in later if _CORRECTS.within(passages[i].quote)]
    # "Make that Friday" names no subject, so the latest correction always comes along.
    return [*related[-1:], *corrections[-1:], *(i for i in corrections if i in related)]


def _worths(passages: Sequence[Evidence]) -> list[int]:
    worths = [_own_worth(item.quote) for item in passages]
    corrections = [i for i, p in enumerate(passages) if p.step and _CORRECTS.within(p.quote)]
    for index, item in enumerate(passages):
        opens_message = not index or passages[index - 1].step != item.step
        if opens_message and item.step in (0, passages[-1].step):
            worths[index] = max(worths[index], 4)
        # The new value is often in the sentence after "I changed my mind."
        if index in corrections or (index - 1 in corrections and not opens_message):
            is_recent = index >= corrections[-_LATEST_CORRECTIONS:][0]
            worths[index] = max(worths[index], 6 if is_recent else 3)
    return worths


def _own_worth(passage: str) -> int:
    firm = firmness(passage)
    if firm is not Firmness.NONE:
        return {Firmness.FORBIDS: 5, Firmness.REQUIRES: 4, Firmness.PREFERS: 3}[firm]
    return 2 if _FACT.search(passage) else 1


def _is_prose(sentence: str) -> bool:
    """A pasted log or table is mostly marks and digits, and JSON has its keys."""
    letters = sum(map(str.isalpha, sentence)) + sentence.count(" ")
    return letters >= 0.6 * len(sentence) and '": ' not in sentence
