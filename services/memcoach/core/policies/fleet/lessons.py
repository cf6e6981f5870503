"""The `fleet` coach's part in lessons: it words, confirms and forgets them as a session ends."""

from msgspec import Struct
from msgspec.structs import replace

from memcoach.core.calls.actions import short_hash
from memcoach.core.draft import Draft, Refusal
from memcoach.core.lesson_book import TEXT_CHARS, Lesson, Sighting, Subject, ranked
from memcoach.core.lessons import learning, wording
from memcoach.core.policies.fleet.evidence import Sources, topic_of
from memcoach.core.prompting.transcript import tag

_MOST_SHOWN = 20


class SaveLesson(Struct, tag="save_lesson"):
    """Keeps a fact about the surroundings for other sessions. Only for the last review. A new one
    takes a `topic`. With `lesson_id` it rewords that lesson, or with no `text` confirms it.
    `quote` is from a tool's result at `step`."""

    step: int
    quote: str
    text: str = ""
    topic: str = ""
    lesson_id: str = ""


class ForgetLesson(Struct, tag="forget_lesson"):
    """Reports a lesson as false, by a `quote` from a tool's result. Only for the last review."""

    lesson_id: str
    step: int
    quote: str


TOOLS: tuple[type[Struct], ...] = (SaveLesson, ForgetLesson)


def are_shared(draft: Draft) -> bool:
    return bool(draft.state.lessons) and draft.policy.shares_lessons


def listed(draft: Draft) -> list[str]:
    """The lessons that the model may work on, and what it is asked to do with them."""
    tags = [
        tag("lesson", text, id=lesson.id)
        for lesson in list(_known(draft).values())[:_MOST_SHOWN]
        if (text := lesson.text or wording.proposed_wording(lesson) or wording.literal(lesson))
    ]
    return [*tags, draft.policy.prompt("fleet_lessons")]


def run(draft: Draft, sources: Sources, call: SaveLesson | ForgetLesson) -> None:
    memory = draft.state.lessons
    assert memory
    quote = _verified(draft, sources, call.step, call.quote)
    if call.lesson_id:
        lesson = _known(draft).get(call.lesson_id.strip())
    else:
        lesson = _new(draft, call) if isinstance(call, SaveLesson) else None
    if lesson is None:
        raise Refusal("no lesson has this id")
    if lesson.kept or lesson.text:
        raise Refusal("an operator has settled this lesson")
    if isinstance(call, ForgetLesson):
        sighting = Sighting("worked", call.step, quote)
    else:
        own = memory.seen.get(lesson.id)
        sighting = (
            own.sighting if own and own.sighting.supports else Sighting("met", call.step, quote)
        )
        sighting = _worded(sighting, " ".join(call.text.split()), lesson)
    if not learning.note(draft, lesson.id, lesson.subject, sighting):
        raise Refusal(f"a session has a say in {learning.MOST_SEEN} lessons at most")


def _known(draft: Draft) -> dict[str, Lesson]:
    """The session's own come first."""
    seen = draft.state.lessons.seen if draft.state.lessons else {}
    own = {id: Lesson(id, edit.subject, (edit.sighting,)) for id, edit in seen.items()}
    return own | {lesson.id: lesson for lesson in ranked(draft.book.values())}


def _new(draft: Draft, call: SaveLesson) -> Lesson:
    # Only a hash of the topic is kept, as a lesson may outlive the session that named it.
    id = learning.lesson_id(Subject("stated", topic_of(call.topic or call.text)))
    return draft.book.get(id) or Lesson(id, Subject("stated"))


def _worded(sighting: Sighting, text: str, lesson: Lesson) -> Sighting:
    if len(text) > TEXT_CHARS:
        raise Refusal(f"the text is over {TEXT_CHARS} characters")
    if text:
        return replace(sighting, wording=text, agrees="")
    if proposed := wording.proposed_wording(lesson):
        return replace(sighting, agrees=short_hash(proposed))
    if lesson.subject.kind == "stated":
        raise Refusal("the text is empty")
    return sighting


def _verified(draft: Draft, sources: Sources, step: int, quote: str) -> str:
    """The bank's quotes were checked while their steps were still in view."""
    saved = (e for e in draft.state.bank.entries if (e.source, e.step) == ("tool", step))
    if quote and any(entry.quote == quote for entry in saved):
        return quote
    if found := sources.verify("tool", step, quote):
        return found.quote
    raise Refusal("the quote is not in a tool's result at that step")
