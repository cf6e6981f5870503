"""Prepares texts and queries for SQLite's tokenizer, which knows only words between spaces."""

import re
import unicodedata
from itertools import pairwise

# Marks belong to their word, or Hindi and Tamil would fall apart at each vowel.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"

_MOST_TERMS = 96
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese have no spaces, and Korean joins endings
# to its words. Each of their characters is indexed as a word, and a query looks for pairs of them.
_UNSPACED = re.compile(
    "([\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af]+)"
)
# Tools often answer in JSON that spells out line ends and all that is not ASCII.
_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|\\[nt]")
_MARKS = re.compile(r"[\x00-/:-@\[-`{-\x7f]+")
_NAME = re.compile(r"\w[\w./\\:@-]*\w")
_IS_NAME = re.compile(r"[\d_./\\:@-]|[a-z][A-Z]")


def searchable(text: str) -> str:
    text = _plain(text)
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)


def expression(query: str) -> str:
    """An FTS5 query for any of the words, and for the parts of each name in their order."""
    terms: list[str] = []
    for index, run in enumerate(_UNSPACED.split(_plain(query).lower())):
        if index % 2:
            terms += [" ".join(pair) for pair in pairwise(run)] or [run]
            continue
        for word in run.split():
            parts = _MARKS.sub(" ", word).split()
            terms += [" ".join(parts), *parts]
    # No term has a quotation mark left, so none can be read as FTS5's own syntax.
    return " OR ".join(
        f'"{term}"' for term in list(dict.fromkeys(filter(None, terms)))[:_MOST_TERMS]
    )


def names(query: str) -> list[str]:
    """The identifiers, paths and numbers of a query."""
    found = _NAME.findall(_UNSPACED.sub(" ", query))
    return list(dict.fromkeys(filter(_IS_NAME.search, found)))[:_MOST_TERMS]


def has_literally(text: str, literal: str) -> bool:
    """Whether the text has it as written, and not only as a part of a longer name."""
    start = text.find(literal)
    while start >= 0:
        end = start + len(literal)
        if not (
            _joins(text[start - 1 : start], literal[0]) or _joins(literal[-1], text[end : end + 1])
        ):
            return True
        start = text.find(literal, start + 1)
    return False


def _joins(left: str, right: str) -> bool:
    pair = left + right
    return len(pair) == 2 and pair.replace("_", "a").isalnum() and not _UNSPACED.search(pair)


def _plain(text: str) -> str:
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return unicodedata.normalize("NFKC", text)
