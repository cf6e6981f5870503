"""Splits what a person wrote into sentences, leaving out what was pasted or added by a host."""

import re
from functools import lru_cache

from memcoach.core.language.phrases import listed

_ADDED_BY_HOST = listed("users", "host_tag")
_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]{0,40})>")
_TAG = re.compile(r"^[ \t]*<[A-Za-z][\w-]{0,40}>|</[A-Za-z][\w-]{0,40}>", re.M)
_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.S | re.M)
_BULLET = re.compile(r"(?:[-*•]|\d+[.)]) ")
_BREAK = re.compile(
    r"""
      (?<=[.!?]) (?<!e\.g\.) (?<!i\.e\.) (?<!\ \.) [ \t]+ (?=\D)
    | (?<=[\u3002\uff01\uff1f])         # the full-width stops, which no space follows
    | (?<=[.!?:]) \n
    | \n (?![ \t]*[a-z])                # a line that was wrapped goes on in lower case
    """,
    re.X,
)
_ONLY_A_NUMBER = re.compile(r"\d+\.")


# Several rules read the same message, one after the other.
@lru_cache(maxsize=4)
def sentences(text: str) -> tuple[tuple[str, bool], ...]:
    """Each sentence on one line, and whether it opens an item of a list."""
    prose = _without_host_blocks(text).replace("\r\n", "\n")
    prose = _CODE.sub("\n", prose) if "```" in prose else prose
    prose = _TAG.sub("\n", prose) if "<" in prose else prose
    found, numbered = [], False
    for piece in _BREAK.split(prose):
        sentence = " ".join(piece.split())
        if _ONLY_A_NUMBER.fullmatch(sentence):
            numbered = True
        elif sentence:
            bullet = _BULLET.match(sentence)
            found.append((sentence[bullet.end() if bullet else 0 :], bool(bullet) or numbered))
            numbered = False
    return tuple(found)


def is_question(sentence: str) -> bool:
    return sentence.rstrip("*").endswith(("?", "\uff1f"))


def _without_host_blocks(text: str) -> str:
    """Hosts wrap what they add to a user's message, such as the open file, in tags of their own."""
    kept, start = [], 0
    for tag in _OPENING_TAG.finditer(text):
        if tag.start() >= start and _ADDED_BY_HOST.within(tag[1].replace("_", " ")):
            kept.append(text[start : tag.start()])
            closing = f"</{tag[1]}>"
            end = text.find(closing, tag.end())
            start = len(text) if end < 0 else end + len(closing)
    return "\n".join([*kept, text[start:]])
