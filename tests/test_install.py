import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.commands import run
from tests.trajectories.samples import OPENAI

ROOT = Path(__file__).parents[1]
SERVER_LIBRARIES = {
    "anthropic",
    "openai",
    "redis",
    "starlette",
    "structlog",
    "uvicorn",
    "aiohttp",
    "opentelemetry.sdk",
}


def test_importing_the_sdk_loads_no_server_library():
    code = "import sys, memcoach.testing; from memcoach import *; print(*sys.modules)"
    assert SERVER_LIBRARIES.isdisjoint(run("-c", code, program=[sys.executable]).stdout.split())


@pytest.mark.timeout(280)
def test_a_plain_install_of_the_wheel_runs_outside_the_checkout(tmp_path):
    python = tmp_path / "venv" / "bin" / "python"
    for command in (
        [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path],
        [sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"],
    ):
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    install = ["-m", "pip", "--python", python, "install", "-c", ROOT / "constraints.txt"]
    run(*install, *tmp_path.glob("*.whl"), program=[sys.executable])

    installed = {"program": [python.with_name("memcoach")], "cwd": tmp_path}
    (tmp_path / "run.json").write_text(json.dumps(OPENAI))
    assert "Solved" in run("demo", **installed).stdout
    assert "1 run, 2 steps" in run("replay", "run.json", **installed).stdout
    for command in (["up"], ["worker"], ["gateway"], ["sessions"], ["show", "s"], ["forget", "s"]):
        assert "'server' extra" in run(*command, status=2, **installed).stderr
    assert (
        "'anthropic' extra"
        in run("replay", "run.json", "--model", "anthropic:x", status=2, **installed).stderr
    )
    assert "install-hook" in run("--help", **installed).stdout
    assert "'eval' extra" in run("eval", "run.json", status=2, **installed).stderr
    packaged = {path.name for path in (tmp_path / "venv").rglob("memcoach/**/*")}
    assert {"fleet.txt", "commit.lua", "compact.jinja", "py.typed"} <= packaged
