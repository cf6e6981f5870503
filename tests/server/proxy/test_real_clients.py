"""Real clients, unchanged, each in an empty home and environment, through a proxy on loopback."""

import json
import os
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import anyio
import pytest

from tests.rig.environment import DUMMY_KEY
from tests.rig.model_server import Altered, Answer, ModelServer, in_order
from tests.rig.servers import ModelProxy
from tests.rig.waiting import LONG, stored, until
from tests.server.proxy.proxies import HELD, TAG, proxy_to, seen

pytestmark = [pytest.mark.hosts, pytest.mark.anyio]

ROOT = Path(__file__).parents[3]
MODULES = ROOT / ".venv/clients/node_modules"
TASK, RULE = "Fix the build.", "Never edit vendor/lib.c."
BUILD, LOOK = "sh build.sh", "echo looked"
# The second build is held. The model insists, so it fails again, and that draws a reminder.
COMMANDS = (BUILD, BUILD, BUILD, LOOK)
CODEX_SETTINGS = """
model = "loopback"
model_provider = "memcoach"
sandbox_mode = "danger-full-access"
approval_policy = "never"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{ plugins = false, apps = false }}
[model_providers.memcoach]
name = "memcoach"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
http_headers.x-memcoach-scope = "acme"
"""


def npm_package(name):
    if not (shutil.which("node") and (MODULES / name).exists()):
        pytest.skip(f"{name} is not installed: run infra/scripts/install-clients.sh")
    return MODULES / name


def claude_cli():
    if not (sdk := find_spec("claude_agent_sdk")):
        pytest.skip("claude-agent-sdk, which bundles Claude Code, is not installed")
    return Path(sdk.origin).with_name("_bundled") / "claude"


class Machine:
    def __init__(self, home, model, url):
        self.home, self.model, self.url = home, model, url
        (home / "build.sh").write_text("echo ran >> runs; echo 'error: stale index'; exit 1")

    async def run(self, *command, **variables):
        node = Path(shutil.which("node") or "/").parent
        bare = {"HOME": self.home, "TMPDIR": self.home, "PATH": f"{node}{os.pathsep}{os.defpath}"}
        done = await anyio.run_process(
            list(map(str, command)),
            env={name: str(value) for name, value in (bare | variables).items()},
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            check=False,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    async def claude(self, *arguments, **variables):
        """Returns its last words, and its session's id."""
        printed = await self.run(
            claude_cli(),
            *("-p", *arguments, "--model", "claude-opus-5-5", "--output-format", "json"),
            *("--permission-mode", "default", "--allowedTools", f"Bash({BUILD}),Agent"),
            ANTHROPIC_BASE_URL=self.url,
            ANTHROPIC_API_KEY=DUMMY_KEY,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1,
            **variables,
        )
        result = json.loads(printed)
        return result["result"], result["session_id"]

    async def codex(self, prompt):
        program = npm_package("@openai/codex") / "bin/codex.js"
        (self.home / ".codex").mkdir()
        (self.home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=self.url))
        printed = await self.run(
            program, "exec", "--json", "--skip-git-repo-check", prompt, OPENAI_API_KEY=DUMMY_KEY
        )
        events = list(map(json.loads, printed.splitlines()))
        said = [event["item"]["text"] for event in events if "text" in event.get("item", ())]
        return said[-1], events[0]["thread_id"]

    def was_held_and_reminded(self):
        held, placed = seen(self.model, HELD), seen(self.model)
        reminded = [both - one for both, one in zip(placed, held, strict=True)]
        return (held, reminded, self.model.rejected) == ([0, 0, 1, 1, 1], [0, 0, 0, 1, 1], [])

    @property
    def builds(self):
        return (self.home / "runs").read_text().count("ran")


@pytest.fixture
async def machine(tmp_path, shared):
    with ModelServer() as model:
        async with proxy_to(model.url, shared.url, proxy_wait=LONG, proxy_vet=LONG) as url:
            yield Machine(tmp_path, model, url)


def script(tool, argument):
    return in_order(*([(tool, {argument: command})] for command in COMMANDS), "Stuck.")


