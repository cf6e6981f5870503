"""Puts the spans of model calls and tool calls together as runs.

A trace is not a run: one trace may hold several agents, and one conversation many traces. So a
model call joins the run whose latest reply it carries in its history.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from memcoach.trajectories.run import Run, Unreadable
from memcoach.trajectories.steps import RunBuilder, Turn
from memcoach.trajectories.traces.messages import CUT_OFF
from memcoach.wire.messages import Call, Step, Tool

# How many model calls in a row may be missing from an export, or have no reply recorded.
_MISSING_REPLIES = 2

_Key = tuple[object, ...]


class ModelSpan(Struct, frozen=True):
    trace: str
    id: str
    parent: str
    start: float
    conversation: str
    request: list[Turn]
    reply: Turn
    tools: tuple[Tool, ...] = ()

    @property
    def is_answered(self) -> bool:
        return bool(self.reply.text or self.reply.calls)

    @property
    def has_messages(self) -> bool:
        """With content capture off, some instrumentations still record roles and tools' names."""
        return any(
            turn.text
            or any(call.arguments is not None for call in turn.calls)
            or any(result.text for result in turn.results)
            for turn in (*self.request, self.reply)
        )


class ToolSpan(Struct, frozen=True):
    trace: str
    start: float
    call: Call


def to_runs(models: list[ModelSpan], tools: list[ToolSpan], if_empty: str) -> list[Run]:
    """`if_empty` tells the user how to get an export that holds messages."""
    tools = sorted(tools, key=lambda span: span.start)
    readable = [span for span in models if span.has_messages]
    # Where two instrumentations record one model call, one's span is inside the other's.
    outer = {(span.trace, span.parent) for span in readable if span.parent}
    conversations = _Conversations()
    for span in sorted(readable, key=lambda span: span.start):
        if (span.trace, span.id) not in outer:
            conversations.add(span)
    unread = Counter(_why_unread(span) for span in models if not span.has_messages)
    unused = defaultdict[tuple[str, str], list[ToolSpan]](list)
    for tool in tools:
        unused[tool.trace, tool.call.tool].append(tool)
    if runs := [conversation.finish(unused) for conversation in conversations.all]:
        unread += Counter({"tool span that no reply called": sum(map(len, unused.values()))})
    elif not (runs := _from_tools_alone(tools)):
        if CUT_OFF in unread:
            raise Unreadable("its messages are cut off. Raise the limit on an attribute's length")
        raise Unreadable(f"it holds no messages of a model call. {if_empty}")
    runs[0].unread = dict(Counter(runs[0].unread) + unread)
    return runs


class _History:
    """A request's messages, as steps."""

    def __init__(self, turns: list[Turn]) -> None:
        builder, ends = RunBuilder(), {}
        for index, turn in enumerate(turns):
            builder.add(turn)
            if turn.role == "agent":
                ends[len(builder.run.steps)] = index + 1
        self.task, self.steps = builder.run.task, builder.run.steps
        # For each count of replies, where the turns after that many begin.
        self.ends = {0: 0} | ends

    def is_shortened(self, before: "_History") -> bool:
        """A history grows by a reply with each model call, except for a retry."""
        same_length = len(self.steps) == len(before.steps)
        return self.task != before.task if same_length else len(self.steps) < len(before.steps)


class _Conversation:
    """One agent's run, as far as it has been read."""

    def __init__(self, span: ModelSpan, task: str) -> None:
        self.task, self.latest = task, span
        self._builder = RunBuilder()
        # The model call that gave each step, by the step's index.
        self._spans: dict[int, ModelSpan] = {}
        self._history = _History([])
        # What a model call that failed was sent. A retry sends it again.
        self._unanswered: list[Turn] = []

    @property
    def reply(self) -> Step:
        return self._builder.run.steps[-1]

    def add(self, span: ModelSpan, history: _History, known: int) -> None:
        """Adds a model call whose history starts with `known` replies that are here already."""
        builder, last = self._builder, history.ends[len(history.steps)]
        new = span.request[last:]
        if known:
            self._take_ids(history.steps[known - 1])
        elif builder.run.steps:
            new = [turn for turn in new if turn.role != "system"]
        if known and history.is_shortened(self._history):
            builder.mark_compacted()
        answered = span.is_answered
        for turn in span.request[history.ends[known] : last] + (new if answered else []):
            builder.add(turn)
        if answered:
            builder.add(span.reply)
            self._spans[len(builder.run.steps) - 1] = span
        builder.run.declared = span.tools or builder.run.declared
        self.latest, self._history = span, history
        self._unanswered = [] if answered else new

    def finish(self, unused: defaultdict[tuple[str, str], list[ToolSpan]]) -> Run:
        """Takes the spans of its calls out of `unused`, which lists them by trace and tool."""
        for turn in self._unanswered:
            self._builder.add(turn)
        steps = self._builder.run.steps
        for index, span in self._spans.items():
            calls = [_with_outcome(c, span, unused[span.trace, c.tool]) for c in steps[index].calls]
            steps[index] = replace(steps[index], calls=tuple(calls))
        return self._builder.run

    def _take_ids(self, copy: Step) -> None:
        """Results name their calls by the history's ids, which a host may have made up."""
        pairs = zip(self.reply.calls, copy.calls, strict=True)
        self._builder.amend(calls=tuple(replace(call, id=other.id) for call, other in pairs))


