"""The baseline policy. Mem0 itself is only in the environment of `make test-mem0`."""

import json
import sys
from importlib.util import find_spec

import pytest

import memcoach
from memcoach import Call
from memcoach.integrations._benchmark import Coaching, Options
from tests.rig.commands import run
from tests.rig.waiting import LONG, settled

# Importing it here to find out would load it before its telemetry is turned off.
needs_mem0 = pytest.mark.skipif(not find_spec("mem0"), reason="Mem0 is not installed")

STEPS = [
    ("cat config.yaml", "The database listens on port 5433."),
    ("ls photos", "beach.png dog.png"),
    ("psql", "error: connection to the database refused"),
]


@pytest.mark.skipif(bool(find_spec("mem0")), reason="Mem0 is installed")
async def test_without_its_extra_the_policy_is_refused_at_once():
    async with memcoach.connect() as coach:
        with pytest.raises(memcoach.ConfigError, match="needs the 'mem0' extra"):
            await coach.session("s", "Build it.", policy="mem0").__aenter__()


async def test_a_worker_says_that_it_cannot_run_it(shared, tenant):
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("s", "Build it.", policy="mem0") as session,
    ):
        assert (await settled(session)).degraded == "unknown_policy"


@pytest.mark.mem0
@needs_mem0
async def test_a_benchmarks_agent_gets_its_own_earlier_steps_by_relevance():
    options = Options(policy="mem0").checked()
    async with memcoach.connect() as coach:
        async with coach.session("other", "Count the database's zebras.", policy="mem0") as other:
            await other.reminder(wait=LONG)
        async with coach.session("s", "Tidy up.", policy=options.policy) as session:
            coaching, said = Coaching(session, options), []
            for command, output in STEPS:
                await session.step(calls=[Call("bash", command, output)])
                said.append(await coaching.reminder())
            assert session.verdict.degraded is None
            assert session.check("bash", "psql") is None
            assert (await session.finish()).degraded is None
    assert "first:\n\nStep 1: bash cat config.yaml\nThe database listens on port 5433." in said[-1]
    assert "refused" not in said[-1]
    assert "zebras" not in said[-1]
    assert sys.modules["mem0.memory.telemetry"].MEM0_TELEMETRY is False


@pytest.mark.mem0
@needs_mem0
def test_eval_compares_it_with_the_rules(tmp_path):
    messages = [{"role": "user", "content": "Connect to the database."}]
    for id, (command, output) in enumerate(STEPS):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        call = {"id": str(id), "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(id), "content": output})
    (file := tmp_path / "run.json").write_text(json.dumps(messages))
    run("eval", file, "--policy", "rules", "--policy", "mem0", "--out", tmp_path / "out")
    assert "Memories from this task so far" in (tmp_path / "out/report.html").read_text()
