"""Runs the real command line."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

MEMCOACH = [sys.executable, "-m", "memcoach"]


def run(*arguments, status=0, program=MEMCOACH, cwd=None, **variables):
    done = subprocess.run(
        [*program, *map(str, arguments)],
        env=os.environ | variables,
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def lines(*arguments, **variables):
    return [json.loads(line) for line in run(*arguments, "--json", **variables).stdout.splitlines()]


@contextmanager
def up(data, *flags):
    """Yields the process, and the variables that it says to export."""
    command = [
        *MEMCOACH,
        "up",
        "--data",
        data,
        "--nats-port",
        0,
        "--redis-port",
        0,
        "--port",
        0,
        *flags,
    ]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = "".join(takewhile(lambda line: "Ctrl-C" not in line, process.stdout))
            yield process, dict(re.findall(r"export (\w+)=(\S+)", printed))
        finally:
            process.send_signal(signal.SIGINT)


def documented(page, start):
    """The words of each shell command on a page of the docs that opens with `start`."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text().replace("\\\n", " ")
    return [line.split() for line in text.splitlines() if line.lstrip().startswith(start)]
