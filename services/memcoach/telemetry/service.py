"""Sets up logs, metrics and traces for a service. Our client leaves all three to its host."""

import logging
import os
import socket
import sys

import structlog
from opentelemetry import metrics, trace
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from structlog.typing import EventDict, Processor, WrappedLogger

from memcoach.wire.text import printable


def configure(service: str, log_level: str) -> None:
    _configure_logs(log_level)
    named = {} if os.environ.get("OTEL_SERVICE_NAME") else {"service.name": service}
    resource = Resource.create(
        named | {"service.instance.id": f"{socket.gethostname()}-{os.getpid()}"}
    )
    readers: list[MetricReader] = [PrometheusMetricReader()]
    if _exports("METRICS"):
        from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter

        readers.append(PeriodicExportingMetricReader(OTLPMetricExporter()))
    metrics.set_meter_provider(MeterProvider(readers, resource))
    if _exports("TRACES"):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        provider = TracerProvider(resource=resource)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)


def _exports(signal: str) -> bool:
    """Nothing is sent anywhere unless an endpoint is named."""
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")
    return (
        any(map(os.environ.get, endpoints)) and os.environ.get(f"OTEL_{signal}_EXPORTER") != "none"
    )


def _add_trace_id(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    context = trace.get_current_span().get_span_context()
    if context.is_valid:
        event.update(trace_id=f"{context.trace_id:032x}", span_id=f"{context.span_id:016x}")
    return event


def _configure_logs(log_level: str) -> None:
    """Logs go to stderr: readable on a terminal, and JSON lines anywhere else."""
    shared: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        _add_trace_id,
    ]
    render: list[Processor] = [structlog.processors.format_exc_info]
    if sys.stderr.isatty():
        render += [_spell_out_controls, structlog.dev.ConsoleRenderer()]
    else:
        render += [structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(log_level),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*shared, structlog.stdlib.ExtraAdder()],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("memcoach").setLevel(log_level.upper())


def _spell_out_controls(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    return {key: printable(v) if isinstance(v, str) else v for key, v in event.items()}
