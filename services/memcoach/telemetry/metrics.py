"""Every metric. None has a session as a label, and only those of money have a tenant.

`docs/running/observability.md` lists them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from opentelemetry import metrics
from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.util.types import AttributeValue

from memcoach.core.chat import Usage
from memcoach.telemetry import tracing
from memcoach.wire.subjects import REPLIES, STEPS

_meter = metrics.get_meter("memcoach")
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160)
_TOKENS = tuple(4**power for power in range(1, 11))


class Series:
    """Plain numbers, read when a collector asks, to keep OpenTelemetry's SDK off the hot path."""

    def __init__(
        self,
        name: str,
        description: str,
        *labels: str,
        gauge: bool = False,
        unit: str = "",
        fixed: Mapping[str, AttributeValue] = {},
    ) -> None:
        self._labels, self._fixed = labels, fixed
        self._values: defaultdict[tuple[str, ...], float] = defaultdict(int)
        if gauge:
            _meter.create_observable_gauge(name, [self._observe], unit, description)
        else:
            _meter.create_observable_counter(name, [self._observe], unit, description)

    def add(self, amount: float, *labels: str) -> None:
        self._values[labels] += amount

    def set(self, value: float, *labels: str) -> None:
        self._values[labels] = value

    def clear(self) -> None:
        self._values.clear()

    def _observe(self, _: CallbackOptions) -> Iterable[Observation]:
        for labels, value in list(self._values.items()):
            yield Observation(
                value, {**self._fixed, **dict(zip(self._labels, labels, strict=True))}
            )


dropped = Series("memcoach.client.dropped", "Messages that an SDK gave up on sending.")
unread = Series("memcoach.client.unread", "Payloads that were not understood.", "source")
rejected = Series("memcoach.rejected", "Messages that a worker refused.", "code")
missing = Series("memcoach.missing", "Messages that a writer's counter skipped.")
steps = Series("memcoach.steps", "Steps committed.")
verdicts = Series("memcoach.verdicts", "Verdicts committed.", "decision", "degraded")
vets = Series("memcoach.vets", "Vets: passed, objected, or why the model gave no word.", "outcome")
unvetted = Series("memcoach.unvetted", "Vets that an agent went ahead without.", "cause")
lookups = Series("memcoach.lookups", "Recalls and briefs: answered, or why not.", "kind", "outcome")
backlog = Series("memcoach.backlog.sessions", "Sessions owed a review.", "state", gauge=True)
oldest = Series(
    "memcoach.backlog.oldest_age", "The longest wait to be claimed.", gauge=True, unit="s"
)
stream_used = Series("memcoach.stream.used_ratio", "The share of `stream_bytes` used.", gauge=True)
unread_steps = Series("memcoach.stream.unread_messages", "How far reading is behind.", gauge=True)
slots = Series("memcoach.model.slots", "This process's model slots.", "state", gauge=True)
tokens = Series("memcoach.model.tokens", "Tokens; `input` leaves out cached ones.", "type")
cost = Series("memcoach.model.cost_dollars", "Model spend in US dollars.")
spend = Series(
    "memcoach.spend.dollars", "Spent this UTC day.", "tenant", "model", "policy", gauge=True
)
label_spend = Series(
    "memcoach.spend.label_dollars", "Spent this UTC day.", "tenant", "key", "value", gauge=True
)
budget = Series("memcoach.budget.dollars", "The most for a UTC day.", "tenant", gauge=True)
budget_left = Series("memcoach.budget.remaining_dollars", "Left today.", "tenant", gauge=True)
requests = Series("memcoach.gateway.requests", "Requests answered.", "route", "status")
settings_reloads = Series("memcoach.settings.reloads", "Times that new settings were taken.")
settings_refused = Series(
    "memcoach.settings.refused", "1 while the latest settings or tokens are refused.", gauge=True
)
settings_waiting = Series(
    "memcoach.settings.awaiting_restart", "Changed settings that need a restart.", gauge=True
)
proxy_requests = Series("memcoach.proxy.requests", "Coached, or why not.", "outcome")
proxy_changes = Series("memcoach.proxy.changes", "What the proxy did to requests.", "kind")
proxy_errors = Series("memcoach.proxy.errors", "Errors that the proxy itself gave.", "status")
proxy_open = Series("memcoach.proxy.open_requests", "Requests under way.", gauge=True)
proxy_conversations = Series("memcoach.proxy.conversations", "Those in memory.", gauge=True)
consumed = Series(
    "messaging.client.consumed.messages",
    "Messages taken from the stream.",
    fixed=tracing.messaging("process", STEPS),
)
replied = Series(
    "messaging.client.sent.messages",
    "Verdicts published.",
    fixed=tracing.messaging("send", REPLIES),
)

latency = _meter.create_histogram(
    "memcoach.verdict.latency",
    "s",
    "From a batch's oldest message reaching the stream to its verdict.",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
_vet_duration = _meter.create_histogram(
    "memcoach.vet.duration",
    "s",
    "From a vet reaching the coach to its answer.",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
_ingest_duration = _meter.create_histogram(
    "messaging.process.duration",
    "s",
    "Ingesting one batch.",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
_call_duration = _meter.create_histogram(
    "gen_ai.client.operation.duration",
    "s",
    "One attempt.",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
_call_tokens = _meter.create_histogram(
    "gen_ai.client.token.usage",
    "{token}",
    "One attempt.",
    explicit_bucket_boundaries_advisory=_TOKENS,
)
_INGESTING = tracing.messaging("process", STEPS)


def note_ingest(count: int, seconds: float) -> None:
    consumed.add(count)
    _ingest_duration.record(seconds, _INGESTING)


def note_vet(outcome: str, seconds: float) -> None:
    vets.add(1, outcome)
    _vet_duration.record(seconds)


def note_attempt(model: str, seconds: float, usage: Usage, failure: str | None) -> None:
    _call_duration.record(seconds, tracing.gen_ai(model, failure))
    cost.add(usage.cost)
    for kind in ("input", "output", "cache_read", "cache_write"):
        tokens.add(getattr(usage, kind), kind)
    read = usage.input + usage.cache_read + usage.cache_write
    for kind, count in (("input", read), ("output", usage.output)):
        if count:
            _call_tokens.record(count, tracing.gen_ai(model) | tracing.token_type(kind))
