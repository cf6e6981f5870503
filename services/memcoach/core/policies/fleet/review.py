"""The `fleet` policy's model review: one call, on a prompt that only grows between restarts.

    tools, system | instructions | task, bank at restart, steps, notes, steps, … | what to do now

Each bar is a cache breakpoint. All before the last is rebuilt byte for byte from stored state, so
the cache hits whichever worker takes the next review.
"""

from collections.abc import Sequence

from memcoach.core.chat import Block, Conversation, Purpose, Request
from memcoach.core.draft import Draft
from memcoach.core.policies.fleet.evidence import Sources
from memcoach.core.policies.fleet.tools import TOOLS, Toolbox
from memcoach.core.prompting import backlog, transcript
from memcoach.core.prompting.tools import specs
from memcoach.core.prompting.transcript import tag, wrap
from memcoach.core.state import Numbered, Turn, Window
from memcoach.wire.messages import Start
from memcoach.wire.text import one_line

COMPRESSION_TRIES = 2
_SAID_SHOWN = 4


def consult(
    draft: Draft, start: Start, steps: Sequence[Numbered], hints: Sequence[str], ending: bool
) -> Conversation:
    state, policy = draft.state, draft.policy
    first_new = state.seen + 1
    portions = backlog.portions(
        draft, steps, policy.window_chars, lambda step: len(transcript.steps([step]))
    )
    for portion in portions:
        last = portion is portions[-1]
        ask = "fleet_catch_up" if not last else "fleet_end" if ending else "fleet_review"
        news = transcript.steps(portion)
        window = _window(draft, steps, len(news))
        through = portion[-1].number if portion else state.answered
        shown = [step for step in steps if window.after < step.number <= through]
        toolbox = Toolbox(draft, start, Sources(start, shown), ask, first_new)

        reply = yield _request(draft, "review", start, window, shown, news, _now(draft, ask, hints))
        if not draft.charge(reply):
            return
        if not toolbox.run(reply.calls) and last:
            draft.degrade("model_invalid", "The model made no valid tool call.")
            return
        state.seen = through
        _append(window, Turn(through, toolbox.notes()), len(news))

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
    reply = yield _request(
        draft, "compress", start, window, (), "", _now(draft, "fleet_compress", ())
    )
    if draft.charge(reply):
        Toolbox(draft, start, Sources(start, ()), "fleet_compress", 0).run(reply.calls)
        state.window = None


def _window(draft: Draft, steps: Sequence[Numbered], incoming: int) -> Window:
    """The current window, or a new one from the bank if that is full or has lost its steps."""
    state = draft.state
    window = state.window
    kept_from = steps[0].number if steps else state.answered + 1
    if (
        window is None
        or window.chars + incoming > draft.policy.window_chars
        or kept_from > max(window.after, 0) + 1
    ):
        window = state.window = Window(transcript.bank(state.bank), state.seen)
    return window


def _append(window: Window, turn: Turn, chars: int) -> None:
    window.turns.append(turn)
    window.chars += chars + len(turn.notes)


def _request(
    draft: Draft,
    purpose: Purpose,
    start: Start,
    window: Window,
    shown: Sequence[Numbered],
    news: str,
    now: str,
) -> Request:
    history, after = [transcript.task(start), window.bank], window.after
    for turn in window.turns:
        read = transcript.steps(step for step in shown if after < step.number <= turn.through)
        history += [read, turn.notes]
        after = turn.through
    # No call follows a session's last, so writing its new steps to the cache would be a waste.
    final = draft.state.finished and shown[-1:] and shown[-1].number == draft.state.answered
    *earlier, latest = [text for text in (*history, "" if final else news) if text]
    setting = transcript.setting(start)
    blocks = (
        *([Block(setting, cache=True)] if setting else []),
        *map(Block, earlier),
        Block(latest, cache=True),
        *([Block(news)] if final and news else []),
        Block(now),
    )
    return Request(purpose, draft.policy.prompt("fleet"), blocks, specs(TOOLS))


def _now(draft: Draft, ask: str, hints: Sequence[str]) -> str:
    """All that changes from call to call, and so comes after the last breakpoint."""
    state, policy = draft.state, draft.policy
    said = (
        tag("said", one_line(item.text, 240), steps_ago=state.agent_steps - item.at, fate=item.fate)
        for item in state.past_reminders[-_SAID_SHOWN:]
    )
    cues = (tag("cue", one_line(cue.text, 120), id=cue.id, tool=cue.tool) for cue in state.cues)
    parts = (
        f"Triggered by: {', '.join(draft.record.triggers)}.",
        f"The bank uses {state.bank.size} of {policy.bank_chars} characters.",
        *said,
        *cues,
        *(tag("hint", hint) for hint in hints[-3:]),
        policy.prompt(ask),
    )
    return wrap("now", parts)
