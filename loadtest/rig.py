"""A private deployment to put load on, and what its processes use."""

import os
import platform
import statistics
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from memcoach.cli.processes import HOST
from tests.rig.environment import model_variables
from tests.rig.servers import Deployment, Lab, Process, free_port

MODEL = "anthropic:claude-opus-5-5"


@contextmanager
def private_lab() -> Iterator[Lab]:
    with (
        tempfile.TemporaryDirectory(prefix="memcoach-load-") as folder,
        Lab(Path(folder), strict=False) as lab,
    ):
        yield lab


@contextmanager
def rig(workers: int, model_latency: float | None = None, **variables: str) -> Iterator[Deployment]:
    with private_lab() as lab:
        if model_latency is not None:
            port = free_port()
            launch_module(lab, "loadtest.model", port, model_latency)
            variables |= model_variables(f"http://{HOST}:{port}") | {"MEMCOACH_MODEL": MODEL}
        deployment = Deployment(lab, **variables)
        deployment.add_workers(workers)
        yield deployment


@contextmanager
def collector() -> Iterator[dict[str, str]]:
    """Takes traces and drops them. Gives the variables that send them there."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(200)
            self.end_headers()

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{HOST}:{server.server_port}"}
        server.shutdown()


def launch_module(
    lab: Lab, module: str, *arguments: object, variables: Mapping[str, str] = {}
) -> Process:
    log = lab.folder / f"{module}-{free_port()}.log"
    command = [sys.executable, "-m", module, *arguments]
    process = Process(
        module, command, log, lambda: "ready" in log.read_text(), {**os.environ, **variables}
    )
    return lab.launch(process).wait()


def cpu_seconds(processes: Sequence[Process]) -> float:
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def largest_memory(processes: Sequence[Process]) -> int:
    return max((psutil.Process(process.pid).memory_info().rss for process in processes), default=0)


def redis_bytes(deployment: Deployment) -> int:
    """What the keys take, as the allocator counts it."""
    with deployment.redis.client() as client:
        pipeline = client.pipeline(transaction=False)
        for key in set(client.scan_iter(count=5000)):
            pipeline.memory_usage(key, samples=0)
        return sum(filter(None, pipeline.execute()))


def percentile(values: Sequence[float], rank: int) -> float:
    if len(values) < 2:
        return values[0] if values else 0.0
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