async def test_claude_code(machine, shared):
    machine.model.script = script("Bash", "command")
    said, session = await machine.claude(TASK, ANTHROPIC_CUSTOM_HEADERS="x-memcoach-scope: acme")
    assert (said, (await stored(shared, session)).start.scope) == ("Stuck.", "acme")
    assert machine.was_held_and_reminded()
    assert machine.builds == 2


async def test_the_codex_cli(machine, shared):
    machine.model.script = script("exec_command", "cmd")
    said, session = await machine.codex(TASK)
    assert (said, (await stored(shared, session)).start.scope) == ("Stuck.", "acme")
    assert machine.was_held_and_reminded()
    assert machine.builds == 2


@pytest.mark.parametrize("api", ["messages", "chat", "responses"])
async def test_the_vercel_ai_sdk(machine, api, name):
    (machine.home / "node_modules").symlink_to(npm_package("ai").parent)
    shutil.copy(Path(__file__).with_name("vercel_agent.mjs"), machine.home)
    machine.model.script = script("bash", "command")
    variables = {
        f"{provider}_BASE_URL": f"{machine.url}/v1" for provider in ("ANTHROPIC", "OPENAI")
    }
    variables |= {"ANTHROPIC_API_KEY": DUMMY_KEY, "OPENAI_API_KEY": DUMMY_KEY}
    printed = await machine.run("node", "vercel_agent.mjs", api, name, **variables)
    assert json.loads(printed) == {"text": "Stuck.", "ran": [BUILD, BUILD, LOOK]}
    assert machine.was_held_and_reminded()


async def test_claude_codes_subagent_is_a_child_and_its_summary_is_no_step(machine, shared):
    job = {"description": "Look", "prompt": "Look around.", "run_in_background": False}
    look, summary = ("Bash", {"command": LOOK}), "<summary>Some work was done.</summary>"
    delegating = Answer([("Agent", job)], text="Delegating.")
    machine.model.script = in_order(delegating, [look], "Looked.", "Waiting.", summary, "Going on.")
    _, session = await machine.claude(f"{TASK} {RULE}")
    await machine.claude("/compact", "--continue")
    assert (await machine.claude("Go on.", "--continue"))[0] == "Going on."

    detail = await stored(shared, session)
    (child,) = detail.children
    assert (await stored(shared, child)).start.task == "Look around."
    assert not re.search("Look around|TEXT ONLY", str([n.step.user for n in detail.tail]))
    assert [numbered.step.compacted for numbered in detail.tail].count(True) == 1
    assert RULE in machine.model.requests[-1].prompt.partition(TAG)[2]


async def test_a_subagent_of_codex_is_a_child(machine, shared):
    call = {"type": "function_call", "id": "fc_0", "call_id": "call_0", "name": "spawn_agent"}
    call |= {"namespace": "multi_agent_v1", "arguments": '{"message": "Look around."}'}

    async def script(asked):
        if TASK not in asked.prompt:
            return "Looked."
        if not asked.turn:
            return Altered(fields={"output": [call]})
        await until(lambda: any(TASK not in other.prompt for other in machine.model.requests))
        return "Waiting."

    machine.model.script = script
    _, session = await machine.codex(TASK)

    async def children():
        return (await stored(shared, session)).children

    (child,) = await until(children)
    assert (await stored(shared, child)).start.task == "Look around."


async def test_the_readmes_three_lines(tmp_path, lab):
    """With the model and a free port in place of the real ones, and a prompt for `claude`."""
    lines = re.search(r"```sh\n(memcoach proxy.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    serve, export, client = lines.splitlines()
    with ModelServer(in_order(*[[("Bash", {"command": BUILD})]] * 4, "Stuck.")) as model:
        proxy = ModelProxy(tmp_path, {})
        flags = serve.replace("https://api.anthropic.com", model.url).split()[2:-1]
        assert not any("https:" in flag for flag in flags)
        proxy.command = [*proxy.command, *flags]
        lab.launch(proxy).wait()
        machine = Machine(
            tmp_path, model, export.partition("=")[2].replace("8090", str(proxy.port))
        )
        assert (client, (await machine.claude(TASK))[0]) == (claude_cli().name, "Stuck.")
    assert (seen(model)[-1], model.rejected) == (1, [])