class _Conversations:
    def __init__(self) -> None:
        self.all: list[_Conversation] = []
        # The conversations under each key, oldest first.
        self._index: dict[_Key, dict[_Conversation, None]] = {}

    def add(self, span: ModelSpan) -> None:
        history = _History(span.request)
        conversation, known = self._continued(span, history)
        if conversation:
            for key in _keys(conversation):
                del self._index[key][conversation]
        elif history.steps or span.is_answered:
            self.all.append(conversation := _Conversation(span, history.task))
        else:
            return
        conversation.add(span, history, known)
        for key in _keys(conversation):
            self._index.setdefault(key, {})[conversation] = None

    def _continued(self, span: ModelSpan, history: _History) -> tuple[_Conversation | None, int]:
        """The conversation that a model call goes on with, and how many of its replies that has."""
        count = len(history.steps)
        for known in range(count, max(count - _MISSING_REPLIES - 1, 0), -1):
            reply = history.steps[known - 1]
            # A provider may give calls no ids, and leave the host to make them up.
            without_ids = replace(reply, calls=tuple(replace(c, id=None) for c in reply.calls))
            keys = [
                key
                for each in (reply, without_ids)
                for key in _reply_keys(span, history.task, each)
            ]
            if found := self._latest(keys):
                return found, known
        # Where the provider keeps the history, a request holds only the results that are new.
        answered = [result.call_id for turn in span.request for result in turn.results]
        if count or (history.task and not answered):
            return None, 0
        keys = [("call", call_id, trace) for trace in (span.trace, None) for call_id in answered]
        return self._latest([*keys, ("trace", span.trace)]), 0

    def _latest(self, keys: list[_Key]) -> _Conversation | None:
        """The latest conversation under the first of the keys that has one."""
        return next((each for key in keys for each in reversed(self._index.get(key, {}))), None)


def _keys(conversation: _Conversation) -> set[_Key]:
    """All the keys by which a later model call may find a conversation."""
    span, reply = conversation.latest, conversation.reply
    calls = [("call", c.id, trace) for trace in (span.trace, None) for c in reply.calls if c.id]
    return {*_reply_keys(span, conversation.task, reply), *calls, ("trace", span.trace)}


def _reply_keys(span: ModelSpan, task: str, reply: Step) -> list[_Key]:
    """The ways to recognise a reply in a later history, surest first.

    Many runs make the same call, so it must also share their trace, their conversation id, or their
    task and call ids.
    """
    calls = [(call.tool, call.arguments or None) for call in reply.calls]
    content = json.dumps(calls or reply.agent.strip(), sort_keys=True)
    ids = tuple(call.id for call in reply.calls)
    shared: list[_Key] = [
        ("trace", span.trace, task, ids),
        ("trace", span.trace, task),
        ("trace", span.trace, ids),
        ("conversation", span.conversation, task, ids),
    ]
    if span.conversation:
        shared += [
            ("conversation", span.conversation, task),
            ("conversation", span.conversation, ids),
        ]
    return [("reply", content, *key) for key in shared]


def _why_unread(span: ModelSpan) -> str:
    kinds = (kind for turn in (*span.request, span.reply) for kind in turn.unread)
    return next(kinds, "model call with no messages")


def _with_outcome(call: Call, model: ModelSpan, unused: list[ToolSpan]) -> Call:
    """A tool's own span says whether it failed, and has the result that no later request shows."""
    for index, tool in enumerate(unused):
        ran = tool.call
        if tool.start >= model.start and _is_same_call(tool.call, call):
            del unused[index]
            result = ran.result if call.result is None else call.result
            return replace(call, result=result, failed=call.failed or ran.failed)
    return call


def _is_same_call(ran: Call, made: Call) -> bool:
    """Without ids, arguments tell apart the calls of one tool, which may start in any order."""
    if ran.id and made.id:
        return ran.id == made.id
    given, asked = ran.arguments, made.arguments
    comparable = isinstance(given, dict) and isinstance(asked, dict)
    return not comparable or all(given[name] == asked[name] for name in given.keys() & asked.keys())


def _from_tools_alone(tools: Iterable[ToolSpan]) -> list[Run]:
    runs = defaultdict[str, Run](Run)
    for tool in tools:
        if tool.call.arguments is not None:
            runs[tool.trace].steps.append(Step(calls=(tool.call,)))
    return list(runs.values())
