"""A text as its reader finally sees it, and the way back to places in the text as it was sent."""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache

Span = tuple[int, int]

# JSON inside JSON doubles each backslash, so any number of them may start an escape.
_ESCAPE_KEY = r"(?:\x1b|\\++(?:u001[bB]|x1[bB]|033|e(?=\[)))"
_ENCODED = (
    # A title or a link is not shown, but is still sent: only its brackets are taken out.
    rf"(?=[\x1b\\\u200b-\u200d\u2060\ufeff])(?:(?P<unseen>{_ESCAPE_KEY}"
    r"(?:\[[0-?]*+[ -/]*+[@-~]|[(-/]?[0-\[\^-~])|[\u200b-\u200d\u2060\ufeff])"
    r"|\\++(?:u(?P<code>[0-9a-fA-F]{4})|(?P<letter>[nrt\"'/]))?)"
)
_TITLE_OR_LINK = r"\x1b\][^\x07\x1b\n]*+(?:\x07|\x1b\\)?"
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}
_WORD_BYTES = (string.ascii_lowercase + string.digits).encode()
_SPACE_BETWEEN_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Most patterns are never needed, and compiling them all would slow every import."""
    return re.compile(pattern)


class View:
    """The text without terminal codes, and with escapes such as `\\n` and `\\"` read."""

    def __init__(self, sent: str, sought: frozenset[bytes], hidden: str = _ENCODED) -> None:
        self._sent, self._hidden = sent, hidden
        plain = sent.isascii() and "\\" not in sent and "\x1b" not in sent
        self.text = sent if plain else compiled(hidden).sub(_shown, sent)
        # A place is the same in both texts, as only this one letter grows in lower case.
        self.lowered = self.text.replace("İ", "i").lower()
        # Which of the words that the finders look for it holds. Most texts hold none.
        self.words = sought.intersection(
            self.lowered.encode(errors="replace").translate(_SPACE_BETWEEN_WORDS).split()
        )

    def in_sent(self, spans: list[Span]) -> list[Span]:
        """Where each span lies in the text as it was sent, with any codes inside it."""
        if not spans or len(self.text) == len(self._sent):
            return spans
        # From each of these places on, the view is behind the sent text by so many characters.
        places, shifts = [0], [0]
        # The end of a span leaves out a code that follows it.
        end_places = [0]
        for match in compiled(self._hidden).finditer(self._sent):
            shown = len(_shown(match))
            places.append(match.start() - shifts[-1] + shown)
            end_places.append(places[-1] + (not shown))
            shifts.append(shifts[-1] + len(match[0]) - shown)
        return [
            (
                start + shifts[bisect_right(places, start) - 1],
                end + shifts[bisect_right(end_places, end) - 1],
            )
            for start, end in spans
        ]


def views(sent: str, sought: frozenset[bytes]) -> list[View]:
    """A terminal's titles and links may hold a secret or split one, so both readings count."""
    if "\x1b]" in sent:
        return [View(sent, sought), View(sent, sought, f"{_TITLE_OR_LINK}|{_ENCODED}")]
    return [View(sent, sought)]


def _shown(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "letter":
            return _LETTERS.get(match["letter"], match["letter"])
        case "code":
            return chr(int(match["code"], 16))
    return match[0] if match.lastgroup is None and match[0][0] == "\\" else ""


def set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


def word_set(words: str | Iterable[str]) -> frozenset[bytes]:
    """Words in the form in which `View.words` has them."""
    return frozenset(map(str.encode, words.split() if isinstance(words, str) else words))


def secret_spans(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    """The group `secret` of each match, or the whole match where there is none."""
    for match in pattern.finditer(text):
        yield match.span("secret" if match.groupdict().get("secret") else 0)
