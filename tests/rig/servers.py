"""NATS, Redis and workers as child processes that can be killed, paused and started again."""

import os
import random
import re
import signal
import socket
import sys
import threading
import urllib.request
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self, TypeVar

import redis

from memcoach.cli.processes import HOST, Child, find_server, greets
from memcoach.settings import Settings

P = TypeVar("P", bound="Process")

_taken: set[int] = set()


def free_port() -> int:
    """A port below the kernel's own range, so that no client takes it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(10_000, 22_000)
        if port not in _taken:
            with suppress(OSError), socket.create_server((HOST, port)):
                _taken.add(port)
                return port


class Process(Child):
    port: int

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def wait(self) -> Self:
        self.wait_until_ready(threading.Event(), 90)
        return self

    def restart(self) -> Self:
        self.kill()
        self.start()
        return self.wait()

    def send(self, number: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(number)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self) -> int:
        """SIGTERM, and its exit code."""
        assert self.process
        self.process.terminate()
        return self.process.wait(60)


class Nats(Process):
    def __init__(self, folder: Path, config: str = "") -> None:
        port = self.port = free_port()
        self.url = f"nats://{HOST}:{port}"
        self.folder = folder / f"nats-{port}"
        self.folder.mkdir(parents=True)
        file = self.folder / "nats.conf"
        file.write_text(
            f'listen: "{HOST}:{port}"\nserver_name: n{port}\n'
            f'jetstream {{ store_dir: "{self.folder}" }}\n{config}'
        )
        command = [find_server("nats-server"), "--config", file]
        super().__init__("nats", command, self.folder / "log", lambda: greets(port, b"", b"INFO"))


class Redis(Process):
    def __init__(
        self, folder: Path, config: str = "", *, program: str = "", sentinel: bool = False
    ) -> None:
        port = self.port = free_port()
        self.url = f"redis://{HOST}:{port}"
        self.folder = folder / f"redis-{port}"
        self.folder.mkdir(parents=True)
        file = self.folder / "redis.conf"
        own = "" if sentinel else 'save ""\nappendonly yes\n'
        file.write_text(f'bind {HOST}\nport {port}\ndir "{self.folder}"\n{own}{config}\n')
        command = [program or find_server("redis-server"), file, *["--sentinel"] * sentinel]

        def ready() -> bool:
            return greets(port, b"PING\r\n", (b"+PONG", b"-NOAUTH"))

        super().__init__("redis", command, self.folder / "log", ready)

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url, decode_responses=True)


class Worker(Process):
    service = "worker"

    def __init__(self, folder: Path, variables: Mapping[str, str]) -> None:
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        command = [sys.executable, "-m", "memcoach", self.service, "--port", self.port]
        log = folder / f"{self.service}-{self.port}.log"
        super().__init__(
            self.service, command, log, lambda: bool(self.get("/readyz")), os.environ | variables
        )

    def get(self, path: str) -> str:
        with urllib.request.urlopen(self.url + path, timeout=5) as response:
            return str(response.read().decode())

    def figure(self, metric: str) -> float | None:
        """The metric's first value, if it has one."""
        found = re.search(rf"^{metric}\S* (\S+)", self.get("/metrics"), re.M)
        return float(found[1]) if found else None


class Gateway(Worker):
    service = "gateway"


class ModelProxy(Worker):
    service = "proxy"


class Lab(ExitStack):
    """Owns processes, and kills each when it closes. If `strict`, none may have logged a crash."""

    def __init__(self, folder: Path, *, strict: bool = True) -> None:
        super().__init__()
        self.folder, self._strict = folder, strict

    def launch(self, process: P) -> P:
        """Starts it. `wait()` then waits until it is ready."""
        if self._strict:
            self.callback(_check_log, process.log)
        self.callback(process.kill)
        process.start()
        return process


def _check_log(log: Path) -> None:
    text = log.read_text(errors="replace")
    _, found, rest = text.partition("Traceback (most recent call last)")
    assert not found, f"{log} has a traceback{rest[:4000]}"


class Deployment:
    """Workers on a NATS and a Redis. A server that `variables` gives no URL for is started."""

    def __init__(self, lab: Lab, **variables: str) -> None:
        self.lab, self.variables = lab, variables
        self.workers: list[Worker] = []
        if "MEMCOACH_NATS_URL" not in variables:
            self.nats = lab.launch(Nats(lab.folder)).wait()
            variables["MEMCOACH_NATS_URL"] = self.nats.url
        if "MEMCOACH_REDIS_URL" not in variables:
            self.redis = lab.launch(Redis(lab.folder)).wait()
            variables["MEMCOACH_REDIS_URL"] = self.redis.url

    @property
    def settings(self) -> Settings:
        return Settings(nats_url=self.url, redis_url=self.variables["MEMCOACH_REDIS_URL"])

    @property
    def url(self) -> str:
        return self.variables["MEMCOACH_NATS_URL"]

    def add_workers(self, count: int = 1, **variables: str) -> list[Worker]:
        """Starts them all at once."""
        added = [
            self.lab.launch(Worker(self.lab.folder, self.variables | variables))
            for _ in range(count)
        ]
        self.workers += added
        return [worker.wait() for worker in added]

    def add_gateway(self, **variables: str) -> Gateway:
        return self.lab.launch(Gateway(self.lab.folder, self.variables | variables)).wait()

    def add_proxy(self, **variables: str) -> ModelProxy:
        return self.lab.launch(ModelProxy(self.lab.folder, self.variables | variables)).wait()

    def keys_without_expiry(self) -> list[str]:
        with self.redis.client() as client:
            return keys_without_expiry(client)


def keys_without_expiry(client: redis.Redis) -> list[str]:
    keys = list(client.scan_iter(count=1000))
    pipeline = client.pipeline(transaction=False)
    for key in keys:
        pipeline.pttl(key)
    return [key for key, ttl in zip(keys, pipeline.execute(), strict=True) if ttl == -1]
