"""Child processes that end when their parent does."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memcoach.errors import ConfigError, MemcoachError

HOST = "127.0.0.1"

_PR_SET_PDEATHSIG = 1


def find_server(name: str) -> str:
    # Debian puts nats-server in /usr/sbin, which is not on an ordinary user's PATH.
    beside = [f"{folder[:-3]}sbin" for folder in os.get_exec_path() if folder == "/usr/bin"]
    if found := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *beside])):
        return found
    formula = "redis" if name == "redis-server" else name
    raise ConfigError(
        f"{name} is not on PATH. Install it with `sudo apt-get install {name}`"
        f" or `brew install {formula}`."
    )


def choose_port(wanted: int | None, usual: int = 0, flag: str = "") -> int:
    for port in (usual, 0) if wanted is None else (wanted,):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise ConfigError(f"Port {wanted} is in use or not allowed. Choose another {flag}.")


def greets(port: int, request: bytes, answer: bytes | tuple[bytes, ...]) -> bool:
    with socket.create_connection((HOST, port), timeout=1) as connection:
        connection.sendall(request)
        return connection.recv(64).startswith(answer)


@dataclass
class Child:
    name: str
    command: Sequence[object]
    log: Path
    # May raise OSError for "not yet".
    ready: Callable[[], bool]
    environment: Mapping[str, str] | None = None
    process: subprocess.Popen[bytes] | None = None

    @property
    def exited(self) -> bool:
        return self.process is None or self.process.poll() is not None

    def start(self) -> None:
        with self.log.open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches only the parent, which stops the
            # children in order.
            self.process = subprocess.Popen(
                [str(part) for part in self.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.environment,
                start_new_session=True,
                preexec_fn=_die_with_parent,
            )

    def wait_until_ready(self, stop: threading.Event, seconds: float) -> bool:
        """False if `stop` was set first."""
        deadline = time.monotonic() + seconds
        while not self.exited and time.monotonic() < deadline:
            with suppress(OSError):
                if self.ready():
                    return True
            if stop.wait(0.02):
                return False
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-3:])
        raise MemcoachError(f"{self.name} did not start. The end of {self.log}:\n{tail}")

    @staticmethod
    def stop_all(children: Sequence["Child"], seconds: float) -> None:
        processes = [child.process for child in children if child.process]
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + seconds
        for process in processes:
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _die_with_parent() -> None:
    """On Linux, even a parent killed with SIGKILL leaves no child behind."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
