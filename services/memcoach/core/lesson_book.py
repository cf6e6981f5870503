"""The lessons that a scope or a family shares, and the edits that are the only way to change them.

Invariants:
- A lesson's id is a hash of what it is about, so sessions that race make one lesson.
- All that a session contributed is in its one sighting, so erasing that erases its words.
- A book is never changed in place. The time, in seconds since 1970, is given by the caller.

All of it is stored, so a field can only be added.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

# A missing command or module; a way to run a program that failed; what a tool demands of an
# argument; a sentence of the model's; a sentence of an operator's.
Kind = Literal["command", "module", "call", "argument", "stated", "added"]

MOST_LESSONS = 64
MOST_KEPT = 32
TEXT_CHARS = 240
# The newest lessons are spared in a full book, or none could ever gain its second session.
_SPARED = 8
_MOST_FOR, _MOST_AGAINST = 4, 2
_ID = re.compile(r"l[0-9a-f]{12}")


class Trigger(Struct, frozen=True, omit_defaults=True):
    """The calls that a lesson concerns, as a cue matches them."""

    tool: str
    program: str | None = None
    contains: tuple[str, ...] = ()


class Sighting(Struct, frozen=True, omit_defaults=True):
    """One session's word on a lesson.

    The session `met` the failure, or `installed` what was missing, or found that it `worked`.
    `quote` is from the tool's result at `step`. `instead` is what worked in the failure's place,
    and `prompted` says that a tool's result may have suggested it. `wrote` says that the session
    itself wrote a file of the missing name. `wording` is the model's, and `agrees` the hash of
    another session's wording that the model confirmed.
    """

    outcome: Literal["met", "installed", "worked"]
    step: int
    quote: str = ""
    instead: str = ""
    prompted: bool = False
    trigger: Trigger | None = None
    wrote: bool = False
    wording: str = ""
    agrees: str = ""
    session: str = ""
    # The id of the session at the top of its family, which may be its own.
    family: str = ""
    time: float = 0.0

    @property
    def supports(self) -> bool:
        return self.outcome != "worked" and bool(self.quote)


class Subject(Struct, frozen=True, omit_defaults=True):
    """What a lesson is about. `name` is the command, the module, the call or the argument."""

    kind: Kind
    name: str = ""
    # For an argument: its tool, and the form that the tool refused.
    tool: str = ""
    form: str = ""


class Lesson(Struct, frozen=True, omit_defaults=True):
    id: str
    subject: Subject
    # The oldest first.
    sightings: tuple[Sighting, ...] = ()
    # How many sessions met it, were reminded of it, and had a call held for it.
    met: int = 0
    told: int = 0
    warned: int = 0
    # What an operator gave it.
    text: str = ""
    trigger: Trigger | None = None
    author: str = ""
    pinned: bool = False

    @property
    def kept(self) -> bool:
        """Whether only an operator or an erasure can end it."""
        return self.pinned or self.subject.kind == "added"

    @property
    def support(self) -> list[Sighting]:
        return [sighting for sighting in self.sightings if sighting.supports]

    @property
    def strength(self) -> Literal["firm", "weak", "doubted"]:
        """By the latest sighting. What one session installed may be missing for the next."""
        latest = self.sightings[-1].outcome if self.sightings and not self.kept else "met"
        return "firm" if latest == "met" else "weak" if latest == "installed" else "doubted"

    @property
    def last_met(self) -> float:
        return max((sighting.time for sighting in self.support), default=0.0)


Book = Mapping[str, Lesson]


class Seen(Struct, frozen=True, omit_defaults=True, tag="seen"):
    """Takes the place of the session's earlier sighting, which `counted` as having met it."""

    id: str
    subject: Subject
    sighting: Sighting
    counted: bool = False


class Used(Struct, frozen=True, tag="used"):
    id: str
    how: Literal["told", "warned"]


LessonEdit = Seen | Used


def is_lesson_id(id: str | None) -> bool:
    return bool(id and _ID.fullmatch(id))


def ranked(lessons: Iterable[Lesson]) -> list[Lesson]:
    """The most worth telling first."""
    return sorted(lessons, key=_worth, reverse=True)


