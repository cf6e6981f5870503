"""The embedded coach's lessons: in memory, or for scopes in a file that processes can share."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import anyio.to_thread
import msgspec

from memcoach.core import lesson_book
from memcoach.core.lesson_book import Book, Lesson
from memcoach.engine.lessons import Audience, Change, ScopeRow
from memcoach.errors import ConfigError, StoreError
from memcoach.wire.codec import encode
from memcoach.wire.subjects import Address

_MOST_BOOKS = 2_000
_BOOK = msgspec.json.Decoder(dict[str, Lesson])
# SQLite's mark of whose file it is, so that another program's database is left alone.
_APPLICATION_ID = int.from_bytes(b"mmcl")
_TABLE = "CREATE TABLE books (tenant TEXT, scope TEXT, lessons BLOB, PRIMARY KEY (tenant, scope))"


class LocalLessons:
    def __init__(self, path: str | None, expiry: float) -> None:
        self._file, self._expiry = _File(Path(path).expanduser()) if path else None, expiry
        # The least recently changed first.
        self._books: dict[Audience, Book] = {}

    async def read(self, audience: Audience) -> Book:
        if self._file and not audience.is_family:
            return self._fresh(await anyio.to_thread.run_sync(self._file.read, audience))
        return self._fresh(self._books.get(audience, {}))

    async def change(self, audience: Audience, change: Change) -> Book:
        if self._file and not audience.is_family:
            return await anyio.to_thread.run_sync(
                self._file.change, audience, lambda book: change(self._fresh(book))
            )
        book = change(self._fresh(self._books.get(audience, {})))
        self._books.pop(audience, None)
        self._books[audience] = book
        if len(self._books) > _MOST_BOOKS:
            del self._books[next(iter(self._books))]
        return book

    async def scopes(self, tenant: str) -> list[ScopeRow]:
        audiences = [each for each in await self._audiences(tenant) if not each.is_family]
        rows = [ScopeRow(each.name, len(await self.read(each))) for each in audiences]
        return sorted(row for row in rows if row.lessons)

    async def erase(self, address: Address) -> bool:
        erase, found = partial(lesson_book.erase, session=address.session_id), False
        for audience in await self._audiences(address.tenant):
            book = await self.read(audience)
            found |= await self.change(audience, erase) != book
        return found

    def forget_family(self, root: Address) -> None:
        self._books.pop(Audience(root.tenant, root.session_id, is_family=True), None)

    async def _audiences(self, tenant: str) -> list[Audience]:
        saved = await anyio.to_thread.run_sync(self._file.audiences, tenant) if self._file else []
        return saved + [audience for audience in self._books if audience.tenant == tenant]

    def _fresh(self, book: Book) -> Book:
        return lesson_book.expire(book, time.time() - self._expiry)


class _File:
    """Each use opens the file anew, as a connection must cross neither threads nor a fork."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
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
