"""An agent, a gateway and a worker, each exporting to a real OTLP receiver on loopback."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from anyio.to_thread import run_sync
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from memcoach.telemetry.tracing import CONTENT_VARIABLE
from tests.rig import shop
from tests.rig.commands import run
from tests.rig.waiting import LONG, MODEL, until

AGENT = """
import sys
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
import memcoach

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
with memcoach.connect_sync(sys.argv[1]) as coach, coach.session("run-7", "PRIVATE task") as session:
    session.reminder(wait=40)
    with trace.get_tracer("agent").start_as_current_span("turn"):
        session.step(agent="PRIVATE words", review=True)
    session.reminder(wait=40)
"""


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.spans, self.metrics = [], {}
        self.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
            "OTEL_METRIC_EXPORT_INTERVAL": "200",
        }

    def named(self, name, trace_id=None):
        return [s for s in self.spans if s.name == name and trace_id in (None, s.trace_id)]

    def path_to(self, span):
        parent = next((s for s in self.spans if s.span_id == span.parent_span_id), None)
        return [*(self.path_to(parent) if parent else ()), span.name]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/traces":
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.server.spans += [
                    span for scope in resource.scope_spans for span in scope.spans
                ]
        else:
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                self.server.metrics |= {
                    m.name: m for scope in resource.scope_metrics for m in scope.metrics
                }
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def attributes(span):
    return {item.key: item.value.string_value or item.value.int_value for item in span.attributes}


async def test_one_trace_runs_from_the_agents_span_to_the_model_and_back(own, model, receiver):
    (worker,) = own.add_workers(
        MEMCOACH_MODEL=MODEL, MEMCOACH_LOG_LEVEL="debug", **receiver.variables
    )
    await run_sync(
        lambda: run("-c", AGENT, own.url, program=[sys.executable], **receiver.variables)
    )
    trace_id = receiver.named("turn")[0].trace_id
    await until(lambda: receiver.named("review", trace_id))

    review = ["turn", "send memcoach.v1.steps", "process memcoach.v1.steps", "review"]
    back = ["send memcoach.v1.replies", "process memcoach.v1.replies"]
    for path in ([*review, "chat claude-opus-5-5"], [*review, "commit"], review + back):
        (span,) = receiver.named(path[-1], trace_id)
        assert receiver.path_to(span) == path
    chat = attributes(receiver.named("chat claude-opus-5-5", trace_id)[0])
    assert (chat["gen_ai.provider.name"], chat["gen_ai.conversation.id"]) == ("anthropic", "run-7")
    assert chat["gen_ai.usage.input_tokens"] > chat["gen_ai.usage.cache_read.input_tokens"] > 0
    old, new = (f"gen_ai.usage.cache_{word}.input_tokens" for word in ("creation", "write"))
    assert chat[new] == chat[old] > 0
    assert "PRIVATE" not in str(receiver.spans)
    assert any(
        json.loads(line).get("trace_id") == trace_id.hex()
        for line in worker.log.read_text().splitlines()
    )

    wanted = {
        "memcoach.backlog.sessions",
        "memcoach.verdict.latency",
        "memcoach.model.tokens",
        "gen_ai.client.token.usage",
    }
    await until(lambda: wanted <= receiver.metrics.keys())
    scraped = worker.get("/metrics")
    assert "memcoach_steps_total" in scraped
    assert "run-7" not in scraped + str(receiver.metrics)


async def test_a_vet_joins_its_requests_trace_and_is_counted_by_outcome(own, model, receiver):
    model.script = shop.judge
    (worker,) = own.add_workers(MEMCOACH_MODEL=MODEL, **receiver.variables)
    url, trace = own.add_gateway(**receiver.variables).url, bytes(15) + b"\7"
    async with httpx2.AsyncClient(base_url=f"{url}/v1/sessions", timeout=LONG) as client:
        await client.post(f"{url}/v1/sessions", json={"id": "s", "task": shop.TASK})
        await client.post("/s/steps?wait=30", json={"observation": shop.LOOKUP.result})
        traced = {"traceparent": f"00-{trace.hex()}-{1:016x}-01"}
        for arguments, wait, headers in ((shop.WRONG, 30, traced), (shop.RIGHT, 0, {})):
            body = {"tool": "refund", "arguments": arguments}
            await client.post(f"/s/vet?wait={wait}", json=body, headers=headers)

    path = ["POST /v1/sessions/{id}/vet", "send memcoach.v1.queries", "vet", "chat claude-opus-5-5"]
    await until(lambda: all(receiver.named(name, trace) for name in path))
    assert receiver.path_to(receiver.named(path[-1], trace)[0]) == path
    assert attributes(receiver.named("vet", trace)[0])["memcoach.vet.outcome"] == "objected"
    assert "amex" not in str(receiver.spans)
    wanted = (
        r'memcoach_vets_total{.*outcome="objected".*} 1',
        r'memcoach_vets_total{.*outcome="passed".*} 1',
        r'memcoach_unvetted_total{.*cause="timeout".*} 1',
        r"memcoach_vet_duration_seconds_count\S* 2",
    )
    await until(lambda: all(re.search(line, worker.get("/metrics")) for line in wanted))


async def test_a_review_of_several_steps_links_to_each_and_content_can_be_turned_on(
    own, model, receiver
):
    own.add_workers()[0].stop()
    traces = [f"{n:032x}" for n in (1, 2, 3)]
    async with httpx2.AsyncClient(
        base_url=own.add_gateway(**receiver.variables).url, timeout=LONG
    ) as client:
        for path, trace in zip(("", "/s/steps", "/s/steps"), traces, strict=True):
            headers = {"traceparent": f"00-{trace}-{1:016x}-01"}
            body = {"id": "s", "task": "Go.", "agent": "PRIVATE"}
            await client.post(f"/v1/sessions{path}", json=body, headers=headers)
    own.add_workers(MEMCOACH_MODEL=MODEL, **receiver.variables, **{CONTENT_VARIABLE: "true"})
    (review,) = await until(lambda: receiver.named("review"))
    assert [link.trace_id.hex() for link in review.links] == traces
    assert receiver.path_to(review) == [
        "POST /v1/sessions/{id}/steps",
        "send memcoach.v1.steps",
        "review",
    ]
    assert (
        "PRIVATE" in attributes(receiver.named("chat claude-opus-5-5")[0])["gen_ai.input.messages"]
    )
