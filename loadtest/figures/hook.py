"""How long `memcoach hook` takes, from its start to its exit: `python -m loadtest.figures.hook`."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.rig.environment import isolate
from tests.rig.servers import Deployment, Lab

_ROUNDS = 40


def main() -> None:
    isolate()
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        deployment = Deployment(lab)
        deployment.add_workers()
        gateway = deployment.add_gateway()
        os.environ.update(XDG_STATE_HOME=folder, MEMCOACH_GATEWAY_URL=gateway.url)
        transcript = Path(folder, "transcript.jsonl")
        python = [sys.executable, "-P"]
        hook = [*python, "-m", "memcoach", "hook"]
        taken: dict[str, list[tuple[float, float]]] = {}
        for round in range(_ROUNDS):
            runs = {
                "python alone": ([*python, "-c", "pass"], ""),
                **{name: (hook, event) for name, event in _events(round, transcript).items()},
            }
            for name, (command, event) in runs.items():
                taken.setdefault(name, []).append(_time(command, event))
    floor = statistics.median(wall for wall, _ in taken["python alone"])
    print(f"{'ms':<20}{'median':>8}{'p95':>8}{'CPU':>8}{'ratio':>8}  load {os.getloadavg()[0]:.1f}")
    for name, times in taken.items():
        walls, cpus = zip(*times, strict=True)
        median, slow = statistics.median(walls), statistics.quantiles(walls, n=20)[-1]
        cpu = statistics.mean(cpus)
        print(f"{name:<20}{median:>8.0f}{slow:>8.0f}{cpu:>8.0f}{median / floor:>8.1f}")


def _events(round: int, transcript: Path) -> dict[str, str]:
    id = f"call-{round}"
    call = {"tool_name": "Bash", "tool_input": {"command": f"make {round}"}, "tool_use_id": id}
    reply = {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id}]}}
    transcript.write_text(json.dumps(reply))
    events: dict[str, dict[str, object]] = {
        "UserPromptSubmit": {"prompt": "Build it."},
        "PreToolUse": {**call},
        "PostToolUse": {**call},
        "PostToolBatch": {"tool_calls": [call | {"tool_response": "Built.\n" * 300}]},
    }
    known = {"session_id": "benchmark", "transcript_path": str(transcript)}
    return {
        name: json.dumps({"hook_event_name": name, **known, **fields})
        for name, fields in events.items()
    }


def _time(command: list[str], event: str) -> tuple[float, float]:
    """Milliseconds on the clock, and of CPU."""
    cpu, began = _children_cpu(), time.perf_counter()
    done = subprocess.run(command, input=event, capture_output=True, text=True, check=True)
    if done.stderr:
        raise SystemExit(done.stderr)
    return (time.perf_counter() - began) * 1e3, (_children_cpu() - cpu) * 1e3


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    main()
