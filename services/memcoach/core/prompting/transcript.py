"""Writes tasks, steps and banks for a model to read. Text inside can never open or close a tag."""

import html
import re
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from memcoach.core.bank import Bank, Entry
from memcoach.core.calls.output import condense
from memcoach.core.policy import Policy
from memcoach.core.quoting import BRIEF_HEADING, is_ours, without_briefs
from memcoach.core.state import Numbered, State
from memcoach.wire.messages import Call, Start, Step
from memcoach.wire.text import CUT, clip

_OUR_TAGS = re.compile(
    r"(?i)<(?=\s{0,9}/?\s{0,9}(?:instructions|tools|task|bank|status|entry|step|agent|call|result"
    r"|observation|user|host|done|now|said|cue|hint|lesson|whole|proposed|found|passage)\b)"
)
ECHO = "[a reminder from you]"
EMPTY_BANK = "<bank>The bank is empty.</bank>"
# One step may hold this many full-length texts; more of them get a smaller share each.
_TEXTS_A_STEP = 3


def tag(name: str, text: str, /, **attributes: object) -> str:
    return wrap(name, [_OUR_TAGS.sub("&lt;", text)], **attributes)


def wrap(name: str, parts: Iterable[str], /, **attributes: object) -> str:
    """A tag around parts that are already safe."""
    listed = "".join(
        f' {key}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value not in ("", None)
    )
    body = "\n".join(part for part in parts if part)
    edge = "\n" if "\n" in body else ""
    return f"<{name}{listed}>{edge}{body}{edge}</{name}>"


def without_echoes(step: Step, state: State) -> Step:
    """Takes our own words out of a step, as hosts pass them on in user messages and results."""
    if BRIEF_HEADING in step.user:
        step = replace(step, user=without_briefs(step.user))
    if any(call.result and is_ours(call.result) for call in step.calls):
        ran = (replace(c, result=ECHO) if is_ours(c.result or "") else c for c in step.calls)
        step = replace(step, calls=tuple(ran))
    ours = (
        [past.text for past in state.past_reminders]
        + [cue.text for cue in state.cues]
        + state.fired_cue_texts
    )
    if not ours:
        return step

    def strip(text: str) -> str:
        for echo in ours:
            # A very short reminder could be the tool's or the user's own words.
            text = text.replace(echo, ECHO) if len(echo) >= 20 else text
        return text

    calls = tuple(replace(c, result=strip(c.result)) if c.result else c for c in step.calls)
    return replace(step, calls=calls, observation=strip(step.observation), user=strip(step.user))


def shorten(step: Step, policy: Policy) -> Step:
    """The step as the tail keeps it and a model reads it."""
    cut = condense if policy.uses_model else clip
    texts = [step.agent, step.observation, step.user, *(call.result for call in step.calls)]
    long_texts = sum(1 for text in texts if text and len(text) > 200) + len(step.calls) // 4
    limit = max(policy.clip_chars * _TEXTS_A_STEP // max(long_texts, _TEXTS_A_STEP), 100)
    calls = tuple(
        Call(
            call.tool,
            clip(arguments_text(call.arguments), limit),
            None if call.held or call.result is None else cut(call.result, limit),
            call.failed,
            held=call.held,
        )
        for call in step.calls
    )
    return Step(
        agent=clip(step.agent, limit),
        calls=calls,
        observation=cut(step.observation, limit),
        user=clip(step.user, limit),
        failed=step.failed,
        compacted=step.compacted,
    )


def is_clipped(step: Step) -> bool:
    """For a step that was shortened."""
    of_calls = (text or "" for call in step.calls for text in (call.arguments, call.result))
    return any(map(CUT.search, (step.agent, step.observation, step.user, *of_calls)))


def setting(start: Start) -> str:
    """What sessions of one agent have in common: its instructions and its tools."""
    effects = {True: " (writes)", False: " (reads)", None: ""}
    tools = "\n".join(
        f"{tool.name}{effects[tool.writes]}{': ' if tool.description else ''}{tool.description}"
        for tool in start.tools
    )
    parts = [("instructions", start.instructions), ("tools", tools)]
    return "\n".join(tag(name, text) for name, text in parts if text)


def task(start: Start) -> str:
    return tag("task", start.task or "The task was not given.", step=0)


def steps(numbered: Iterable[Numbered], name: str = "step") -> str:
    return "\n".join(wrap(name, _parts(item.step), n=item.number) for item in numbered)


def bank(memory: Bank, entries: Iterable[Entry] | None = None) -> str:
    shown = memory.entries if entries is None else entries
    parts = [tag("status", memory.status) if memory.status else "", *map(entry, shown)]
    return wrap("bank", parts) if any(parts) else EMPTY_BANK


def entry(item: Entry) -> str:
    if item.author or item.pinned:
        origin = {"by": "operator"} if item.author else {"source": item.source, "step": item.step}
        pinned = "true" if item.pinned else ""
        return tag("entry", item.content, id=item.id, topic=item.topic, **origin, pinned=pinned)
    if item.source == "inference" and not item.topic:
        return tag("entry", item.content, id=item.id)
    return tag(
        "entry", item.content, id=item.id, topic=item.topic, source=item.source, step=item.step
    )


def _parts(step: Step) -> Iterable[str]:
    if step.agent:
        yield tag("agent", step.agent)
    for call in step.calls:
        yield tag("call", call.arguments, tool=call.tool, held="never ran" if call.held else "")
        if call.result is not None or call.failed:
            yield tag("result", call.result or "", failed="true" if call.failed else "")
    if step.failed:
        yield tag("host", "This reply was rejected, and nothing in it ran.")
    if step.observation:
        yield tag("observation", step.observation)
    if step.user:
        yield tag("user", step.user)
    if step.compacted:
        yield tag("host", "The agent's context was compacted here.")


def arguments_text(arguments: object) -> str:
    """A lone string, such as a shell command, reads better without JSON's escapes."""
    if isinstance(arguments, dict) and len(arguments) == 1:
        ((key, value),) = arguments.items()
        if isinstance(value, str):
            return f"{key}: {value}"
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return msgspec.json.encode(arguments).decode()
