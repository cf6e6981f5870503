"""Every metric. They cost nothing until a process sets an OpenTelemetry meter provider."""

from opentelemetry import metrics

_meter = metrics.get_meter("memcoach")

dropped = _meter.create_counter(
    "memcoach.client.dropped", description="Messages that an SDK gave up on sending."
)
rejected = _meter.create_counter(
    "memcoach.rejected", description="Messages that a worker refused, by code."
)
steps = _meter.create_counter("memcoach.steps", description="Steps committed.")
verdicts = _meter.create_counter(
    "memcoach.verdicts", description="Verdicts committed, by decision and degraded cause."
)
missing = _meter.create_counter(
    "memcoach.missing", description="Messages that never came, and that the stream did not hold."
)
