"""Spans, and every attribute name. The names are all here, as the GenAI conventions still change.

A trace crosses NATS and Redis as a W3C `traceparent`. With no tracer provider set, all of this
returns at once.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Link, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

from memcoach.core.chat import Reply, Request, Usage
from memcoach.core.log import Record
from memcoach.core.state import Arrival
from memcoach.wire.subjects import REPLIES, STEPS, Address
from memcoach.wire.text import as_json

HEADER = "traceparent"
CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

Attributes = dict[str, AttributeValue]

_PROVIDER_NAMES = {"bedrock": "aws.bedrock", "vertex": "gcp.vertex_ai"}

_tracer = trace.get_tracer("memcoach")
_propagator = TraceContextTextMapPropagator()
_TRACEPARENT = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_OFF = nullcontext(INVALID_SPAN)


def enabled() -> bool:
    provider = trace.get_tracer_provider()
    return not isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def traceparent(span: Span | None = None) -> str:
    """Of the given span or the current one, or "" if there is none."""
    carrier: dict[str, str] = {}
    _propagator.inject(carrier, trace.set_span_in_context(span) if span else None)
    return carrier.get(HEADER, "")


def from_headers(headers: Mapping[str, str] | None) -> str:
    given = headers.get(HEADER, "") if headers else ""
    return given if given and _TRACEPARENT.fullmatch(given) else ""


def headers(parent: str) -> dict[str, str]:
    return {HEADER: parent} if parent else {}


def sent(address: Address, prefix: str = STEPS) -> str:
    """Records that a message is sent from the current span, and returns its `traceparent`."""
    if not trace.get_current_span().get_span_context().is_valid:
        return ""
    attributes = _session_attributes(address) | messaging("send", prefix)
    with _tracer.start_as_current_span(
        f"send {prefix}", kind=SpanKind.PRODUCER, attributes=attributes
    ):
        return traceparent()


def received(address: Address, parent: str, prefix: str = STEPS) -> Span:
    """Starts the span for handling a message. The caller ends it."""
    if not enabled():
        return INVALID_SPAN
    attributes = _session_attributes(address) | messaging("process", prefix)
    return _tracer.start_span(f"process {prefix}", _context(parent), SpanKind.CONSUMER, attributes)


def verdict_received(address: Address, parent: str) -> None:
    if parent:
        received(address, parent, REPLIES).end()


def request(method: str, route: str, parent: str) -> AbstractContextManager[Span]:
    if not enabled():
        return _OFF
    attributes = {"http.request.method": method, "http.route": route}
    return _tracer.start_as_current_span(
        f"{method} {route}", _context(parent), SpanKind.SERVER, attributes
    )


def note_status(span: Span, status: int) -> None:
    span.set_attribute("http.response.status_code", status)
    if status >= 500:
        span.set_status(StatusCode.ERROR)


def review(address: Address, batch: Sequence[Arrival]) -> AbstractContextManager[Span]:
    """Continues the newest step's trace. A review of several steps links to each."""
    if not enabled():
        return _OFF
    parents = [arrival.trace for arrival in batch if arrival.trace]
    spans = (trace.get_current_span(_context(parent)) for parent in parents)
    links = [Link(span.get_span_context()) for span in spans] if len(parents) > 1 else []
    context = _context(parents[-1] if parents else "")
    return _tracer.start_as_current_span(
        "review", context, attributes=_session_attributes(address), links=links
    )


def note_review(span: Span, record: Record | None) -> None:
    if record and span.is_recording():
        span.set_attributes(
            {
                "memcoach.steps.first": record.first,
                "memcoach.steps.through": record.through,
                "memcoach.decision": record.decision,
                "memcoach.degraded": record.degraded or "none",
                "memcoach.triggers": record.triggers,
                "memcoach.edits": len(record.edits),
            }
        )


def vet(address: Address, parent: str) -> AbstractContextManager[Span]:
    if not enabled():
        return _OFF
    return _tracer.start_as_current_span(
        "vet", _context(parent), attributes=_session_attributes(address)
    )


def note_vet(span: Span, outcome: str) -> None:
    span.set_attribute("memcoach.vet.outcome", outcome)


def commit() -> AbstractContextManager[Span]:
    if not enabled():
        return _OFF
    return _tracer.start_as_current_span(
        "commit", kind=SpanKind.CLIENT, attributes={"db.system.name": "redis"}
    )


@contextmanager
def chat(model: str, address: Address, asked: Request) -> Iterator[Span]:
    """The span of one attempt. A provider's error text is left out, as it can quote the prompt."""
    attributes = gen_ai(model) | _session_attributes(address)
    name = f"chat {model.partition(':')[2] or model}"
    with _tracer.start_as_current_span(
        name,
        kind=SpanKind.CLIENT,
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        if _captures_content(span):
            span.set_attribute("gen_ai.system_instructions", json.dumps([_text(asked.system)]))
            message = {"role": "user", "parts": [_text(block.text) for block in asked.blocks]}
            span.set_attribute("gen_ai.input.messages", json.dumps([message]))
        yield span


def note_chat(span: Span, usage: Usage, reply: Reply | None, failure: str | None) -> None:
    span.set_attributes(
        {
            "gen_ai.usage.input_tokens": usage.input + usage.cache_read + usage.cache_write,
            "gen_ai.usage.output_tokens": usage.output,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
            "gen_ai.usage.cache_write.input_tokens": usage.cache_write,
            # The conventions' earlier name for the same figure.
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write,
        }
    )
    if failure:
        span.set_attribute("error.type", failure)
        span.set_status(StatusCode.ERROR)
    if reply and _captures_content(span):
        parts = [
            {"type": "tool_call", "name": c.name, "arguments": as_json(c.arguments)}
            for c in reply.calls
        ]
        message = {"role": "assistant", "parts": parts, "finish_reason": failure or "tool_call"}
        span.set_attribute("gen_ai.output.messages", json.dumps([message]))


def gen_ai(model: str, failure: str | None = None) -> Attributes:
    provider, _, name = model.partition(":")
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
        "gen_ai.request.model": name or provider,
        **({"error.type": failure} if failure else {}),
    }


def token_type(kind: str) -> Attributes:
    return {"gen_ai.token.type": kind}


def messaging(operation: str, prefix: str) -> Attributes:
    return {
        "messaging.system": "nats",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.template": f"{prefix}.{{tenant}}.{{session}}",
    }


def _session_attributes(address: Address) -> Attributes:
    return {"gen_ai.conversation.id": address.session_id, "memcoach.tenant": address.tenant_name}


def _context(parent: str) -> Context:
    return _propagator.extract(headers(parent), Context())


def _captures_content(span: Span) -> bool:
    return span.is_recording() and os.environ.get(CONTENT_VARIABLE, "").lower() in (
        "true",
        "span_only",
    )


def _text(content: str) -> dict[str, str]:
    return {"type": "text", "content": content}
