"""Runs commands in a harness's own Python, with this checkout's memcoach and a loopback model."""

import json
import os
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from tests.rig import commands
from tests.rig.prompt_cache import blocks_of

ROOT = Path(__file__).parents[3]
AGENT, COACH = "claude-sonnet-4-5", "claude-opus-4-6"

# Beside what `tests.rig.environment` turns off. tau2-bench would take keys from a .env file.
_OFFLINE = {"HARBOR_TELEMETRY": "off", "HF_HUB_OFFLINE": "1", "PYTHON_DOTENV_DISABLED": "1"}


def python_of(variable):
    if not (python := os.environ.get(variable)):
        pytest.skip(
            f"{variable} does not name the harness's Python: see docs/judging/benchmarks.md"
        )
    return Path(python).absolute()


def run_in(python, folder, server, *arguments, status=0):
    own = {"HOME": str(folder), "PYTHONPATH": f"{ROOT / 'services'}:{ROOT}"}
    done = subprocess.run(
        [python, *map(str, arguments)],
        cwd=folder,
        env=os.environ | _OFFLINE | server.variables | own,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=280,
    )
    assert done.returncode == status, done.stdout
    assert server.rejected == []
    return done.stdout


def documented(start):
    """The words of the shell command in docs/judging/benchmarks.md that opens with `start`."""
    return commands.documented("judging/benchmarks.md", start)[0]


def asked_of(server, model, containing=""):
    return [a for a in server.requests if a.body["model"] == model and containing in a.prompt]


def last_message(asked):
    blocks = blocks_of({"messages": asked.messages[-1:]})
    return "\n".join(block.get("text") or json.dumps(block) for block in blocks)


def append_only(requests):
    """Whether each request holds all of the one before, unchanged but for cache marks."""
    histories = [
        [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks_of(a.body)]
        for a in requests
    ]
    return all(later[: len(earlier)] == earlier for earlier, later in pairwise(histories))
