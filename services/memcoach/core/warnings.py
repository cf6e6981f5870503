"""The warnings that `check` gave. A client reports only their ids, and the state has the rest."""

from collections.abc import Iterator, Sequence

from memcoach.core.calls import cues
from memcoach.core.calls.bans import matching
from memcoach.core.log import Warned
from memcoach.core.state import State
from memcoach.wire.messages import Evidence


def reported(state: State, shown: Sequence[str]) -> Iterator[Warned]:
    """Must be read before the ids are marked as shown, as that retires what they name."""
    after = max(state.answered, 0)
    program_is_missing = False
    # One sentence can hold several bans, and the agent is told of it once.
    quoted: set[tuple[Evidence, str]] = set()
    for item in dict.fromkeys(shown):
        name, _, call_id = item.partition(":")
        for cue in state.cues:
            if cue.id == name and call_id not in cue.held:
                program_is_missing |= bool(cue.program)
                yield Warned("cue", name, after, cue.text, cue.evidence)
        for ban in state.bans:
            if ban.id == name and call_id not in ban.held and (ban.said, call_id) not in quoted:
                quoted.add((ban.said, call_id))
                yield Warned("ban", name, after, matching.cited(ban), (ban.said,))
        if (failure := state.failures.get(item)) and cues.RETIRED + item not in shown:
            # The cue on a missing program, which comes just before, was shown in its place.
            if not program_is_missing:
                evidence = Evidence("tool", failure.step, failure.error)
                yield Warned("failure", item, after, cues.repeat_warning(failure), (evidence,))
            program_is_missing = False
