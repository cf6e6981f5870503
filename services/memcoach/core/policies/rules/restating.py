"""After a compaction the agent may have lost what the user said, so it gets those words again."""

from itertools import groupby

from memcoach.core.policies.rules import user_words
from memcoach.core.policies.rules.requirements import Firmness, firmness
from memcoach.core.state import State
from memcoach.wire.messages import Evidence

# This reminder may run longer than others.
RESTATEMENT_CHARS = 2_000
# Hosts keep the instructions through a compaction as a rule, so those get only a little room.
_INSTRUCTIONS_CHARS = 500
_HEADING = (
    "The context was compacted. Here is what you were told, oldest first."
    " Where two disagree, the later one holds."
)


def restate(state: State, compacted_at: int, room: int) -> tuple[str, list[Evidence]]:
    """The text and its evidence. There is no evidence if nothing is worth saying."""
    lost = lost_words(state, compacted_at, room - len(_HEADING))
    lines = [_HEADING]
    for (step, is_note), items in groupby(lost, lambda item: (item.step, bool(item.entry))):
        when = f"Step {step}" if step else "At the start"
        if is_note:
            lines.append(f"- {when}, in the coach's words: {' '.join(i.quote for i in items)}")
        else:
            lines.append(f"- {when}: " + " ".join(f'"{item.quote}"' for item in items))
    return "\n".join(lines), lost


def lost_words(state: State, compacted_at: int, room: int) -> list[Evidence]:
    """What to give back, in the order said. The agent still sees what came since the compaction."""
    memory = state.rule_memory
    saved = [entry for entry in state.bank.entries if entry.requirement]
    noted = [
        Evidence(entry.source, entry.step, entry.content, entry.id)
        for entry in saved
        if entry.quote and not _is_among(entry.quote, [*memory.words, *memory.requirements])
    ]
    rules = [item for item in memory.requirements if not _is_among(item.quote, memory.words)]
    if any(item.step == 0 for item in memory.words):
        firm = [item for item in rules if firmness(item.quote) < Firmness.PREFERS]
        marked = [item for item in rules if any(e.quote and e.quote in item.quote for e in saved)]
        kept = {*marked, *user_words.choose(firm, _INSTRUCTIONS_CHARS)}
        rules = [item for item in rules if item in kept]

    def adjust(item: Evidence, worth: int) -> int:
        if item.step >= compacted_at:
            return 0
        if item.entry or any(entry.quote and entry.quote in item.quote for entry in saved):
            return max(worth, 5)
        return min(worth, 2) if item in rules else worth

    passages = sorted([*noted, *rules, *memory.words], key=lambda item: item.step)
    lost = user_words.choose(passages, room - 30 * bool(noted), adjust)
    is_idle = len(lost) == 1 and not noted and user_words.is_plain_request(lost[0].quote)
    return [] if is_idle else lost


def _is_among(quote: str, passages: list[Evidence]) -> bool:
    return any(quote in item.quote for item in passages)
