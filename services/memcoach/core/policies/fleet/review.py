"""A `fleet` review: one call for the new steps, and more only to search, catch up or compress."""

from collections.abc import Sequence

from memcoach.core.chat import Conversation
from memcoach.core.draft import Draft
from memcoach.core.policies.fleet import prompt, search
from memcoach.core.policies.fleet.evidence import Sources
from memcoach.core.policies.fleet.notes import Marks, notes
from memcoach.core.policies.fleet.tools import Toolbox
from memcoach.core.prompting import backlog, transcript
from memcoach.core.state import Numbered, Turn, Window
from memcoach.wire.messages import Start

COMPRESSION_TRIES = 2


def consult(
    draft: Draft, start: Start, steps: Sequence[Numbered], hints: Sequence[str], ending: bool
) -> Conversation:
    state, policy = draft.state, draft.policy
    first_new = state.seen + 1
    portions = backlog.portions(draft, steps, policy.window_chars, prompt.size)
    for portion in portions:
        last = portion is portions[-1]
        ask = "fleet_catch_up" if not last else "fleet_end" if ending else "fleet_review"
        news = transcript.steps(portion)
        window = prompt.window_for(draft, len(news), prompt.first_kept(state, steps))
        through = portion[-1].number if portion else state.answered
        shown = [step for step in steps if window.after < step.number <= through]
        marks = Marks.of(draft.record)

        now = prompt.now(draft, ask, hints)
        request = prompt.request(draft, "review", start, window, shown, news, now)
        reply, found = yield from search.ask(draft, request, shown, through)
        toolbox = Toolbox(draft, start, Sources(start, [*shown, *found]), ask, first_new)
        if not draft.charge(reply):
            return
        if not toolbox.run(reply.calls) and last:
            draft.degrade("model_invalid", "The model made no valid tool call.")
            return
        state.seen = through
        prompt.extend(window, Turn(through, notes(draft.record, marks)), len(news))

    for _ in range(0 if ending else COMPRESSION_TRIES):
        if state.bank.size <= policy.bank_chars:
            break
        yield from _compress(draft, start)
        if draft.record.degraded:
            # A failed compression does not undo the review. Eviction below shrinks the bank.
            draft.record.degraded = None
            break
    if state.bank.size > policy.bank_chars:
        draft.evict()
        state.window = None


def _compress(draft: Draft, start: Start) -> Conversation:
    state = draft.state
    window = Window(transcript.bank(state.bank), state.seen)
    now = prompt.now(draft, "fleet_compress", ())
    reply = yield prompt.request(draft, "compress", start, window, (), "", now)
    if draft.charge(reply):
        Toolbox(draft, start, Sources(start, ()), "fleet_compress", 0).run(reply.calls)
        state.window = None
