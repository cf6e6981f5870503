"""The embedded coach's lessons: in memory, or for scopes in a file that processes can share."""

import time
from functools import partial
from pathlib import Path

import anyio.to_thread

from memcoach.core import lesson_book
from memcoach.core.lesson_book import Book
from memcoach.engine.lessons import Audience, Change, ScopeRow
from memcoach.wire.subjects import Address

_MOST_BOOKS = 2_000


class LocalLessons:
    def __init__(self, path: str | None, expiry: float) -> None:
        self._file, self._expiry = None, expiry
        if path:
            # Most agents name no file, and need not import SQLite.
            from memcoach.engine.lesson_file import LessonFile

            self._file = LessonFile(Path(path))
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
