"""OpenTelemetry traces and logs in OTLP JSON: one export, or one a line as the Collector writes."""

from typing import Any

from msgspec import Struct, field

from memcoach.trajectories.run import Run, convert
from memcoach.trajectories.traces import conventions
from memcoach.trajectories.traces.conventions import Span
from memcoach.trajectories.traces.messages import decoded
from memcoach.trajectories.traces.spans import to_runs
from memcoach.wire.text import as_text

_IF_EMPTY = (
    "Most instrumentations record them only with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    " set, and some as logs, which belong in the same file"
)
_ERROR = (2, "2", "STATUS_CODE_ERROR")


class _Attribute(Struct):
    key: str
    value: dict[str, Any] | None = None


class _Array(Struct):
    values: list[dict[str, Any]] = []


class _Pairs(Struct):
    values: list[_Attribute] = []


class _Event(Struct, rename="camel"):
    """A span's event, or a log record."""

    name: str = ""
    event_name: str = ""
    trace_id: str = ""
    span_id: str = ""
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    attributes: list[_Attribute] = []
    body: dict[str, Any] | None = None

    @property
    def time(self) -> int:
        return self.time_unix_nano or self.observed_time_unix_nano


class _Status(Struct):
    code: int | str = 0
    message: str = ""


class _Span(Struct, rename="camel"):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    name: str = ""
    start_time_unix_nano: int = 0
    attributes: list[_Attribute] = []
    events: list[_Event] = []
    status: _Status = field(default_factory=_Status)


class _Scope(Struct, rename="camel"):
    spans: list[_Span] = []
    log_records: list[_Event] = []


class _Resource(Struct, rename="camel"):
    scope_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []


class _Export(Struct, rename="camel"):
    resource_spans: list[_Resource] = []
    resource_logs: list[_Resource] = []
    # Tempo's name for `resourceSpans`.
    batches: list[_Resource] = []


def is_line(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    names = ("resourceSpans", "resourceLogs", "resourceMetrics")
    return not value.keys().isdisjoint(names) or value.keys() == {"batches"}


def recognises(document: Any) -> bool:
    return isinstance(document, list) and any(map(is_line, document))


def read(document: Any) -> list[Run]:
    scopes = [
        scope
        for export in convert(document, list[_Export])
        for resource in (*export.resource_spans, *export.batches, *export.resource_logs)
        for scope in (*resource.scope_spans, *resource.scope_logs)
    ]
    # An exporter that retries writes a span twice.
    by_id = {
        (span.trace_id, span.span_id or str(index)): _plain_span(span)
        for index, span in enumerate(span for scope in scopes for span in scope.spans)
    }
    from_logs = _attach(by_id, [record for scope in scopes for record in scope.log_records])
    spans = list(by_id.values())
    return to_runs(
        conventions.model_spans(spans, from_logs), conventions.tool_spans(spans), _IF_EMPTY
    )


def _attach(spans: dict[tuple[str, str], Span], records: list[_Event]) -> list[Span]:
    """Adds log records to their spans as events. Returns spans for those that name none."""
    made = [Span()]
    for record in sorted(records, key=lambda record: record.time):
        name, fields = _plain_event(record)
        if not name.startswith("gen_ai."):
            continue
        if record.span_id:
            key = record.trace_id, record.span_id
            span = spans.setdefault(key, Span(*key, start=record.time))
        else:
            span = made[-1]
            span.start = record.time
            # A model call's records end with its reply, which is no message of the request.
            made += [] if conventions.MESSAGE_EVENT.fullmatch(name) else [Span()]
        span.events.append((name, fields))
    return made


def _plain_span(span: _Span) -> Span:
    return Span(
        span.trace_id,
        span.span_id,
        span.parent_span_id,
        span.name,
        span.start_time_unix_nano,
        _fields(span.attributes),
        list(map(_plain_event, span.events)),
        span.status.code in _ERROR,
        span.status.message,
    )


def _plain_event(event: _Event) -> tuple[str, dict[str, Any]]:
    """An event's name and fields, which may be in its attributes, in its body or in JSON text."""
    fields = _fields(event.attributes)
    name = event.name or event.event_name or as_text(fields.get("event.name"))
    body = decoded(_value(event.body) or fields.get("gen_ai.event.content"))
    return name, fields | body if isinstance(body, dict) else fields


def _fields(attributes: list[_Attribute]) -> dict[str, Any]:
    return {attribute.key: _value(attribute.value) for attribute in attributes}


def _value(wrapped: dict[str, Any] | None) -> Any:
    """OTLP wraps each value in an object whose one key names its type."""
    kind, value = next(iter((wrapped or {}).items()), ("", None))
    if kind == "arrayValue":
        return [_value(each) for each in convert(value, _Array).values]
    if kind == "kvlistValue":
        return _fields(convert(value, _Pairs).values)
    return convert(value, int) if kind == "intValue" else value
