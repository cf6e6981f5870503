"""Picks the turns where the decision matters, in pairs: one to speak, and one to keep quiet."""

from collections.abc import Iterator

from memcoach.research.training.episodes import Episode, Turn
from memcoach.research.training.rows import Choice
from memcoach.research.training.situation import Situation
from memcoach.wire.messages import Step

# Silence counts as right only if no mistake is this near, before or after.
_CLEAR_STEPS = 3


def pivots(episode: Episode) -> Iterator[tuple[Turn, Situation, Choice]]:
    """Pairs each turn just before a mistake with the most similar quiet turn, while any is left."""
    usable = [(turn, found) for turn in episode.turns if (found := _situation(turn))]
    quiet = [
        (turn, situation)
        for turn, situation in usable
        if (turn.decision == "silent" or turn.mark == "wrong")
        and all(abs(step - turn.record.through) > _CLEAR_STEPS for step in episode.mistakes)
    ]
    for turn, situation in usable:
        if quiet and turn.next_step in episode.mistakes:
            gaps = [_distance(turn, other) for other, _ in quiet]
            yield turn, situation, "remind"
            yield *quiet.pop(gaps.index(min(gaps))), "silent"


def _situation(turn: Turn) -> Situation | None:
    review_input, index = turn.review_input, turn.deciding_index
    if review_input is None or index is None or not turn.passed_checks:
        return None
    steps = (arrival.message for arrival in review_input.batch if isinstance(arrival.message, Step))
    # After a compaction the rules speak, whatever the model decides.
    if any(step.compacted for step in steps):
        return None
    return Situation(review_input, [exchange.reply for exchange in turn.exchanges[:index]])


def _distance(one: Turn, other: Turn) -> tuple[int, int]:
    """How much two turns differ. Triggers count first: the prompt names them, so a model could tell
    a pair apart by its triggers alone."""
    triggers = set(one.record.triggers) ^ set(other.record.triggers)
    return len(triggers), abs(one.record.through - other.record.through)
