"""An SQLite file of lessons, which several processes can share."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from memcoach.core.lesson_book import Book, Lesson
from memcoach.engine.lessons import Audience, Change
from memcoach.errors import ConfigError, StoreError
from memcoach.wire.codec import encode

_BOOK = msgspec.json.Decoder(dict[str, Lesson])
# SQLite's mark of whose file it is, so that another program's database is left alone.
_APPLICATION_ID = int.from_bytes(b"mmcl")
_TABLE = "CREATE TABLE books (tenant TEXT, scope TEXT, lessons BLOB, PRIMARY KEY (tenant, scope))"


class LessonFile:
    """Each use opens the file anew, as a connection must cross neither threads nor a fork."""

    def __init__(self, path: Path) -> None:
        self._path = path.expanduser().absolute()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._open(write=True) as database:
                (owner,) = database.execute("PRAGMA application_id").fetchone()
                if not owner and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    database.execute(_TABLE)
                    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                elif owner != _APPLICATION_ID:
                    raise StoreError(f"{path}: it is another program's database")
        except (OSError, StoreError) as error:
            raise ConfigError(
                f"Cannot keep lessons in {error}. Name a file of their own."
            ) from None

    def read(self, audience: Audience) -> Book:
        with self._open() as database:
            return _read(database, audience)

    def change(self, audience: Audience, change: Change) -> Book:
        with self._open(write=True) as database:
            book = change(_read(database, audience))
            database.execute("DELETE FROM books WHERE tenant = ? AND scope = ?", audience[:2])
            if book:
                database.execute(
                    "INSERT INTO books VALUES (?, ?, ?)", (*audience[:2], encode(book))
                )
        return book

    def audiences(self, tenant: str) -> list[Audience]:
        with self._open() as database:
            rows = database.execute("SELECT scope FROM books WHERE tenant = ?", (tenant,))
            return [Audience(tenant, scope) for (scope,) in rows]

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path)) as database, database:
                if write:
                    # What is forgotten must not stay in the file's free pages.
                    database.execute("PRAGMA secure_delete = ON")
                    database.execute("BEGIN IMMEDIATE")
                yield database
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise StoreError(f"{self._path}: {error}") from error


def _read(database: sqlite3.Connection, audience: Audience) -> Book:
    query = "SELECT lessons FROM books WHERE tenant = ? AND scope = ?"
    row = database.execute(query, audience[:2]).fetchone()
    return _BOOK.decode(row[0]) if row else {}
