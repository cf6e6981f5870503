"""Okapi BM25 over bank entries. The libraries for it need NumPy, which the SDK does without."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from memcoach.core.bank import Entry

_K1, _B = 1.5, 0.75
_WORD = re.compile(r"\w+")


def top(entries: Sequence[Entry], query: str, count: int) -> list[Entry]:
    """The entries that best match the query, in the bank's order. Newer ones win ties."""
    documents = [Counter(_WORD.findall(entry.content.lower())) for entry in entries]
    asked = set(_WORD.findall(query.lower()))
    holding = Counter(word for document in documents for word in document if word in asked)
    average = sum(document.total() for document in documents) / max(len(documents), 1) or 1

    def score(document: Counter[str]) -> float:
        damping = _K1 * (1 - _B + _B * document.total() / average)
        return sum(
            math.log(1 + (len(documents) - holding[word] + 0.5) / (holding[word] + 0.5))
            * (frequency * (_K1 + 1) / (frequency + damping))
            for word, frequency in document.items()
            if word in asked
        )

    ranked = sorted(range(len(entries)), key=lambda i: (score(documents[i]), i), reverse=True)
    return [entries[index] for index in sorted(ranked[:count])]
