"""What both adapters share, and the commands' refusals. No harness is needed."""

import os
import signal
import subprocess
import sys

import anyio
import pytest

from memcoach import Call, ConfigError, ConnectError
from memcoach.cli import bench
from memcoach.integrations import _benchmark as benchmark
from memcoach.integrations._benchmark import Options, coach_trial, require
from memcoach.wire.labels import wrap_reminder
from tests.rig.commands import run
from tests.rig.model_server import Answer, hang
from tests.rig.servers import free_port
from tests.rig.waiting import MODEL, stored, until


def trial(**options):
    return coach_trial(Options(**options), "fix-git", "Keep the port at 8042.", "", ["bash"])


def test_the_policy_is_the_papers_when_a_model_is_named(monkeypatch):
    assert Options().checked().policy == "rules"
    assert Options(MODEL).with_defaults().policy == "paper"
    assert Options(MODEL, "fleet").with_defaults().policy == "fleet"
    monkeypatch.setenv("MEMCOACH_MODEL", MODEL)
    assert Options().with_defaults() == Options(MODEL, "paper")
    monkeypatch.setenv("MEMCOACH_POLICY", "advisor")
    assert Options().with_defaults() == Options(MODEL, "advisor")
    assert Options(url="nats://coach").with_defaults() == Options(url="nats://coach")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (Options(policy="paper"), "needs a model"),
        (Options(policy="papr"), "no policy 'papr'"),
        (Options("anthropic/claude-opus-4-6"), "Write anthropic:NAME"),
        (Options(MODEL, url="nats://127.0.0.1:9"), "the workers name the model"),
        (Options(wait=0), "over 0 seconds"),
        (Options(vet=-1), "vet must be a number of seconds"),
    ],
)
def test_a_mistake_in_the_options_is_found_before_any_trial(options, cause):
    with pytest.raises(ConfigError, match=cause):
        options.checked()


def test_a_deployment_must_be_there_at_the_start():
    with pytest.raises(ConnectError):
        Options(url=f"nats://127.0.0.1:{free_port()}").checked()


def test_another_version_of_a_harness_is_refused(monkeypatch):
    monkeypatch.setattr(benchmark.metadata, "version", lambda _: "2.4.0")
    with pytest.raises(ConfigError, match=r"needs tau2 1\.0\.1.* has 2\.4\.0.*another package"):
        require("tau2")


async def test_the_report_has_each_reminder_each_failed_review_and_the_cost(model):
    model.script = lambda asked: [("remind", {"text": "Port 8042."})] if asked.silence else None
    async with trial(model=MODEL) as coaching:
        assert await coaching.reminder() == wrap_reminder("Port 8042.")
        model.script = lambda _: Answer(status=400)
        await coaching.session.step(agent="Looking.")
        assert await coaching.reminder() is None
        report = coaching.report()
    assert report["reminders"] == [{"reply": 1, "text": "Port 8042."}]
    assert (report["reviews"], sum(report["degraded"].values())) == (2, 1)
    assert report["cost"] > 0


async def test_a_verdict_that_never_comes_is_counted_as_late(model):
    model.script = hang
    async with trial(model=MODEL, wait=0.05) as coaching:
        assert await coaching.reminder() is None
        assert coaching.report()["degraded"] == {"late": 1}


async def test_a_vet_that_never_comes_is_counted_as_late(model):
    model.script = hang
    async with trial(model=MODEL, vet=0.05) as coaching:
        assert await coaching.warnings("", [Call("bash", {"command": "git push"})]) == {}
        report = coaching.report()
    assert (report["vets"], report["objections"], report["degraded"]) == (1, 0, {"late_vet": 1})


async def test_a_wait_that_the_tasks_time_limit_ends_is_on_the_coachs_account(model):
    model.script = hang
    async with trial(model=MODEL) as coaching:
        with anyio.move_on_after(0.05):
            await coaching.reminder()
        assert coaching.report()["degraded"] == {"late": 1}
        assert coaching.report()["waited"] > 0


async def test_a_coach_in_shadow_mode_does_not_pass_for_a_working_one(monkeypatch):
    monkeypatch.setenv("MEMCOACH_SHADOW", "true")
    async with trial() as coaching:
        await coaching.reminder()
        assert coaching.report()["degraded"] == {"shadow": 1}


async def test_each_attempt_is_a_session_of_its_own_that_ends_with_it(shared, tenant):
    async with trial(url=shared.url, tenant=tenant) as first:
        await first.reminder()
    async with trial(url=shared.url, tenant=tenant) as second:
        assert second.session.id != first.session.id

    async def ended():
        return (await stored(shared, first.session.id, tenant)).state.recap

    await until(ended)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("bench harbor --out runs -- --dataset d", "pip install harbor=="),
        ("bench harbor --out runs -- --agent=oracle", "Leave out --agent=oracle"),
        ("tau2 -- run", "sierra-research/tau2-bench"),
    ],
)
def test_the_commands_say_what_is_wrong(words, cause):
    assert cause in run(*words.split(), status=2).stderr


def test_a_run_is_resumed_only_with_the_coach_that_it_had(tmp_path, monkeypatch):
    ran = []
    monkeypatch.setattr(bench, "require", lambda _: None)
    monkeypatch.setattr(bench, "_run_module", ran.append)

    def start(policy, vet=None):
        bench.bench(
            bench.Harness.TAU2, [], tmp_path, ["airline"], coach_policy=policy, coach_vet=vet
        )

    # The first try left no results.
    start("off")
    start("rules")
    (tmp_path / "coached").mkdir()
    start("rules")
    with pytest.raises(ConfigError, match="coached by rules, not off"):
        start("off")
    with pytest.raises(ConfigError, match="coached by rules, not rules with vets"):
        start("rules", vet=10)
    assert len(ran) == 6


TIDY_HARNESS = """
import pathlib, signal, time
try:
    print("running", flush=True)
    signal.pause()
except KeyboardInterrupt:
    time.sleep(0.5)  # Past the moment at which `subprocess.run` would have killed it.
    pathlib.Path("tidied").touch()
"""


def test_after_ctrl_c_the_harness_has_time_to_remove_its_containers(tmp_path):
    (tmp_path / "tidy.py").write_text(TIDY_HARNESS)
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from memcoach.cli.bench import _run_module; _run_module(['tidy'])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True
    ) as bench:
        bench.stdout.readline()
        os.killpg(bench.pid, signal.SIGINT)
    assert (tmp_path / "tidied").exists()


async def test_a_trial_takes_a_scope_and_labels(shared, tenant):
    async with trial(url=shared.url, tenant=tenant, scope="git", labels={"run": 3}) as coaching:
        await coaching.reminder()
    state = (await stored(shared, coaching.session.id, tenant)).state
    assert (state.scope, state.labels) == ("git", {"run": "3"})
