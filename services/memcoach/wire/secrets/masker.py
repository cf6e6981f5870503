"""Finds secrets in a text as its reader would see it, and masks them in the text as it is."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from memcoach.errors import ConfigError
from memcoach.wire.secrets import assignments, commands, names, sentences, shapes, syntaxes
from memcoach.wire.secrets.fields import FieldMasker
from memcoach.wire.secrets.names import is_variable
from memcoach.wire.secrets.values import JUDGED_CHARS, MASK, is_identifier, looks_made_up
from memcoach.wire.secrets.view import Span, View, compiled, secret_spans, views

_FINDERS = (shapes.find, assignments.find, commands.find, syntaxes.find, sentences.find)
_WORDS = shapes.WORDS | names.WORDS | commands.WORDS | syntaxes.WORDS | sentences.WORDS
# A mask can change how the text beside it reads, so a masked text is searched again.
_PASSES = 4
_MOST_REMEMBERED = 32


class Masker:
    """Masks what the finders and the user's own patterns find. A second masking changes nothing."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._own = [_compile(pattern) for pattern in patterns]
        self._remembers = False
        # Replaced and never changed, as several threads may mask for one session.
        self.remembered: tuple[str, ...] = ()

    @cached_property
    def name(self) -> str:
        """The same for all maskers that find the same secrets."""
        # Slow to import, and the hook command has no use for it.
        from importlib.metadata import version

        rules = repr((version("memcoach"), sorted(pattern.pattern for pattern in self._own)))
        return hashlib.blake2s(rules.encode(), digest_size=8).hexdigest()

    def remembering(self) -> "Masker":
        """A masker for one session or message: a secret that it has found, it masks anywhere.

        A user gives a password in a sentence, and the agent then types it with no name beside it.
        """
        if self._remembers:
            return self
        masker = Masker()
        masker._own, masker._remembers = self._own, True
        return masker

    def mask(self, text: str) -> str:
        for _ in range(_PASSES):
            spans = self.find(text)
            if not spans:
                break
            text = _masked(text, spans)
        return text

    def mask_fields(self, value: Any) -> Any:
        """Masks the JSON values whose place gives them away. Their texts are `mask`'s job."""
        return FieldMasker(self._remember).mask(value)

    def find(self, text: str) -> list[Span]:
        """The places of the secrets that are not masked yet, in order and apart."""
        # Many texts are one short word, such as a field's name, in which no finder finds anything.
        if (
            len(text) < 16
            and text.isascii()
            and text.isalpha()
            and not (self._own or self.remembered)
        ):
            return []
        spans = []
        for view in views(text, _WORDS):
            found = [span for finder in _FINDERS for span in finder(view)]
            for start, end in found:
                self._remember(view.text[start:end])
            if self._own or self.remembered:
                found += self._find_known(view)
            spans += view.in_sent(found)
        # A user's pattern may have been written for the text with its escapes.
        for pattern in self._own if "\\" in text or "\x1b" in text else ():
            spans += secret_spans(pattern, text)
        return spans and _merged(span for span in spans if not _is_masked(text, span))

    def _find_known(self, view: View) -> Iterator[Span]:
        for pattern in self._own:
            yield from secret_spans(pattern, view.text)
        for secret in self.remembered:
            end = 0
            while (start := view.text.find(secret, end)) >= 0:
                end = start + len(secret)
                yield start, end

    def _remember(self, secret: str) -> None:
        """A word or a number is left out: it would be masked where it means something else."""
        if (
            self._remembers
            and 7 <= len(secret) <= JUDGED_CHARS
            and secret not in self.remembered
            and looks_made_up(secret)
            and not (is_identifier(secret) and len(secret) < 20)
            and not is_variable(secret)
        ):
            self.remembered = (*self.remembered[1 - _MOST_REMEMBERED :], secret)


def _is_masked(text: str, span: Span) -> bool:
    start, end = span
    return start == end or MASK in text[max(end - len(MASK), 0) : start + len(MASK)]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _masked(text: str, spans: list[Span]) -> str:
    parts: list[str] = []
    done, quote = 0, ""
    for start, end in spans:
        before = text[done:start]
        # The mask of a number in JSON gets quotes, so that the JSON can still be read.
        if not text[start:end].isdigit():
            quote = ""
        elif before.strip() != ",":
            field = compiled(r'(\\*"): ?\[?\s*\Z').search(before[-40:])
            quote = field[1] if field else ""
        parts += before, f"{quote}{MASK}{quote}"
        done = end
    return "".join(parts) + text[done:]


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ConfigError(
            f"The secret pattern {pattern!r} is not a regular expression: {error}."
        ) from None
