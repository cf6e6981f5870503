"""docs/using/integrations.md: its examples on the loopback model, and its stated versions."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

import pytest

import memcoach
from tests.rig.model_server import ModelServer, in_order

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/using/integrations.md").read_text()
PREAMBLE, *PROGRAMS = re.findall(r"```python\n(.*?)```", PAGE, re.S)
# Claude Code's commands are run with its own tests.
(MINI,) = re.findall(r"```sh\n(mini .*?)```", PAGE, re.S)
HOSTS = re.findall(r"^\| \[(.*?)\]\(#.*?\) \| (.*?) \| (.*?) \|", PAGE, re.M)


def stubborn(asked):
    """An agent that makes one failing call twice."""
    shell = next((name for name in asked.tools if name.lower() == "bash"), None)
    if shell and asked.turn < 2:
        # Claude Code would ask for permission to run a script.
        return [(shell, {"command": "ls nowhere" if shell == "Bash" else "sh build.sh"})]
    if "COMPLETE_TASK" in asked.prompt:
        return [(shell, {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})]
    return "Done."


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """Gives the environment. Whatever runs in it must have been warned by the coach."""
    for host in ("agents", "claude_agent_sdk", "langchain", "minisweagent", "pydantic_ai"):
        pytest.importorskip(host)
    monkeypatch.chdir(tmp_path)
    with ModelServer(stubborn) as model:
        quiet = ("DO_NOT", "LANGSMITH_", "LITELLM_", "MSWEA_", "OPENAI_AGENTS_", "PYDANTIC_AI_")
        yield {name: value for name, value in os.environ.items() if name.startswith(quiet)} | {
            **model.variables,
            "HOME": str(tmp_path),
            "TMPDIR": str(tmp_path),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
            "PYTHONPATH": str(Path(memcoach.__file__).parents[1]),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
    assert model.rejected == []
    assert any("was held back" in asked.prompt for asked in model.requests)


@pytest.mark.hosts
@pytest.mark.parametrize(
    "code", PROGRAMS, ids=lambda code: re.search(r"integrations\.(\w+)", code)[1]
)
def test_a_program_is_coached(code, empty_home):
    with mock.patch.dict(os.environ, empty_home, clear=True):
        exec(PREAMBLE + code, {"__name__": "__main__"})


@pytest.mark.hosts
@pytest.mark.parametrize(("policy", "summaries"), [("rules", 0), ("off", 1)])
def test_the_brief_takes_the_place_of_langchains_summary(policy, summaries, model, monkeypatch):
    pytest.importorskip("langchain")
    monkeypatch.setenv("MEMCOACH_POLICY", policy)
    turns = in_order(*([("bash", {"command": f"make part{n}"})] for n in range(21)), "Done.")
    model.script = lambda asked: turns(asked) if asked.tools else "The model's summary."
    (code,) = (code for code in PROGRAMS if "summarizer=" in code)
    exec(PREAMBLE + code, {"__name__": "__main__"})
    assert sum(not asked.tools for asked in model.requests) == summaries
    opening = str(model.requests[-1].messages[0])
    for part in ["The model's summary."] if summaries else ["vendor/lib.c", "`make part0` failed"]:
        assert part in opening


@pytest.mark.hosts
def test_the_mini_command_is_coached(empty_home):
    confirmations = "\n" * 9
    done = subprocess.run(
        ["sh", "-ec", MINI], env=empty_home, input=confirmations, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "memcoach session: mini-" in done.stdout


@pytest.mark.hosts
def test_the_stated_claude_code_is_the_one_that_the_sdk_bundles():
    version = pytest.importorskip("claude_agent_sdk._cli_version").__cli_version__
    assert ("Claude Code", "None", version) in HOSTS


def test_only_documented_names_are_exported():
    package = Path(memcoach.__file__).with_name("integrations")
    exported = {
        (".".join(path.relative_to(package).with_suffix("").parts).removesuffix(".__init__"), name)
        for path in package.rglob("*.py")
        for names in re.findall(r"^__all__ = (.*)", path.read_text(), re.M)
        for name in ast.literal_eval(names)
    }
    pages = PAGE + (ROOT / "docs/judging/benchmarks.md").read_text()
    assert ("langchain", "CoachMiddleware") in exported
    for module, name in exported:
        assert re.search(rf"integrations\.{module}\b.*\b{name}\b", pages), (module, name)


def test_every_stated_version_is_the_pinned_one_and_every_extra_installs_its_host():
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    libraries = [row for row in HOSTS if row[0] != "Claude Code"]
    assert len(libraries) == 7
    for _, extra, tested in libraries:
        stated = re.findall(r"`(.*?)` ([\d.]+)", tested)
        assert {f"{name}=={version}" for name, version in stated} <= set(pins)
        assert extras[extra.strip("`")][0].startswith(stated[0][0])
