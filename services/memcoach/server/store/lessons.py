"""Lessons in Redis. `lua/write_lessons.lua` lists the keys.

A change is worked out here, and written only if the book is still as it was read. Changes that come
while one is under way share the next write, so only processes compete, however many sessions end.
"""

import asyncio
import secrets
import time
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from memcoach.core import lesson_book
from memcoach.core.lesson_book import Book, Lesson
from memcoach.engine.lessons import Audience, Change, ScopeRow
from memcoach.errors import StoreError
from memcoach.server.lesson_editor import LessonEditor
from memcoach.server.store import audit
from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store
from memcoach.wire.codec import encode
from memcoach.wire.subjects import Address, token

MOST_LISTED = 1_000
_MOST_CACHED, _MOST_TRIES = 256, 100
# Every key expires, even that of a book which an operator wants kept.
_TEN_YEARS = 10 * 365 * 24 * 3600
_LESSON = msgspec.json.Decoder(Lesson)


class _Version(NamedTuple):
    name: str
    book: Book


class _Waiting(NamedTuple):
    change: Change
    result: asyncio.Future[Book]


class RedisLessons:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The least recently used first.
        self._cache: dict[Audience, _Version] = {}
        self._waiting: dict[Audience, list[_Waiting]] = {}
        self._writers: dict[Audience, asyncio.Task[None]] = {}

    async def read(self, audience: Audience) -> Book:
        return self._fresh((await self._latest(audience)).book)

    async def change(self, audience: Audience, change: Change) -> Book:
        result: asyncio.Future[Book] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(audience, []).append(_Waiting(change, result))
        if audience not in self._writers:
            self._writers[audience] = asyncio.create_task(self._write_all(audience))
        return await result

    async def scopes(self, tenant: str) -> list[ScopeRow]:
        """Those that changed last, up to `MOST_LISTED`."""
        client, now = self._store.client, round(time.time() * 1000)
        with store_errors():
            found: Any = await client.zrevrangebyscore(
                _scopes_key(tenant), "+inf", now, 0, MOST_LISTED
            )
        names = sorted(unquote(name.decode()) for name in found)
        books = await asyncio.gather(*(self.read(Audience(tenant, name)) for name in names))
        return [ScopeRow(name, len(book)) for name, book in zip(names, books, strict=True) if book]

    async def taught_by(self, address: Address) -> bool:
        with store_errors():
            return bool(
                await self._store.client.exists(_index_key(address.tenant, address.session_id))
            )

    async def erase(self, address: Address) -> bool:
        client: Any = self._store.client
        index = _index_key(address.tenant, address.session_id)
        with store_errors():
            names = [name.decode() for name in await client.smembers(index)]
        for name in names:
            kind, _, encoded = name.partition(":")
            audience = Audience(address.tenant, unquote(encoded), kind == "family")
            await self.change(audience, partial(lesson_book.erase, session=address.session_id))
            with store_errors():
                await client.srem(index, name)
        return bool(names)

    def editor(self, tenant: str, scope: str, author: str) -> LessonEditor:
        """One whose changes go to the audit log."""

        async def record(action: str, id: str) -> None:
            await audit.record(self._store, tenant, author, action, scope=scope, detail=id)

        masker = self._store.settings.of(unquote(tenant)).masker
        return LessonEditor(self, Audience(tenant, scope), author, masker, record)

    async def _write_all(self, audience: Audience) -> None:
        while waiting := self._waiting.pop(audience, []):
            try:
                results = await self._write(audience, [item.change for item in waiting])
            except Exception as error:
                results = [error] * len(waiting)
            for (_, future), result in zip(waiting, results, strict=True):
                if future.cancelled():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
        del self._writers[audience]

    async def _write(self, audience: Audience, changes: list[Change]) -> list[Book | Exception]:
        """Each change's book, or why it was refused."""
        stored = await self._latest(audience)
        for _ in range(_MOST_TRIES):
            book = self._fresh(stored.book)
            results: list[Book | Exception] = []
            for change in changes:
                try:
                    results.append(book := change(book))
                except Exception as error:
                    results.append(error)
            if book == stored.book or not (newer := await self._swap(audience, stored, book)):
                return results
            stored = newer
        raise StoreError("Other processes kept changing the lessons.")

    async def _swap(self, audience: Audience, stored: _Version, book: Book) -> _Version | None:
        """Writes the book in the place of `stored`, or returns the version that came first."""
        old, new, tenant = stored.book, _Version(secrets.token_hex(8), book), audience.tenant
        changed = [lesson for id, lesson in book.items() if old.get(id) != lesson]
        fields = {id: b"" for id in old if id not in book} | {
            each.id: encode(each) for each in changed
        }
        sessions = {
            name
            for lesson in changed
            for sighting in lesson.sightings
            if not (was := old.get(lesson.id))
            or was.kept != lesson.kept
            or sighting not in was.sightings
            for name in (sighting.session, sighting.family)
        }
        found = await self._store.scripts.run(
            "write_lessons",
            [_book_key(audience), _scopes_key(tenant), *(_index_key(tenant, s) for s in sessions)],
            *(
                stored.name,
                new.name,
                _name(audience),
                "" if audience.is_family else token(audience.name),
            ),
            max(round(self._lifetime(audience, book) * 1000), 1),
            *(part for pair in fields.items() for part in pair),
        )
        latest = self._remember(audience, new if found is None else _decode(found))
        return None if latest is new else latest

    async def _latest(self, audience: Audience) -> _Version:
        cached = self._cache.get(audience, _Version("", {}))
        found = await self._store.scripts.run("read_lessons", [_book_key(audience)], cached.name)
        return self._remember(audience, cached if found is None else _decode(found))

    def _remember(self, audience: Audience, version: _Version) -> _Version:
        self._cache.pop(audience, None)
        if version.name:
            self._cache[audience] = version
        if len(self._cache) > _MOST_CACHED:
            del self._cache[next(iter(self._cache))]
        return version

    def _fresh(self, book: Book) -> Book:
        return lesson_book.expire(book, time.time() - self._store.settings.lessons_expiry)

    def _lifetime(self, audience: Audience, book: Book) -> float:
        settings = self._store.settings.of(unquote(audience.tenant))
        if any(lesson.kept for lesson in book.values()):
            return _TEN_YEARS
        return (
            min(settings.idle_expiry, settings.lessons_expiry)
            if audience.is_family
            else settings.lessons_expiry
        )


def _decode(found: list[bytes]) -> _Version:
    fields = dict(zip(found[::2], found[1::2], strict=True))
    version = fields.pop(b"version", b"").decode()
    return _Version(version, {id.decode(): _LESSON.decode(json) for id, json in fields.items()})


def _name(audience: Audience) -> str:
    return f"{'family' if audience.is_family else 'scope'}:{token(audience.name)}"


def _book_key(audience: Audience) -> str:
    return f"memcoach:{{t:{audience.tenant}}}:lessons:{_name(audience)}"


def _scopes_key(tenant: str) -> str:
    return f"memcoach:{{t:{tenant}}}:lessons-scopes"


def _index_key(tenant: str, session: str) -> str:
    return f"memcoach:{{t:{tenant}}}:lessons-of:{token(session)}"
