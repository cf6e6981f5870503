"""Records the installed release: `python -m tests.releases.record NUMBER`.

Run it once, with the release and its `dev` and `hosts` extras installed. Never edit what it wrote.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import anyio
import nats
from nats.aio.msg import Msg

from tests.releases import dump, scenario, surface
from tests.releases.dump import Json, write_lines
from tests.rig.commands import MEMCOACH, lines, run
from tests.rig.environment import isolate
from tests.rig.model_server import ModelServer
from tests.rig.servers import Deployment, Lab

_MODEL = "anthropic:claude-opus-5-5"
_TENANTS = ("default", "trial", "thrifty", "recorded")
_JSON_COMMANDS = (
    "replay run.json",
    "export run.json --policy paper --test-share 0 --out export",
    "eval run.json --policy off --reference rules --out eval",
    "lift baseline.json coached.json",
)


async def record(folder: Path, lab: Lab, model: ModelServer) -> None:
    folder.mkdir()
    (folder / "settings.toml").write_text(scenario.SETTINGS)
    (folder / "terse.txt").write_text("Keep the bank, then remind or stay silent.\n")
    variables = {"MEMCOACH_CONFIG": str(folder / "settings.toml"), "MEMCOACH_DRAIN": "0.1"}
    os.environ.update(model.variables)
    for name, part in (surface.PARTS | {"adapters": surface.adapters}).items():
        _write_surface(folder, name, part())
    for name in ("verdict", "error"):
        write_lines(folder / f"{name}.schema.json", [surface.message_schemas()[name]])
    await _stored(folder, Deployment(lab, **variables), model)
    await _messages(folder, Deployment(lab, **variables), model)
    _files(folder, lab.folder / "files", model)


async def _stored(folder: Path, deployment: Deployment, model: ModelServer) -> None:
    deployment.add_workers()
    agents, variables = scenario.Agents(deployment, model), deployment.variables
    _hook(folder / "hook", deployment.add_gateway().url, deployment.lab.folder)
    await agents.leave_sessions()
    await agents.leave_work_undone()
    await dump.save(deployment, folder / "stored")
    printed = []
    for tenant in _TENANTS:
        ids = sorted(row["session"] for row in lines("sessions", "--tenant", tenant, **variables))
        for command in (["sessions"], ["show", *ids], *[["lift"]] * (tenant == "trial")):
            arguments = [*command, "--tenant", tenant]
            printed.append({"arguments": arguments, "lines": lines(*arguments, **variables)})
    write_lines(folder / "stored" / "printed.jsonl", printed)
    run("export", "--tenant=recorded", "--test-share=0", "--out", folder / "export", **variables)


async def _messages(folder: Path, deployment: Deployment, model: ModelServer) -> None:
    (worker,), gateway = deployment.add_workers(), deployment.add_gateway()
    agents, heard = scenario.Agents(deployment, model), list[Json]()

    async def keep(message: Msg) -> None:
        # A step's reply subject is only the inbox for JetStream's ack.
        reply = message.reply if message.reply.startswith("memcoach.") else ""
        sent = {"subject": message.subject, "reply": reply, "headers": message.headers}
        heard.append(sent | {"data": message.data.decode()})

    async with await nats.connect(deployment.url) as client:
        await client.subscribe("memcoach.v1.>", cb=keep)
        await client.flush()
        await agents.send_every_message()
    write_lines(folder / "messages.jsonl", heard)

    # A refused message and a missing one, so that their metrics show.
    await agents.publish("faulty", type="unheard-of")
    await agents.publish("faulty", type="step", writer="w", seq=2)
    await scenario.until(lambda: "memcoach_missing_total" in worker.get("/metrics"))
    gateway.get("/v1/fleet")
    _write_surface(folder, "routes", surface.routes(json.loads(gateway.get("/openapi.json"))))
    for name, service in (("worker", worker), ("gateway", gateway)):
        _write_surface(folder, f"{name}_metrics", surface.metrics(service.get("/metrics")))


def _hook(folder: Path, url: str, scratch: Path) -> None:
    """Stops between a call's failure and the end of its batch, which only a note connects."""
    events: list[Json] = [
        {"hook_event_name": "UserPromptSubmit", "prompt": scenario.TASK},
        {"hook_event_name": "PostToolUseFailure", "tool_use_id": "call-1"},
        {"hook_event_name": "PostToolUse", "tool_use_id": "call-2"},
        {"hook_event_name": "UnheardOf"},
    ]
    for event in events:
        subprocess.run(
            [*MEMCOACH, "hook", "--url", url, "--wait", "30"],
            input=json.dumps(event | {"session_id": "hook/1"}).encode(),
            env=os.environ | {"XDG_STATE_HOME": str(folder), "CLAUDE_PROJECT_DIR": str(scratch)},
            capture_output=True,
            check=True,
        )
    run("install-hook", scratch, "--shared", "--wait", "1")
    shutil.copy(scratch / ".claude" / "settings.json", folder)


def _files(folder: Path, scratch: Path, model: ModelServer) -> None:
    for name, content in _inputs().items():
        write_lines(folder / "inputs" / name, [content])
    shutil.copytree(folder / "inputs", scratch)
    printed = (surface.output(line, lines(*line.split(), cwd=scratch)) for line in _JSON_COMMANDS)
    _write_surface(folder, "output", (field for fields in printed for field in fields))
    shutil.copy(scratch / "export" / "pivots.jsonl", folder / "export" / "paper-pivots.jsonl")
    model.script = lambda asked: [("remind", {"text": "Mind make."})] * ("remind" in asked.tools)
    run("eval", "run.json", "--policy=paper", "--model", _MODEL, "--out=kept", cwd=scratch)
    shutil.copytree(scratch / "kept", folder / "eval", ignore=shutil.ignore_patterns("*.html"))


def _inputs() -> Mapping[str, object]:
    """A run that repeats a failure, and two results in tau2-bench's form."""
    messages: list[Json] = [{"role": "user", "content": scenario.TASK}]
    steps = [("ls", "Makefile"), ("pwd", "/app"), ("id", "root")]
    for number, (command, result) in enumerate(steps + [("make", "Error: stale index")] * 3):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        call = {"id": f"c{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    def results(agent: str, solved: int) -> Json:
        info = {
            "agent_info": {"implementation": agent, "llm": "a-model"},
            "environment_info": {"domain_name": "airline"},
        }
        simulations = [
            {"task_id": str(task), "reward_info": {"reward": reward}, "messages": []}
            for task, reward in enumerate([1] * solved + [0] * (10 - solved))
        ]
        return {"info": info, "tasks": [], "simulations": simulations}

    return {
        "run.json": [{"task_id": 1, "reward": 0, "traj": messages}],
        "baseline.json": results("llm_agent", 4),
        "coached.json": results("memcoach", 7),
    }


def _write_surface(folder: Path, name: str, described: surface.Described) -> None:
    write_lines(folder / "surface" / f"{name}.jsonl", dict(described).items())


if __name__ == "__main__":
    isolate()
    with tempfile.TemporaryDirectory() as temporary, Lab(Path(temporary)) as lab:
        target = Path(__file__).with_name(str(int(sys.argv[1])))
        anyio.run(record, target, lab, lab.enter_context(ModelServer()))
        head = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"])
        (target / "commit").write_bytes(head)
