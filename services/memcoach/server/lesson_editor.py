"""What an operator can do to one scope's lessons, at the gateway and on the command line."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from msgspec import Meta, Struct

from memcoach.core.lesson_book import Trigger
from memcoach.core.lessons import curation
from memcoach.engine.lessons import Audience, LessonStore
from memcoach.errors import ConfigError
from memcoach.server.lesson_views import LessonView, view_of, views_of
from memcoach.wire import limits
from memcoach.wire.messages import Name
from memcoach.wire.secrets import Masker
from memcoach.wire.text import as_text

# Told of each change: the action, and the lesson's id.
Recorder = Callable[[str, str], Awaitable[None]]


class CueSpec(Struct, forbid_unknown_fields=True):
    """Calls of `tool` that hold every string in `contains`, and run `program` if that is given."""

    tool: Name
    program: Name | None = None
    contains: Annotated[tuple[Name, ...], Meta(max_length=4)] = ()


class LessonEditor:
    """A change that is refused raises `ConfigError`."""

    def __init__(
        self,
        store: LessonStore,
        audience: Audience,
        author: str,
        masker: Masker,
        record: Recorder | None = None,
    ) -> None:
        if not 0 < len(audience.name) <= limits.NAME_CHARS:
            raise ConfigError(f"A scope's name must be 1 to {limits.NAME_CHARS} characters long.")
        self._store, self._audience, self._author = store, audience, author
        self._masker, self._record = masker, record

    async def list(self) -> list[LessonView]:
        return views_of(await self._store.read(self._audience))

    async def add(self, text: str, cue: CueSpec | None, pinned: bool) -> LessonView:
        text, trigger = self._masked(text), None
        if cue:
            trigger = Trigger(cue.tool, cue.program, tuple(map(as_text, cue.contains)))
            if any(self._masked(part) != part for part in trigger.contains):
                raise ConfigError("A lesson's cue cannot look for a secret.")
        book = await self._store.change(
            self._audience,
            lambda book: curation.add(book, text, self._author, trigger, pinned=pinned),
        )
        await self._note("add_lesson", id := curation.id_of(text))
        return view_of(book[id])

    async def change(self, id: str, text: str | None, pinned: bool | None) -> LessonView:
        if text is None and pinned is None:
            raise ConfigError("Give a text, or say whether the lesson is pinned.")
        masked = text and self._masked(text)
        book = await self._store.change(
            self._audience, lambda book: curation.change(book, id, self._author, masked, pinned)
        )
        if text is not None:
            await self._note("correct_lesson", id)
        if pinned is not None:
            await self._note("pin_lesson" if pinned else "unpin_lesson", id)
        return view_of(book[id])

    async def forget(self, id: str) -> None:
        await self._store.change(self._audience, lambda book: curation.forget(book, id))
        await self._note("forget_lesson", id)

    def _masked(self, text: str) -> str:
        return self._masker.mask(as_text(text))

    async def _note(self, action: str, id: str) -> None:
        if self._record:
            await self._record(action, id)
