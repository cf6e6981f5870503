"""What an operator can do to a book. Each function returns the changed book."""

from msgspec.structs import replace

from memcoach.core.calls.actions import short_hash
from memcoach.core.lesson_book import MOST_KEPT, TEXT_CHARS, Book, Lesson, Subject, Trigger, bounded
from memcoach.errors import ConfigError


class NoSuchLesson(ConfigError):
    def __init__(self, id: str) -> None:
        super().__init__(f"The scope has no lesson {id!r}.")


def id_of(text: str) -> str:
    """Adding the same text twice makes one lesson."""
    return "l" + short_hash(" ".join(text.casefold().split()))


def add(book: Book, text: str, author: str, trigger: Trigger | None, *, pinned: bool) -> Book:
    old = book.get(id_of(text)) or Lesson(id_of(text), Subject("added"))
    return _put(
        book, replace(old, text=_checked(text), author=author, trigger=trigger, pinned=pinned)
    )


def change(book: Book, id: str, author: str, text: str | None, pinned: bool | None) -> Book:
    """None leaves a part as it is. An empty text takes a correction back."""
    if (lesson := book.get(id)) is None:
        raise NoSuchLesson(id)
    if text is not None:
        takes_back = not text and lesson.subject.kind != "added"
        lesson = replace(lesson, text="" if takes_back else _checked(text))
    return _put(
        book, replace(lesson, author=author, pinned=lesson.pinned if pinned is None else pinned)
    )


def forget(book: Book, id: str) -> Book:
    if id not in book:
        raise NoSuchLesson(id)
    return {key: lesson for key, lesson in book.items() if key != id}


def _checked(text: str) -> str:
    if not 0 < len(line := " ".join(text.split())) <= TEXT_CHARS:
        raise ConfigError(f"A lesson's text must be 1 to {TEXT_CHARS} characters long.")
    return line


def _put(book: Book, lesson: Lesson) -> Book:
    lessons = list({**book, lesson.id: lesson}.values())
    if sum(lesson.kept for lesson in lessons) > MOST_KEPT:
        raise ConfigError(
            f"A scope may have {MOST_KEPT} added or pinned lessons. Forget one first."
        )
    return bounded(lessons)
