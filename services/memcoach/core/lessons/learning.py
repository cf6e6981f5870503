"""The rules that learn lessons from a session's calls, and that notice when one is false."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from memcoach.core.calls.actions import Action, short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect
from memcoach.core.draft import Draft
from memcoach.core.lesson_book import Lesson, Seen, Sighting, Subject
from memcoach.core.lesson_memory import Failure, LessonMemory
from memcoach.core.lessons import demands, missing, substitutes, wording
from memcoach.core.quoting import is_ours

# One session can say only so much, so that it cannot flood a book.
MOST_SEEN = 16
_MOST_FAILURES, _MOST_WRITTEN = 3, 48
# After this many steps, a call that works is not taken for a failure's way out.
_NEAR = 6


def lesson_id(subject: Subject) -> str:
    return "l" + short_hash("\n".join(astuple(subject)))


def note(draft: Draft, id: str, subject: Subject, sighting: Sighting) -> bool:
    """Records the session's word on a lesson. False if it has said too much already."""
    memory = draft.state.lessons
    assert memory
    if id not in memory.seen and len(memory.seen) >= MOST_SEEN:
        return False
    counted = id in memory.seen and memory.seen[id].sighting.supports
    memory.seen[id] = edit = Seen(id, subject, sighting, counted)
    draft.record.lessons.append(edit)
    return True


class Learner:
    def __init__(self, draft: Draft, memory: LessonMemory) -> None:
        self._draft, self._memory, self._book = draft, memory, draft.book

    def read_step(self, number: int, made: Sequence[Attempt]) -> None:
        memory = self._memory
        memory.failures = [item for item in memory.failures if number - item.step <= _NEAR]
        for attempt in made:
            output = attempt.output or ""
            if wording.is_ours(output) or is_ours(output):
                continue
            if attempt.changed:
                self._note_change(number, attempt)
            if found := missing.met(attempt):
                self._meet(number, attempt, *found)
            elif attempt.error:
                self._remember(number, attempt)
            elif attempt.succeeded:
                self._note_ways_out(attempt.action)
                self._note_contradictions(number, attempt)
            if attempt.succeeded and attempt.action.effect is Effect.WRITE:
                # A command that works next may work because of this.
                memory.failures = [f for f in memory.failures if f.lesson or not f.invocation]

    def _meet(self, number: int, attempt: Attempt, subject: Subject, line: str) -> None:
        memory, id = self._memory, lesson_id(subject)
        own = memory.seen.get(id)
        if not own or own.sighting.outcome == "worked":
            sighting = Sighting(
                "met", number, line, trigger=missing.trigger(subject, attempt.action)
            )
            note(
                self._draft,
                id,
                subject,
                _as_own_work(sighting) if self._wrote(subject) else sighting,
            )
        self._remember(number, attempt, id, subject.name if subject.kind == "command" else "")

    def _remember(self, number: int, attempt: Attempt, lesson: str = "", program: str = "") -> None:
        action = attempt.action
        invocation = substitutes.invocation(action, program)
        if invocation or not (action.is_shell or lesson):
            words = substitutes.hashed_words(attempt.output or "") if invocation else ""
            arguments = {} if invocation else demands.forms(action)
            failure = Failure(
                number, action.tool, attempt.error, lesson, invocation, words, arguments
            )
            self._memory.failures = [*self._memory.failures, failure][-_MOST_FAILURES:]

    def _note_ways_out(self, action: Action) -> None:
        for failure in [item for item in self._memory.failures if item.tool == action.tool]:
            if not failure.invocation:
                if not demands.is_same_operation(failure, action):
                    continue
                for subject, instead, prompted in demands.found(failure, action):
                    sighting = Sighting("met", failure.step, failure.error, instead, prompted)
                    note(self._draft, lesson_id(subject), subject, sighting)
            elif not self._note_substitute(failure, action):
                continue
            self._memory.failures.remove(failure)

    def _note_substitute(self, failure: Failure, action: Action) -> bool:
        old, new = failure.invocation, substitutes.invocation(action)
        if not (old and new and (found := substitutes.substitute(old, new))):
            return False
        prompted = substitutes.may_be_prompted(found, failure)
        if own := self._memory.seen.get(failure.lesson):
            if own.sighting.outcome == "met" and not own.sighting.instead:
                sighting = replace(own.sighting, instead=found.worked, prompted=prompted)
                note(self._draft, own.id, own.subject, sighting)
        elif not failure.lesson and substitutes.is_about_usage(failure, found):
            subject = Subject("call", found.failed)
            trigger = substitutes.trigger(failure.tool, old, found)
            sighting = Sighting("met", failure.step, failure.error, found.worked, prompted, trigger)
            note(self._draft, lesson_id(subject), subject, sighting)
        return True

    def _note_contradictions(self, number: int, attempt: Attempt) -> None:
        for lesson in self._known():
            if not self._wrote(lesson.subject) and _is_contradicted(lesson, attempt):
                if not self._memory.set_up:
                    note(self._draft, lesson.id, lesson.subject, Sighting("worked", number))
                elif lesson.subject.kind in ("command", "module"):
                    self._note_installed(number, lesson)

    def _note_change(self, number: int, attempt: Attempt) -> None:
        memory, action = self._memory, attempt.action
        memory.set_up |= any(map(missing.sets_up, action.commands))
        if names := missing.names_written(action):
            memory.written = list(dict.fromkeys((*memory.written, *names)))[-_MOST_WRITTEN:]
            for own in list(memory.seen.values()):
                if self._wrote(own.subject) and not own.sighting.wrote:
                    note(self._draft, own.id, own.subject, _as_own_work(own.sighting))
        for lesson in self._known() if attempt.succeeded and action.commands else ():
            is_missing = lesson.subject.kind in ("command", "module")
            if is_missing and missing.is_installed(lesson.subject, action):
                memory.set_up = True
                self._note_installed(number, lesson)

    def _note_installed(self, number: int, lesson: Lesson) -> None:
        own = self._memory.seen.get(lesson.id)
        sighting = own.sighting if own else Sighting("met", number)
        if sighting.outcome == "met":
            note(self._draft, lesson.id, lesson.subject, replace(sighting, outcome="installed"))

    def _wrote(self, subject: Subject) -> bool:
        return missing.file_name(subject) in self._memory.written

    def _known(self) -> list[Lesson]:
        """The book's lessons and the session's own, but for those that it has shown false."""
        seen = self._memory.seen
        lessons = {id: Lesson(id, own.subject, (own.sighting,)) for id, own in seen.items()}
        return [
            lesson
            for id, lesson in (lessons | dict(self._book)).items()
            if id not in seen or seen[id].sighting.outcome != "worked"
        ]


def _as_own_work(sighting: Sighting) -> Sighting:
    """What the session writes belongs to its task, unless other tasks turn out to miss it too."""
    return replace(sighting, wrote=True, trigger=None)


def _is_contradicted(lesson: Lesson, attempt: Attempt) -> bool:
    subject, action = lesson.subject, attempt.action
    match subject.kind:
        case "command" | "module":
            return missing.is_used(lesson, action)
        case "call":
            return substitutes.is_run_as(subject.name, action)
        case "argument":
            return subject.tool == action.tool and demands.is_refused_form(subject, action.fields)
    return False
