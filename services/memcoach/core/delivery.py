"""What becomes of reminders and warnings, and the verdict that tells a client of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from msgspec.structs import replace

from memcoach.core import warnings
from memcoach.core.calls import vetting
from memcoach.core.calls.actions import declared_writes
from memcoach.core.calls.attempts import attempts
from memcoach.core.calls.bans import in_force
from memcoach.core.calls.cues import after_shown, track_failures
from memcoach.core.log import Record
from memcoach.core.policy import Policy
from memcoach.core.state import Arrival, State
from memcoach.wire import limits
from memcoach.wire.codec import encode
from memcoach.wire.messages import Muted, Receipt, Reminder, Start, Step, Verdict

_REMINDER_ID = re.compile(r"r[0-9]{1,15}")


def log_shown(state: State, record: Record, ids: Sequence[str]) -> None:
    """Logs and counts what a client reports as shown. The counts outlast the log's cap."""
    given = list(warnings.reported(state, ids))
    news = mark_shown(state, ids)
    record.warnings += given
    record.shown += news
    state.warnings += len(given)
    if state.reminders_shown is not None:
        state.reminders_shown += sum(map(is_reminder_id, news))


def is_reminder_id(id: str) -> bool:
    return bool(_REMINDER_ID.fullmatch(id))


def mark_shown(state: State, ids: Iterable[str]) -> list[str]:
    """Retires what the agent has seen. Returns the reminders and cues not known as shown before."""
    news = []
    for shown in ids:
        state.failures.pop(shown, None)
        state.vetting = vetting.after_shown(state.vetting, shown)
        state.objections = [
            item
            for item in state.objections
            if shown not in (item.objection.id, vetting.HELD + item.call_id)
        ]
        state.bans = in_force.after_shown(state.bans, shown)
        if state.waiting and state.waiting.id == shown:
            state.waiting = None
        for past in state.past_reminders:
            if past.id == shown and past.fate != "shown":
                past.fate = "shown"
                news.append(shown)
        before, state.cues = state.cues, after_shown(state.cues, shown)
        for cue in (cue for cue in before if cue not in state.cues):
            state.fired_cue_texts = [*state.fired_cue_texts[-3:], cue.text]
            news.append(cue.id)
    return news


def shown_through(verdict: Verdict, *, opening: bool) -> int:
    """The latest step whose reminder must not be shown, going by this verdict.

    On `opening`, that is every step before the reminder that still waits.
    """
    steps = [int(id[1:]) for id in verdict.shown if is_reminder_id(id)]
    if opening:
        steps.append(verdict.reminder.step - 1 if verdict.reminder else verdict.through)
    return max(steps, default=-1)


def note_receipt(state: State, arrival: Arrival, receipt: Receipt) -> None:
    """Takes in all that a receipt tells clients of, apart from what was shown."""
    if receipt.placed:
        keep_placed(state.placed, receipt.placed)
    if receipt.vetting:
        state.vetting = replace(state.vetting, active=True)
    if (vet := arrival.vet) and not vet.record.skipped and vet.record.after == arrival.number:
        state.vetting = vetting.after_vet(state.vetting, vet.passed)


def keep_placed(kept: dict[str, str], placed: Mapping[str, str]) -> None:
    """Adds to the texts placed in the agent's history, and forgets the oldest past the limits."""
    for at, text in placed.items():
        kept.pop(at, None)
        # A text that could never fit must not push all the others out.
        if len(encode((at, text))) <= limits.PLACED_BYTES:
            kept[at] = text
    # Sizes are those of the JSON, since one verdict must have room for all the texts.
    sizes = accumulate(len(encode(item)) for item in reversed(kept.items()))
    fitting = min(sum(size <= limits.PLACED_BYTES for size in sizes), limits.PLACED)
    for at in list(kept)[: len(kept) - fitting]:
        del kept[at]


def count_agent_step(state: State) -> list[str]:
    """Counts an agent step. Returns the reminder that it made stale, if any."""
    state.agent_steps += 1
    waiting = state.waiting
    if waiting is None:
        return []
    if waiting.fresh_for > 0:
        state.waiting = replace(waiting, fresh_for=waiting.fresh_for - 1)
        return []
    return expire(state, waiting)


def expire(state: State, waiting: Reminder) -> list[str]:
    state.waiting = None
    for past in state.past_reminders:
        if past.id == waiting.id:
            past.fate = "expired"
    return [waiting.id]


def verdict(state: State, policy: Policy) -> Verdict:
    """All that an agent may know of its session. The bank, and so the status, is not in it.

    The store adds `revision` and `holder`.
    """
    muted: Muted | None = "off" if not policy.coaches else "shadow" if state.in_shadow else None
    warns = policy.warns and not muted
    return Verdict(
        revision=0,
        decision=state.decision,
        first=state.first,
        through=state.answered,
        writers=dict(state.writers),
        reminder=None if muted else state.waiting,
        cues=() if muted else tuple(state.cues),
        bans=tuple(state.bans) if warns else (),
        failures=tuple(state.failures.values()) if warns else (),
        warns=warns,
        muted=muted,
        degraded=state.degraded,
        recap=state.recap,
        cost=state.cost,
        priced=state.priced,
        vetting=policy.vetting(state),
    )


def answer_query(
    state: State, pending: Sequence[Arrival], policy: Policy, asked: str | None
) -> Verdict:
    """The latest verdict, corrected for the messages that still await review."""
    ingested = state.answered
    shown: list[str] = []
    lacks_tools = not state.started or "tools" in state.lacks
    lacks_task = not state.started or "task" in state.lacks
    for arrival in pending:
        message = arrival.message
        ingested = max(ingested, arrival.number)
        if isinstance(message, Start) and message.tools and lacks_tools:
            state.writes, lacks_tools = state.writes | declared_writes(message.tools), False
            state.vetting = vetting.after_start(state.vetting, message.tools)
        if isinstance(message, Start) and lacks_task:
            state.bans, lacks_task = in_force.after_start(state.bans, message), not message.task
        if isinstance(message, Receipt):
            note_receipt(state, arrival, message)
        if isinstance(message, Step | Receipt):
            mark_shown(state, message.shown)
            shown += message.shown
        if isinstance(message, Step) and not arrival.duplicate:
            if message.acted:
                count_agent_step(state)
            made = attempts(message, state.writes)
            track_failures(state.failures, arrival.number, message, made)
            state.bans = in_force.after_step(state.bans, arrival.number, message, made)
            state.vetting = vetting.after_step(state.vetting, message, made)
    return replace(
        verdict(state, policy),
        asked=asked,
        ingested=ingested,
        writes=state.writes,
        shown=tuple(shown[-limits.SHOWN :]),
        placed={} if asked is None else state.placed,
    )