def apply(book: Book, edits: Iterable[LessonEdit], session: str, family: str, now: float) -> Book:
    """The book after one session's edits."""
    lessons = dict(book)
    for edit in edits:
        lesson = lessons.get(edit.id)
        if isinstance(edit, Seen):
            sighting = replace(edit.sighting, session=session, family=family, time=now)
            lesson = lesson or _twin(lessons, edit) or Lesson(edit.id, edit.subject)
            lesson = _with(lesson, sighting, counted=edit.counted)
        elif lesson is None:
            continue
        else:
            lesson = replace(lesson, **{edit.how: getattr(lesson, edit.how) + 1})
        lessons[lesson.id] = lesson
    return bounded([lesson for lesson in lessons.values() if _stands(lesson)])


def erase(book: Book, session: str) -> Book:
    """Without the session and its subagents. What rests on them alone goes, even if pinned."""
    lessons = (
        _without(lesson, [s for s in lesson.sightings if session in (s.session, s.family)])
        for lesson in book.values()
    )
    return {lesson.id: lesson for lesson in lessons if _stands(lesson)}


def expire(book: Book, before: float) -> Book:
    """Without the sightings made before that time. A kept lesson keeps its own."""
    lessons = (
        replace(lesson, sightings=tuple(s for s in lesson.sightings if s.time >= before))
        if not lesson.kept and lesson.sightings and lesson.sightings[0].time < before
        else lesson
        for lesson in book.values()
    )
    return {lesson.id: lesson for lesson in lessons if _stands(lesson)}


def _with(lesson: Lesson, new: Sighting, *, counted: bool) -> Lesson:
    sightings = [*(s for s in lesson.sightings if s.session != new.session), new]
    counted |= any(s.session == new.session for s in lesson.support)
    support = [s for s in sightings if s.supports]
    others = [s for s in sightings if not s.supports]
    # Many sessions only meet a failure. They must not push out the few that say more.
    spare = sorted(support[:-1], key=lambda s: (bool(s.wording or s.agrees), bool(s.instead)))
    dropped = spare[: 1 - _MOST_FOR] + others[:-_MOST_AGAINST]
    left = tuple(s for s in sightings if s not in dropped)
    return replace(
        lesson, sightings=left, met=max(lesson.met + new.supports - counted, len(support))
    )


def _without(lesson: Lesson, gone: list[Sighting]) -> Lesson:
    if not gone:
        return lesson
    left = tuple(s for s in lesson.sightings if s not in gone)
    return replace(lesson, sightings=left, met=lesson.met - sum(s.supports for s in gone))


def _stands(lesson: Lesson) -> bool:
    """One session that shows a lesson false ends it, or two if more than one had met it."""
    if lesson.subject.kind == "added":
        return True
    support = lesson.support
    latest = lesson.sightings[-min(len(support), _MOST_AGAINST) :]
    return bool(support) and (lesson.pinned or any(s.outcome != "worked" for s in latest))


def _twin(lessons: Book, edit: Seen) -> Lesson | None:
    """Models that race give one fact different topics, but much the same quote or sentence."""
    if edit.subject.kind != "stated":
        return None
    new = edit.sighting
    for lesson in lessons.values():
        if lesson.subject.kind == "stated" and any(
            _alike(old.quote, new.quote) or _alike(old.wording, new.wording)
            for old in lesson.support
        ):
            return lesson
    return None


def _alike(one: str, other: str) -> bool:
    first, second = (set(re.findall(r"[^\W\d]+", text.casefold())) for text in (one, other))
    return 4 * len(first & second) > 3 * len(first | second)


def _worth(lesson: Lesson) -> tuple[bool, bool, bool, int, float]:
    # A lesson that works is met no more, so the calls that it held count as well.
    uses = lesson.met + lesson.warned
    return lesson.pinned, lesson.kept, lesson.strength == "firm", uses, lesson.last_met


def bounded(lessons: list[Lesson]) -> Book:
    if len(lessons) > MOST_LESSONS:
        by_age = sorted(lessons, key=lambda lesson: lesson.last_met)
        lessons = ranked(by_age[:-_SPARED])[: MOST_LESSONS - _SPARED] + by_age[-_SPARED:]
    return {lesson.id: lesson for lesson in lessons}
