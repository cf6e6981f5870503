"""Langfuse's observations, which are its spans: a trace's download, the API's answers, and the
exports of the observations table and to blob storage."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, ValidationError

from memcoach.trajectories.run import Run, Unreadable, convert, located
from memcoach.trajectories.traces import messages
from memcoach.trajectories.traces.messages import decoded
from memcoach.trajectories.traces.spans import ModelSpan, ToolSpan, to_runs
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

_IF_EMPTY = "Export observations, and not traces or sessions, with their input and output"
_TYPES = {
    "AGENT", "CHAIN", "EMBEDDING", "EVALUATOR", "EVENT", "GENERATION", "GUARDRAIL", "RETRIEVER",
    "SPAN", "TOOL",
}  # fmt: skip


class _Observation(Struct):
    """The API writes `traceId` and blob storage `trace_id`, so names are matched as `traceid`."""

    type: str
    starttime: datetime
    id: str = ""
    traceid: str = ""
    sessionid: str = ""
    parentobservationid: str = ""
    name: str = ""
    level: str = ""
    statusmessage: str = ""
    input: Any = None
    output: Any = None
    metadata: Any = None

    @property
    def start(self) -> float:
        """Blob storage gives times in UTC, with no zone."""
        return self.starttime.replace(tzinfo=self.starttime.tzinfo or UTC).timestamp()


def is_line(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    inside = _inside(value)
    return _is_observation(value) or _is_trace(value) or any(map(_is_record, inside[:1]))


def recognises(document: Any) -> bool:
    return isinstance(document, list) and any(map(is_line, document))


def read(document: Any) -> list[Run]:
    # Exports overlap, and the later copy of an observation is the more complete.
    found: dict[tuple[str, str | int], _Observation] = {}
    for index, value in enumerate(document):
        try:
            for each in _observations(value):
                found[each.traceid, each.id or len(found)] = each
        except ValidationError as error:
            raise Unreadable(located(error, f"$[{index}]")) from None
    models = [_model_span(each) for each in found.values() if each.type == "GENERATION"]
    # Before Langfuse had a type for tools, a tool's span was a plain one with the tool's name.
    called = {call.tool for span in models for call in span.reply.calls}
    tools = [
        _tool_span(each)
        for each in found.values()
        if each.type == "TOOL" or (each.type == "SPAN" and each.name in called)
    ]
    runs = to_runs(models, tools, _IF_EMPTY)
    runs[0].unread |= Counter(
        f"observation {each.type}" for each in found.values() if each.type not in _TYPES
    )
    return runs


def _observations(value: Any, session: str = "") -> Iterator[_Observation]:
    if not isinstance(value, dict):
        return
    if _is_observation(value):
        fields = {_plain(name): v for name, v in value.items() if v not in (None, "")}
        yield convert({"sessionid": session} | fields, _Observation)
        return
    trace = value["trace"] if isinstance(value.get("trace"), dict) else value
    for inner in _inside(value):
        yield from _observations(inner, as_text(trace.get("sessionId") or trace.get("session_id")))


def _model_span(each: _Observation) -> ModelSpan:
    return ModelSpan(
        each.traceid,
        each.id,
        each.parentobservationid,
        each.start,
        each.sessionid,
        messages.request_turns(each.input),
        # The output of a model call that failed is its error.
        messages.reply_turn(None if each.level == "ERROR" else each.output),
        messages.declared_tools(each.input),
    )


def _tool_span(each: _Observation) -> ToolSpan:
    failed, output = each.level == "ERROR", decoded(each.output)
    if isinstance(output, dict) and "content" in output:
        # A whole tool message, as LangChain and MCP give it.
        failed = failed or output.get("status") == "error" or output.get("isError") is True
        output = output["content"]
    result = messages.output_text(output) or (each.statusmessage if failed else None)
    # A span that came through OpenTelemetry keeps its attributes.
    metadata = decoded(each.metadata)
    attributes = decoded(metadata.get("attributes")) if isinstance(metadata, dict) else None
    attributes = attributes if isinstance(attributes, dict) else {}
    tool = as_text(attributes.get("gen_ai.tool.name")) or each.name.removeprefix("execute_tool ")
    call_id = as_text(attributes.get("gen_ai.tool.call.id")) or None
    call = Call(tool, decoded(each.input), result, failed or None, call_id)
    return ToolSpan(each.traceid, each.start, call)


def _inside(value: dict[str, Any]) -> list[Any]:
    """The observations of a trace, the traces of a session, or a page of the API's."""
    listed = messages.first(value, "observations", "traces", "data")
    return listed if isinstance(listed, list) else []


def _plain(name: str) -> str:
    return name.replace("_", "").replace(" ", "").lower()


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and (_is_observation(value) or _is_trace(value))


def _is_observation(value: dict[str, Any]) -> bool:
    return {"id", "type", "starttime"} <= set(map(_plain, value))


def _is_trace(value: dict[str, Any]) -> bool:
    return {"id", "timestamp"} <= value.keys() and ("bookmarked" in value or "htmlPath" in value)
