"""The rules that learn lessons from a session's calls, and that notice when one is false."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from memcoach.core.calls.actions import Action, short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.commands import Command
from memcoach.core.calls.effects import Effect
from memcoach.core.draft import Draft
from memcoach.core.lesson_book import Lesson, Seen, Sighting, Subject, TakenBack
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
    memory.seen[id] = edit = Seen(id, subject, sighting)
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
            if attempt.changed and attempt.action.effect is Effect.WRITE:
                # Whatever works next may work because of this.
                memory.failures = [
                    f for f in memory.failures if f.step == number or f.lesson or not f.invocation
                ]

    def _meet(self, number: int, attempt: Attempt, subject: Subject, line: str) -> None:
        memory, id = self._memory, lesson_id(subject)
        if _own_name(subject) in memory.written:
            return
        own = memory.seen.get(id)
        if not own or own.sighting.outcome == "worked":
            trigger = missing.trigger(subject, attempt.action)
            note(self._draft, id, subject, Sighting("met", number, line, trigger=trigger))
        self._remember(number, attempt, id, subject.name if subject.kind == "command" else "")

    def _remember(self, number: int, attempt: Attempt, lesson: str = "", program: str = "") -> None:
        action = attempt.action
        invocation = substitutes.invocation(action, program) if action.is_shell else None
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
        prompted = substitutes.any_among(found.added, failure.words)
        if own := self._memory.seen.get(failure.lesson):
            if own.sighting.outcome == "met" and not own.sighting.instead:
                sighting = replace(own.sighting, instead=found.worked, prompted=prompted)
                note(self._draft, own.id, own.subject, sighting)
        elif not failure.lesson and substitutes.is_about_usage(failure.error, found, prompted):
            subject, trigger = (
                Subject("call", found.failed),
                substitutes.trigger(failure.tool, old, found),
            )
            sighting = Sighting("met", failure.step, failure.error, found.worked, prompted, trigger)
            note(self._draft, lesson_id(subject), subject, sighting)
        return True

    def _note_contradictions(self, number: int, attempt: Attempt) -> None:
        for lesson in self._known():
            if _is_contradicted(lesson, attempt):
                if not self._memory.set_up:
                    note(self._draft, lesson.id, lesson.subject, Sighting("worked", number))
                elif lesson.subject.kind in ("command", "module"):
                    self._note_installed(number, lesson)

    def _note_change(self, number: int, attempt: Attempt) -> None:
        memory, action = self._memory, attempt.action
        memory.set_up |= any(map(_sets_up, action.commands))
        if names := _names_written(action):
            memory.written = list(dict.fromkeys((*memory.written, *names)))[-_MOST_WRITTEN:]
            # What the session goes on to write is the task's work, and not the surroundings.
            for own in [own for own in memory.seen.values() if _own_name(own.subject) in names]:
                del memory.seen[own.id]
                self._draft.record.lessons.append(TakenBack(own.id))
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

    def _known(self) -> list[Lesson]:
        """The book's lessons and the session's own, but for those that it has shown false."""
        seen = self._memory.seen
        lessons = {id: Lesson(id, own.subject, (own.sighting,)) for id, own in seen.items()}
        return [
            lesson
            for id, lesson in (lessons | dict(self._book)).items()
            if id not in seen or seen[id].sighting.outcome != "worked"
        ]


def _is_contradicted(lesson: Lesson, attempt: Attempt) -> bool:
    subject, action = lesson.subject, attempt.action
    match subject.kind:
        case "command" | "module":
            programs = {s.trigger.program or "" for s in lesson.sightings if s.trigger}
            return missing.is_used(subject, attempt, programs)
        case "call":
            invocation = (
                substitutes.invocation(action) if subject.name.split()[0] in action.body else None
            )
            return bool(invocation and substitutes.is_run_as(subject.name, invocation))
        case "argument":
            return subject.tool == action.tool and demands.is_refused_form(subject, action.fields)
    return False


def _sets_up(command: Command) -> bool:
    words = (*command.lead, *command.arguments)
    sets_path = command.program in ("", "export") and any("PATH=" in word for word in words)
    return (
        sets_path
        or command.program in (".", "source")
        or not {"activate", "install"}.isdisjoint(command.arguments)
    )


def _own_name(subject: Subject) -> str:
    """The name that a file or a folder would have if it were what is missing."""
    if subject.kind == "module":
        return subject.name.replace("/", ".").rpartition(".")[2]
    return subject.name if subject.kind == "command" else ""


def _names_written(action: Action) -> list[str]:
    folders = (path for c in action.commands if c.program == "mkdir" for path in c.operands)
    files = (file for file in action.files if file not in action.removed)
    paths = (path.replace("\\", "/") for path in (*folders, *files))
    parts = (part.partition(".")[0][:40] for path in paths for part in path.split("/")[-2:])
    return list(filter(None, parts))
