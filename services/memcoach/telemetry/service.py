"""Sets up logs and metrics for a long-running process. The SDK leaves both to its host."""

import logging
import sys

import structlog
from opentelemetry import metrics
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from structlog.typing import EventDict, Processor, WrappedLogger

from memcoach.wire.text import printable


def configure(log_level: str) -> None:
    """Logs go to stderr: readable on a terminal, and JSON lines anywhere else."""
    shared: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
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
    metrics.set_meter_provider(MeterProvider([PrometheusMetricReader()]))


def _spell_out_controls(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    return {key: printable(v) if isinstance(v, str) else v for key, v in event.items()}
