"""Which lessons a session hears, and when: a reminder as it opens, and a cue before the call."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcoach.core.draft import MOST_CUES, Draft
from memcoach.core.lesson_book import Book, Lesson, Trigger, Used, is_lesson_id, ranked
from memcoach.core.lesson_memory import LessonMemory
from memcoach.core.lessons import wording
from memcoach.core.state import State
from memcoach.wire.messages import Cue, Evidence

REMINDER_CHARS = 500
MOST_LESSON_CUES = 6
# The opening one, and then news from the session's own family.
_MOST_REMINDERS = 4
_MOST_CUED, _MOST_TRIGGERS = 64, 2


class Shared(NamedTuple):
    """The lessons of a session's scope or family. `family` is the id of its family's root."""

    book: Book
    family: str


def count_uses(draft: Draft, memory: LessonMemory) -> None:
    """Counts what the batch reports as shown. A lesson holds one call at most."""
    record = draft.record
    for id, reminder in memory.offered.items():
        if reminder in record.shown:
            memory.offered[id] = ""
            record.lessons.append(Used(id, "told"))
    for id in dict.fromkeys(filter(None, (_lesson_of(item.evidence) for item in record.warnings))):
        record.lessons.append(Used(id, "warned"))
        memory.cued += [] if id in memory.cued else [id]
        _withdraw(draft, id)


def drop_outdated(draft: Draft, shared: Shared) -> None:
    """Withdraws what waits to be said of a lesson that has since changed or gone."""
    state, general = draft.state, draft.policy.lessons == "general"

    def is_outdated(cited: Evidence) -> bool:
        lesson = shared.book.get(cited.entry or "")
        return not lesson or _sentence(state, lesson, shared, general) != cited.quote

    for cue in [cue for cue in state.cues if not cue.pinned]:
        if (id := _lesson_of(cue.evidence)) and (
            is_outdated(cue.evidence[0]) or shared.book[id].strength != "firm"
        ):
            draft.disarm(cue)
            if state.lessons and id in state.lessons.cued:
                state.lessons.cued.remove(id)
    if (waiting := state.waiting) and any(
        is_lesson_id(cited.entry) and is_outdated(cited) for cited in waiting.evidence
    ):
        state.waiting = None
        state.past_reminders = [past for past in state.past_reminders if past.id != waiting.id]
        if memory := state.lessons:
            memory.offered = {id: by for id, by in memory.offered.items() if by != waiting.id}
            memory.opened = memory.reminders > 1


def tell(draft: Draft, shared: Shared) -> None:
    state, memory, general = draft.state, draft.state.lessons, draft.policy.lessons == "general"
    if not memory or state.finished or (state.enrolment and state.enrolment.control):
        return
    lessons = ranked(shared.book.values())
    room = MOST_LESSON_CUES - sum(1 for cue in state.cues if _lesson_of(cue.evidence))
    for lesson in lessons:
        if room <= 0 or len(memory.cued) >= _MOST_CUED:
            break
        if lesson.strength == "firm" and lesson.id not in memory.cued and _triggers(lesson):
            room -= _arm(draft, memory, lesson, _sentence(state, lesson, shared, general), room)

    # A reminder that waits is the coach's word on this very session, and must not be replaced.
    has_spoken = state.waiting or state.reminded_at_last_step
    if (has_spoken and not draft.record.reminder) or memory.reminders >= _MOST_REMINDERS:
        return
    due = (
        lesson
        for lesson in lessons
        if lesson.id not in memory.offered
        and (not memory.opened or any(s.family == shared.family for s in lesson.support))
    )
    said = [(lesson, _sentence(state, lesson, shared, general)) for lesson in due]
    memory.opened = True
    _remind(draft, memory, [(lesson, text) for lesson, text in said if text])


def _sentence(state: State, lesson: Lesson, shared: Shared, general: bool) -> str:
    """What this session may be told, which is nothing of what it or its family knows better."""
    if lesson.strength == "doubted" or (state.lessons and lesson.id in state.lessons.seen):
        return ""
    if any(s.family == shared.family and s.outcome != "met" for s in lesson.sightings):
        return ""
    return wording.sentence(lesson, general=general, family=shared.family)


def _triggers(lesson: Lesson) -> list[Trigger]:
    given = (lesson.trigger, *(sighting.trigger for sighting in reversed(lesson.support)))
    return list(dict.fromkeys(filter(None, given)))[:_MOST_TRIGGERS]


def _arm(draft: Draft, memory: LessonMemory, lesson: Lesson, said: str, room: int) -> int:
    """Returns how many cues it armed. It never displaces one of the session's own."""
    armed = {Trigger(cue.tool, cue.program, cue.contains) for cue in draft.state.cues}
    room = min(room, MOST_CUES - len(draft.state.cues)) if said else 0
    new = [trigger for trigger in _triggers(lesson) if trigger not in armed][: max(room, 0)]
    for trigger in new:
        text, cited = wording.cue_text(said), (_cited(lesson, said),)
        draft.arm(Cue("", trigger.tool, text, trigger.contains, trigger.program, cited))
    memory.cued += [lesson.id] if new else []
    return len(new)


def _remind(draft: Draft, memory: LessonMemory, said: Sequence[tuple[Lesson, str]]) -> None:
    """Adds the best that fit to whatever else this review says."""
    made = draft.record.reminder
    text = f"{made.text}\n{wording.HEADING}" if made else wording.HEADING
    fitting = list(_fitting(said, min(REMINDER_CHARS, draft.policy.reminder_chars)))
    if not fitting:
        return
    cited = (*(made.evidence if made else ()), *(_cited(*pair) for pair in fitting))
    keys = draft.state.past_reminders[-1].keys if made else ()
    draft.remind("\n- ".join([text, *(sentence for _, sentence in fitting)]), cited, keys)
    if reminder := draft.record.reminder:
        memory.reminders += 1
        memory.offered |= {lesson.id: reminder.id for lesson, _ in fitting}


def _fitting(said: Sequence[tuple[Lesson, str]], limit: int) -> Iterator[tuple[Lesson, str]]:
    room = limit - len(wording.HEADING)
    for lesson, sentence in said:
        if (size := len(f"\n- {sentence}")) <= room:
            room -= size
            yield lesson, sentence


def _cited(lesson: Lesson, said: str) -> Evidence:
    """The sightings name other sessions, so an agent gets only what it was told."""
    return Evidence("tool", 0, said, lesson.id)


def _lesson_of(evidence: Sequence[Evidence]) -> str:
    return next((item.entry or "" for item in evidence[:1] if is_lesson_id(item.entry)), "")


def _withdraw(draft: Draft, lesson: str) -> None:
    for cue in list(draft.state.cues):
        if _lesson_of(cue.evidence) == lesson and not cue.pinned:
            draft.withdraw(cue.id)
