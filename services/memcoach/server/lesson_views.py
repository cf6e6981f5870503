"""A lesson as an operator sees it, at the gateway and on the command line."""

from typing import Literal

from msgspec import Struct

from memcoach.core.lesson_book import Book, Kind, Lesson, Sighting, Trigger, ranked
from memcoach.core.lessons import wording


class LessonView(Struct):
    """`text` is what agents are told, and `literal` what the rules alone would tell them.

    An `unconfirmed` lesson has no text yet, and a `doubted` one is not told. A `weak` one holds no
    call. `proposed` is a model's sentence that awaits a second session or a pin. `met`, `told` and
    `warned` count the sessions that met it, were reminded of it, and had a call held for it.
    `evidence` is the latest sessions' word on it, the newest first. `author` is the operator who
    last changed it.
    """

    id: str
    kind: Kind
    name: str
    status: Literal["firm", "weak", "doubted", "unconfirmed"]
    text: str
    literal: str
    proposed: str
    corrected: bool
    pinned: bool
    author: str
    cue: Trigger | None
    met: int
    told: int
    warned: int
    evidence: list[Sighting]


def views_of(book: Book) -> list[LessonView]:
    return list(map(view_of, ranked(book.values())))


def view_of(lesson: Lesson) -> LessonView:
    text, literal = wording.sentence(lesson), wording.literal(lesson)
    triggers = (lesson.trigger, *(sighting.trigger for sighting in reversed(lesson.support)))
    return LessonView(
        id=lesson.id,
        kind=lesson.subject.kind,
        name=lesson.subject.name,
        status=lesson.strength if text else "unconfirmed",
        text=text,
        literal=literal,
        proposed=wording.awaiting_confirmation(lesson),
        corrected=bool(lesson.text) and lesson.subject.kind != "added",
        pinned=lesson.pinned,
        author=lesson.author,
        cue=next(filter(None, triggers), None),
        met=lesson.met,
        told=lesson.told,
        warned=lesson.warned,
        evidence=list(reversed(lesson.sightings)),
    )
