"""Logs of HTTP requests to the Anthropic Messages API or OpenAI chat, each with its response.

Every request repeats the history so far, so a conversation's last one holds the whole run.
"""

from collections import Counter
from typing import Any

from msgspec import ValidationError

from memcoach.trajectories import chat, streams
from memcoach.trajectories.run import Run, Unreadable, located
from memcoach.trajectories.steps import parse_arguments
from memcoach.wire.messages import Step


def is_line(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("request"), dict)
        and ("body" in value["request"] or "messages" in value["request"])
    )


def recognises(document: Any) -> bool:
    return isinstance(document, list) and any(map(is_line, document))


def read(document: Any) -> list[Run]:
    runs: list[Run] = []
    others = 0
    for index, exchange in enumerate(document):
        request = _body(exchange["request"]) if is_line(exchange) else None
        if not (isinstance(request, dict) and isinstance(request.get("messages"), list)):
            others += 1
            continue
        try:
            _merge(runs, _run(request, _body(exchange.get("response"))))
        except (Unreadable, ValidationError) as error:
            raise Unreadable(located(error, f"$[{index}].request")) from None
    if not runs:
        raise Unreadable("no request has `messages`")
    if others:
        runs[0].unread["entry with no messages"] = others
    return runs


def _body(side: Any) -> Any:
    """A proxy wraps a body with its headers, and may keep it as text."""
    if isinstance(side, dict):
        side = side.get("body", side.get("body_raw", side))
    return parse_arguments(side)


def _run(request: dict[str, Any], response: Any) -> Run:
    if isinstance(response, str):
        response = _assembled(response)
    fields = response if isinstance(response, dict) else {}
    if "choices" in fields:
        request = request | {"response": fields}
    elif "content" in fields:
        reply = {"role": "assistant", "content": fields["content"]}
        request = request | {"messages": [*request["messages"], reply]}
    (run,) = chat.read(request)
    if response is not None and fields.keys().isdisjoint(
        ("choices", "content", "error", "input_tokens")
    ):
        run.unread["response"] = 1
    return run


def _assembled(stream: str) -> dict[str, Any]:
    """The streamed reply, whole. A stream that broke off gives an error, and a malformed one {}."""
    events = streams.events_in(stream)
    try:
        if any(event.get("type") == "message_stop" for event in events):
            return streams.anthropic_message(events)
        if any(c.get("finish_reason") for event in events for c in event.get("choices") or ()):
            return streams.chat_completion(events)
    except (AttributeError, KeyError, TypeError):
        return {}
    return {"error": "broken off"} if events else {}


def _merge(runs: list[Run], new: Run) -> None:
    """Extends the conversation that this request goes on with, or starts another."""
    for index in reversed(range(len(runs))):
        old = runs[index]
        pairs = zip(old.steps, new.steps, strict=False)
        if old.task != new.task or not all(_same_reply(*pair) for pair in pairs):
            continue
        if len(new.steps) >= len(old.steps):
            # A host may clear old results later on, so each step stays as it first was sent.
            settled = max(len(old.steps) - 1, 0)
            new.steps[:settled] = old.steps[:settled]
            new.unread = dict(Counter(new.unread) | Counter(old.unread))
            runs[index] = new
            return
    runs.append(new)


def _same_reply(old: Step, new: Step) -> bool:
    if old.calls or new.calls:
        return [(c.id, c.tool) for c in old.calls] == [(c.id, c.tool) for c in new.calls]
    return old.agent == new.agent
