"""After a compaction the agent may have lost what the user said, so it gets those words again."""

from collections.abc import Iterator
from itertools import groupby

from memcoach.core.calls.actions import short_hash
from memcoach.core.policies.rules import user_words
from memcoach.core.policies.rules.requirements import Firmness, firmness
from memcoach.core.rule_memory import Compaction, RuleMemory
from memcoach.core.state import State
from memcoach.wire.messages import Evidence, Start

# This reminder may run longer than others.
RESTATEMENT_CHARS = 2_000
# Some hosts trim at every step. They get a restatement, and a review, once in this many steps.
PAUSE = 12
# Hosts keep the instructions through a compaction as a rule, so those get only a little room.
_INSTRUCTIONS_CHARS = 500
HEADING = (
    "The context was compacted. Here is what you were told, oldest first."
    " Where two disagree, the later one holds."
)


def note_instructed(memory: RuleMemory, start: Start, found: list[Evidence]) -> None:
    """A host may keep the instructions and lose the task, or the other way round."""
    task, instructions = (" ".join(text.split()) for text in (start.task, start.instructions))
    quotes = (item.quote for item in found)
    memory.instructed += [short_hash(q) for q in quotes if q in instructions and q not in task]


def restate(state: State, compaction: Compaction, room: int) -> tuple[str, list[Evidence]]:
    """The text and its evidence. There is no evidence if nothing is worth saying."""
    lost = lost_words(state, compaction, room - len(HEADING))
    if len(lost) == 1 and not lost[0].entry and user_words.is_plain_request(lost[0].quote):
        lost = []
    return "\n".join([HEADING, *lines(lost)]), lost


def lines(lost: list[Evidence]) -> Iterator[str]:
    for (step, is_note), items in groupby(lost, lambda item: (item.step, bool(item.entry))):
        when = f"Step {step}" if step else "At the start"
        if is_note:
            yield f"- {when}, in the coach's words: {' '.join(i.quote for i in items)}"
        else:
            yield f"- {when}: " + " ".join(f'"{item.quote}"' for item in items)


def lost_words(
    state: State, compaction: Compaction, room: int, *, with_operators: bool = True
) -> list[Evidence]:
    """What to give back, in the order said. Words in view come only if they bear on lost ones."""
    memory = state.rule_memory
    saved = [entry for entry in state.bank.entries if entry.requirement]
    by_operator = {entry.id for entry in saved if entry.author}
    noted = [
        Evidence(entry.source, entry.step, entry.content, entry.id)
        for entry in saved
        if entry.quote and not _is_among(entry.quote, [*memory.words, *memory.requirements])
        if with_operators or not entry.author
    ]
    rules = [item for item in memory.requirements if not _is_among(item.quote, memory.words)]
    if any(item.step == 0 for item in memory.words):
        firm = [item for item in rules if firmness(item.quote) < Firmness.PREFERS]
        marked = [item for item in rules if any(e.quote and e.quote in item.quote for e in saved)]
        inherited = [item for item in rules if short_hash(item.quote) in memory.inherited]
        kept = {*marked, *inherited, *user_words.choose(firm, _INSTRUCTIONS_CHARS)}
        rules = [item for item in rules if item in kept]

    def adjust(item: Evidence, worth: int) -> int:
        # An operator's words were never in the context, whatever the host kept of it.
        if item.entry not in by_operator and _is_in_view(item, compaction, memory):
            return 0
        if item.entry or any(entry.quote and entry.quote in item.quote for entry in saved):
            return max(worth, 5)
        return min(worth, 2) if item in rules else worth

    passages = sorted([*noted, *rules, *memory.words], key=lambda item: item.step)
    return user_words.choose(passages, room - 30 * bool(noted), adjust)


def _is_in_view(item: Evidence, compaction: Compaction, memory: RuleMemory) -> bool:
    kept = compaction.kept
    if item.step:
        return item.step > compaction.step - max(kept.steps, 1)
    if item.entry:
        # The coach's own wording does not show which of the two it is from.
        return kept.task and (kept.instructions or not memory.instructed)
    if (key := short_hash(item.quote)) in memory.instructed:
        return kept.instructions
    return kept.task and key not in memory.inherited


def _is_among(quote: str, passages: list[Evidence]) -> bool:
    return any(quote in item.quote for item in passages)
