"""A scope's lessons over HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta, Struct

from memcoach.core.lesson_book import TEXT_CHARS
from memcoach.core.lessons.curation import NoSuchLesson
from memcoach.errors import ConfigError
from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.lesson_editor import CueSpec, LessonEditor
from memcoach.server.lesson_views import LessonView
from memcoach.server.store.lessons import RedisLessons
from memcoach.wire.messages import Name

Text = Annotated[str, Meta(max_length=TEXT_CHARS)]


class ScopeQuery(Struct):
    scope: Name


class NewLesson(Struct, forbid_unknown_fields=True):
    """With a `cue`, it is also shown before a call that matches."""

    text: Text
    cue: CueSpec | None = None
    pinned: bool = False


class LessonChange(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is. An empty `text` takes a correction back."""

    text: Text | None = None
    pinned: bool | None = None


class ScopeSummary(Struct):
    scope: str
    lessons: int


class Scopes(Struct):
    scopes: list[ScopeSummary]


class ScopeLessons(Struct):
    scope: str
    lessons: list[LessonView]


class Lessons:
    def __init__(self, lessons: RedisLessons) -> None:
        self._lessons = lessons

    async def scopes(self, tenant: str) -> Scopes:
        """List the scopes that have lessons: the 1,000 that changed last."""
        return Scopes([ScopeSummary(*row) for row in await self._lessons.scopes(tenant)])

    async def lessons(self, tenant: str, scope: str) -> ScopeLessons:
        """List a scope's lessons, the most worth telling first."""
        with _refusals():
            return ScopeLessons(scope, await self._editor(tenant, scope, "").list())

    async def add_lesson(self, tenant: str, scope: str, author: str, body: NewLesson) -> LessonView:
        """Add a lesson in your own words."""
        with _refusals():
            return await self._editor(tenant, scope, author).add(body.text, body.cue, body.pinned)

    async def change_lesson(
        self, tenant: str, scope: str, item: str, author: str, body: LessonChange
    ) -> LessonView:
        """Correct, pin or unpin a lesson."""
        with _refusals():
            return await self._editor(tenant, scope, author).change(item, body.text, body.pinned)

    async def forget_lesson(self, tenant: str, scope: str, item: str, author: str) -> None:
        """Forget a lesson. A session that meets it again teaches it again."""
        with _refusals():
            await self._editor(tenant, scope, author).forget(item)

    def _editor(self, tenant: str, scope: str, author: str) -> LessonEditor:
        return self._lessons.editor(tenant, scope, author)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise HttpProblem(404 if isinstance(error, NoSuchLesson) else 400, str(error)) from None
