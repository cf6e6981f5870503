"""Finds listed phrases in a text. The lists are the TOML files in this folder."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import resources

# In these scripts no space marks where a word ends, so each character counts as a word.
UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:['\u2019][^\W{UNSPACED}]+)?"
_WORD = re.compile(WORD)
# Finds the same words in ASCII text, and faster.
_ASCII_WORD = re.compile(r"\w+(?:'\w+)?", re.A)


def words(text: str) -> list[str]:
    text = text.lower().replace("\u2019", "'")
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def stems(text: str) -> set[str]:
    """The words, cut so that the forms of one word mostly agree. Names and numbers stay whole."""
    return {word.removesuffix("s")[:5] if word.isalpha() else word for word in words(text)}


class Phrases:
    """Matches whole words, in any case, whatever punctuation lies between them."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_first_word: dict[str, list[list[str]]] = {}
        for phrase in sorted(filter(None, map(words, phrases)), key=len, reverse=True):
            self._by_first_word.setdefault(phrase[0], []).append(phrase)

    def length_at(self, said: Sequence[str], index: int) -> int:
        """How many words the longest phrase that starts there has, or 0."""
        for phrase in self._by_first_word.get(said[index], ()):
            if said[index : index + len(phrase)] == phrase:
                return len(phrase)
        return 0

    def among(self, said: Sequence[str]) -> bool:
        firsts = self._by_first_word.keys()
        if firsts.isdisjoint(said):
            return False
        return any(self.length_at(said, i) for i, word in enumerate(said) if word in firsts)

    def within(self, text: str) -> bool:
        return self.among(words(text))

    def open(self, text: str) -> bool:
        said = words(text[:80])
        return bool(said and self.length_at(said, 0))

    def make_up(self, text: str) -> bool:
        """Whether the text holds nothing but these phrases."""
        said, index = words(text), 0
        while index < len(said) and (length := self.length_at(said, index)):
            index += length
        return index == len(said)


def listed(file: str, name: str) -> Phrases:
    return Phrases(lists(file)[name])


@cache
def lists(file: str) -> dict[str, list[str]]:
    text = (resources.files(__package__) / f"{file}.toml").read_text("utf-8")
    return {name: re.split(r"[,\n]", value) for name, value in tomllib.loads(text).items()}
