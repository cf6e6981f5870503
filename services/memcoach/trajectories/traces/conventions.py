"""What a span's attributes and events mean, by OpenTelemetry's GenAI conventions and their rivals.

Messages are in one of three places: `gen_ai.input.messages` and `gen_ai.output.messages`, by the
current conventions; an event for each message, by the older ones; or numbered attributes, such as
`gen_ai.prompt.0.content`.
"""

import re
from typing import Any

from msgspec import Struct

from memcoach.trajectories import chat
from memcoach.trajectories.traces import messages
from memcoach.trajectories.traces.messages import decoded, first
from memcoach.trajectories.traces.spans import ModelSpan, ToolSpan
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

# The names of each thing: OpenTelemetry's, then OpenLLMetry's, OpenInference's and the AI SDK's.
_KIND = (
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "openinference.span.kind",
    "ai.operationId",
)
_REQUEST = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "ai.prompt.messages")
_REPLY = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages")
_TOOLS = ("gen_ai.tool.definitions", "llm.request.functions", "llm.tools", "ai.prompt.tools")
_CONVERSATION = ("gen_ai.conversation.id", "session.id")
_TOOL_NAME = ("gen_ai.tool.name", "traceloop.entity.name", "tool.name", "ai.toolCall.name")
_CALL_ID = ("gen_ai.tool.call.id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments", "traceloop.entity.input", "input.value", "ai.toolCall.args",
)  # fmt: skip
_RESULT = (
    "gen_ai.tool.call.result", "traceloop.entity.output", "output.value", "ai.toolCall.result",
)  # fmt: skip

_TOOL_KINDS = ("execute_tool", "tool", "ai.toolcall")
_AGENT_KINDS = ("invoke_agent", "invoke_workflow", "agent", "agent_call", "workflow")
_MODEL_KINDS = ("chat", "text_completion", "generate_content", "llm", "llm_call", "call_llm")
MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_NUMBERED = re.compile(r"(.+?)\.(\d{1,6})\.(.+)")
# OpenInference repeats what a thing is before each of its fields.
_REPEATED = re.compile(
    r"\A(?:message|message_content|tool_call|tool)\.(?:function\.)?|\Afunction\."
)


class Span(Struct):
    """A span in plain values. Each event is its name and its fields."""

    trace: str = ""
    id: str = ""
    parent: str = ""
    name: str = ""
    start: int = 0
    attributes: dict[str, Any] = {}
    events: list[tuple[str, dict[str, Any]]] = []
    failed: bool = False
    status_message: str = ""

    @property
    def kind(self) -> str:
        return as_text(first(self.attributes, *_KIND)).lower()


def tool_spans(spans: list[Span]) -> list[ToolSpan]:
    return [_tool_span(span) for span in spans if span.kind in _TOOL_KINDS]


def model_spans(spans: list[Span], from_logs: list[Span]) -> list[ModelSpan]:
    """`from_logs` are made of log records that name no span."""
    models, agents = [], []
    for span in spans:
        if span.kind in _AGENT_KINDS:
            agents.append(span)
        elif span.kind in _MODEL_KINDS or _lists_messages(span):
            models.append(_model_span(span))
        elif not span.kind and (model := _model_span(span)).has_messages:
            models.append(model)
    # Such records and an agent's span repeat the model calls' messages, if those have any.
    for others in (from_logs, agents):
        if not any(model.has_messages for model in models):
            models = [model for model in map(_model_span, others) if model.has_messages] or models
    return models


def _lists_messages(span: Span) -> bool:
    """Instrumentations make up names for a model call, but its request gives it away."""
    request = decoded(first(span.attributes, *_REQUEST))
    return isinstance(request, list) and any(map(chat.is_message, request))


def _model_span(span: Span) -> ModelSpan:
    fields, sent, replied = dict(span.attributes), [], []
    for name, event in (*span.events, *_events_in_attribute(span)):
        if role := MESSAGE_EVENT.fullmatch(name):
            sent.append({"role": role[1]} | event)
        elif name == "gen_ai.choice":
            replied += [] if event.get("index") else [decoded(event.get("message", event))]
        elif name.startswith("gen_ai."):
            fields |= event
    fields = _nested(fields)
    request = messages.request_turns(first(fields, *_REQUEST) or sent)
    if not any(turn.role == "system" and turn.text for turn in request):
        request[:0] = messages.instruction_turns(fields.get("gen_ai.system_instructions"))
    reply = messages.reply_turn(first(fields, *_REPLY) or replied or _ai_sdk_reply(fields))
    conversation = as_text(first(fields, *_CONVERSATION))
    tools = messages.declared_tools(first(fields, *_TOOLS))
    return ModelSpan(
        span.trace, span.id, span.parent, span.start, conversation, request, reply, tools
    )


def _ai_sdk_reply(fields: dict[str, Any]) -> dict[str, Any]:
    text, calls = fields.get("ai.response.text"), fields.get("ai.response.toolCalls")
    return {"content": text, "tool_calls": calls}


def _events_in_attribute(span: Span) -> list[tuple[str, dict[str, Any]]]:
    """Earlier releases of Pydantic AI keep their events there."""
    listed = decoded(span.attributes.get("events"))
    events = listed if isinstance(listed, list) else []
    return [(as_text(each.get("event.name")), each) for each in events if isinstance(each, dict)]


def _tool_span(span: Span) -> ToolSpan:
    fields = span.attributes
    failed, result = span.failed or "error.type" in fields, first(fields, *_RESULT)
    if result is None and failed:
        thrown = (event.get("exception.message") for _, event in span.events)
        result = next(filter(None, thrown), span.status_message or fields.get("error.type"))
    call = Call(
        as_text(first(fields, *_TOOL_NAME)) or span.name.removeprefix("execute_tool "),
        decoded(first(fields, *_ARGUMENTS)),
        None if result is None else as_text(result),
        failed or None,
        as_text(first(fields, *_CALL_ID)) or None,
    )
    return ToolSpan(span.trace, span.start, call)


def _nested(flat: dict[str, Any], depth: int = 3) -> dict[str, Any]:
    """Turns numbered attributes into lists: `a.0.b` gives `{"a": [{"b": …}]}`."""
    fields: dict[str, Any] = {}
    lists: dict[str, dict[int, dict[str, Any]]] = {}
    for key, value in flat.items():
        if depth and (numbered := _NUMBERED.fullmatch(key)):
            item = lists.setdefault(numbered[1], {}).setdefault(int(numbered[2]), {})
            item[_REPEATED.sub("", numbered[3])] = value
        else:
            fields[key] = value
    for name, items in lists.items():
        fields[name] = [_nested(items[number], depth - 1) for number in sorted(items)]
    return fields
