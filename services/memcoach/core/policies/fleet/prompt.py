"""The `fleet` prompt, which only grows between restarts. Reviews and vets share it.

    tools, system | instructions | task, bank at restart, steps, notes, steps, … | what to do now

Each bar is a cache breakpoint. All before the last is rebuilt byte for byte from stored state, so
the cache hits whichever worker takes the next review.
"""

from collections.abc import Iterable, Sequence

from memcoach.core.chat import Block, Purpose, Request
from memcoach.core.draft import Draft
from memcoach.core.policies.fleet import lessons
from memcoach.core.policies.fleet.tools import tools_of
from memcoach.core.prompting import transcript
from memcoach.core.prompting.tools import specs
from memcoach.core.prompting.transcript import tag, wrap
from memcoach.core.state import Numbered, State, Turn, Window
from memcoach.wire.messages import Start

_PAST_REMINDERS_SHOWN, _HINTS_SHOWN = 4, 3


def size(step: Numbered) -> int:
    return len(transcript.steps([step]))


def window_for(draft: Draft, new_chars: int, kept_from: int = 0) -> Window:
    """The current window, or a new one from the bank if that is full or has lost its steps."""
    state = draft.state
    window = state.window
    if (
        window is None
        or window.chars + new_chars > draft.policy.window_chars
        or kept_from > max(window.after, 0) + 1
    ):
        window = state.window = Window(transcript.bank(state.bank), state.seen)
    return window


def first_kept(state: State, steps: Sequence[Numbered]) -> int:
    return steps[0].number if steps else state.answered + 1


def extend(window: Window, turn: Turn, new_chars: int) -> None:
    window.turns.append(turn)
    window.chars += new_chars + len(turn.notes)


def request(
    draft: Draft,
    purpose: Purpose,
    start: Start,
    window: Window,
    shown: Sequence[Numbered],
    news: str,
    now: str,
) -> Request:
    # An empty bank is left out, as the notes that follow would contradict it.
    bank = "" if window.bank == transcript.EMPTY_BANK else window.bank
    history, after = [transcript.task(start), bank], window.after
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
    return Request(purpose, draft.policy.system_prompt("fleet"), blocks, specs(tools_of(draft)))


def now(draft: Draft, ask: str, hints: Sequence[str], proposal: Iterable[str] = ()) -> str:
    """All that changes from call to call, and so comes after the last breakpoint."""
    state, policy, triggers = draft.state, draft.policy, draft.record.triggers
    said = (
        tag("said", past.text, steps_ago=state.agent_steps - past.at, fate=past.fate)
        for past in state.past_reminders[-_PAST_REMINDERS_SHOWN:]
    )
    cues = (
        tag("cue", cue.text, id=cue.id, tool=cue.tool, contains=" + ".join(cue.contains))
        for cue in state.cues
    )
    vetted = ask == "fleet_review" and state.vetting.active
    parts = (
        f"Triggered by: {', '.join(triggers)}." if triggers else "",
        f"The bank uses {state.bank.size} of {policy.bank_chars} characters.",
        *said,
        *cues,
        *(tag("hint", hint) for hint in hints[-_HINTS_SHOWN:]),
        *proposal,
        policy.prompt("fleet_vetted") if vetted else "",
        policy.prompt(ask),
        *(lessons.listed(draft) if ask == "fleet_end" and lessons.are_shared(draft) else ()),
    )
    return wrap("now", parts)
