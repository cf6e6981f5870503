"""Turns a sentence into tokens, each with the part that it can play in a ban."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from memcoach.core.language.phrases import UNSPACED, lists, words


class Token(NamedTuple):
    # The name of a list in `language/bans.toml`, or else "literal", "word", "comma" or "stop".
    role: str
    text: str


_ROLES = {
    tuple(words(phrase)): role
    for role, phrases in reversed(lists("bans").items())
    for phrase in phrases
}
# By a phrase's first word, the length of the longest one.
_LONGEST = {phrase[0]: len(phrase) for phrase in sorted(filter(None, _ROLES), key=len)}

_PIECE = re.compile(
    rf"""
      [`"\u201c\u300c\u00ab] (?P<quoted>[^`"\u201d\u300d\u00bb]+) [`"\u201d\u300d\u00bb]
    | (?<!\w) ' (?P<single_quoted>[^']+) ' (?!\w)
    | (?P<comma>[,\uff0c\u3001])
    | (?P<stop>[;()\u2013\u2014\uff08\uff09\uff1a\uff1b] | :(?![\\/\w]) | \s--?\s)
    | (?P<bare>[{UNSPACED}] | (?:[^\s,;:()`"\u2013\u2014\u3000-\u303f\uff00-\uffef{UNSPACED}]
                                 | :(?=[\\/\w]))+)
    """,
    re.X,
)
_EMPHASIS = re.compile(r"(?<![\w/*])\*\*(?=[\w`])|(?<=[\w`.!:])\*\*(?![\w/])")
# A path, a pattern, an option or an identifier.
_LITERAL = re.compile(r"[/\\_]|\.\w|^-")


def may_hold_literal(sentence: str) -> bool:
    return "`" in sentence or bool(_LITERAL.search(sentence))


# Sessions share their instructions, so the same sentences come again and again.
@lru_cache(maxsize=1024)
def tokens(sentence: str) -> tuple[Token, ...]:
    pieces = list(_pieces(_EMPHASIS.sub("", sentence)))
    said = [piece.text if piece.role == "word" else "" for piece in pieces]
    found, index = [], 0
    while index < len(pieces):
        token, length = pieces[index], 1
        for tried in range(min(_LONGEST.get(said[index], 0), len(said) - index), 0, -1):
            phrase = tuple(said[index : index + tried])
            if phrase in _ROLES:
                token, length = Token(_ROLES[phrase], " ".join(phrase)), tried
                break
        found.append(token)
        index += length
    return tuple(found)


def _pieces(sentence: str) -> Iterator[Token]:
    for piece in _PIECE.finditer(sentence):
        kind = piece.lastgroup or ""
        text = piece[kind].strip()
        if kind in ("comma", "stop"):
            yield Token(kind, text)
        elif kind != "bare":
            yield from [Token("literal", text)] if text else []
        elif _LITERAL.search(text := text.rstrip(".!?").removeprefix("@")):
            yield Token("literal", text)
        elif "-" in text and tuple(words(text)) not in _ROLES:
            yield Token("word", text.lower())
        else:
            yield from (Token("word", word) for word in words(text))
