"""One session's passages in an SQLite database in memory, ranked by FTS5's BM25."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable

from memcoach.engine.recall import words
from memcoach.wire.lookups import Passage

# Past this size the oldest passages make room. It holds about 40,000 steps of a coding agent.
MOST_BYTES = 128 * 2**20
_CANDIDATES = 100
# What a passage keeps of its score for each better one from the same step.
_SAME_STEP = 0.7

_SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA temp_store = MEMORY;
CREATE TABLE passages
    (id INTEGER PRIMARY KEY, step, source, call, digest UNIQUE, text, last_step);
CREATE VIRTUAL TABLE terms USING fts5(call, text, content='', tokenize="{words.TOKENIZER}");
-- Passages come in many small batches, and merging them less often saves a third of the work.
INSERT INTO terms (terms, rank) VALUES ('automerge', 16);
"""
_AGAIN = "UPDATE passages SET last_step = nullif(?, step) WHERE digest = ?"
_BY_WORDS = """
SELECT step, text, source, call, last_step, score
FROM (SELECT rowid, -rank AS score FROM terms WHERE terms MATCH ? ORDER BY rank LIMIT ?) AS found
JOIN passages ON id = found.rowid
"""
_BY_LITERAL = """
SELECT step, text, source, call, last_step FROM passages
WHERE (instr(text, :literal) OR instr(call, :literal))
    AND has_literally(call || ' ' || text, :literal) >= :whole
ORDER BY id DESC LIMIT :count
"""


class Index:
    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        self._db.create_function("has_literally", 2, words.has_literally)
        self.size = self._measure()

    def add(self, passages: Iterable[Passage]) -> None:
        """A passage that comes again is kept once, with its first step and its last."""
        db, new = self._db, []
        with db:
            for passage in passages:
                whole = f"{passage.source}\n{passage.call}\n{passage.text}"
                digest = hashlib.blake2b(whole.encode(), digest_size=12).digest()
                row = passage.step, passage.source, passage.call, digest, passage.text
                added = db.execute(
                    "INSERT OR IGNORE INTO passages VALUES (NULL, ?, ?, ?, ?, ?, NULL)", row
                )
                if added.rowcount:
                    new.append(_terms(added.lastrowid, passage.call, passage.text))
                else:
                    db.execute(_AGAIN, (passage.step, digest))
            db.executemany("INSERT INTO terms (rowid, call, text) VALUES (?, ?, ?)", new)
        self.size = self._measure()
        if self.size > MOST_BYTES:
            self._drop_oldest()

    def search(self, query: str, limit: int) -> list[Passage]:
        """Passages that have the whole query as written go first, and then the best by score."""
        if not (query := query.strip()):
            return []
        scores = dict.fromkeys(self._having(query, limit, whole=True), 0.0)
        if expression := words.expression(query):
            rows = self._db.execute(_BY_WORDS, (expression, _CANDIDATES))
            scores |= {Passage(*row): score for *row, score in rows}
        if not scores:
            # The query may be a part of a word, such as the start of a hash.
            return self._having(query, limit, whole=False)
        return _ranked(scores, query)[:limit]

    def _having(self, literal: str, count: int, *, whole: bool) -> list[Passage]:
        values = {"literal": literal, "whole": whole, "count": count}
        return [Passage(*row) for row in self._db.execute(_BY_LITERAL, values)]

    def _drop_oldest(self) -> None:
        """Drops a quarter at once, as the index of words shrinks only when it is written anew."""
        with self._db as db:
            (count,) = db.execute("SELECT count(*) FROM passages").fetchone()
            oldest = (
                "SELECT id FROM passages WHERE step > 0 ORDER BY ifnull(last_step, step) LIMIT ?"
            )
            rows = db.execute(
                f"SELECT id, call, text FROM passages WHERE id IN ({oldest})", (count // 4,)
            )
            delete = "INSERT INTO terms (terms, rowid, call, text) VALUES ('delete', ?, ?, ?)"
            db.executemany(delete, (_terms(*row) for row in rows))
            db.execute(f"DELETE FROM passages WHERE id IN ({oldest})", (count // 4,))
            db.execute("INSERT INTO terms (terms) VALUES ('optimize')")
        self.size = self._measure()

    def _measure(self) -> int:
        pages = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        used = self._db.execute(f"SELECT (page_count - freelist_count) * page_size FROM {pages}")
        return int(used.fetchone()[0])


def _terms(row_id: int | None, call: str, text: str) -> tuple[int | None, str, str]:
    return row_id, words.searchable(call), words.searchable(text)


def _ranked(scores: dict[Passage, float], query: str) -> list[Passage]:
    """BM25 sees no case, marks or endings, so a name as the query wrote it counts for more."""
    names, ranks = words.names(query), {}
    for passage, score in scores.items():
        text = f"{passage.call} {passage.text}"
        share = sum(words.has_literally(text, name) for name in names) / max(len(names), 1)
        latest = passage.last_step or passage.step
        ranks[passage] = words.has_literally(text, query), score * (1 + share), latest
    better: Counter[int] = Counter()
    for passage in sorted(ranks, key=ranks.__getitem__, reverse=True):
        literal, score, latest = ranks[passage]
        ranks[passage] = literal, score * _SAME_STEP ** better[passage.step], latest
        better[passage.step] += 1
    return sorted(ranks, key=ranks.__getitem__, reverse=True)
