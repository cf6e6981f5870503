"""A model with no known price does not pass for free, and one that is free is not unknown."""

import json

import pytest
from anyio import to_thread
from typer.testing import CliRunner

import memcoach
from memcoach.cli import app
from tests.research.lift.harness_files import harbor_trial, report
from tests.rig.servers import Deployment
from tests.rig.waiting import MODEL, settled

LOCAL = "openai:local"


def said(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert done.exit_code == 0, done.output
    return " ".join(done.output.split())


@pytest.fixture
def recorded(tmp_path):
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "Done."}]
    (file := tmp_path / "run.json").write_text(json.dumps(messages))
    return file


def test_replay_and_eval_say_unknown(model, recorded, tmp_path):
    replayed = said("replay", recorded, "--model", LOCAL)
    assert "input tokens, cost unknown." in replayed
    assert "0 warnings, cost unknown." in replayed
    evaluated = said("eval", recorded, "--model", LOCAL, "--out", tmp_path / "out")
    assert "1 of 1 run done, cost unknown." in evaluated
    assert ">unknown<" in (tmp_path / "out/report.html").read_text()


def test_a_price_of_nothing_is_known(model, recorded, tmp_path):
    (config := tmp_path / "free.toml").write_text(f'[prices."{LOCAL}"]\ninput = 0\noutput = 0')
    assert "unknown" not in said("replay", recorded, "--model", LOCAL, "--config", config)


@pytest.mark.parametrize(("most", "warned"), [(0.1, True), (5, False)])
def test_replay_says_when_its_limit_may_admit_no_call(model, recorded, most, warned):
    printed = said("replay", recorded, "--model", MODEL, "--max-cost", most)
    assert ("may admit no call" in printed) == warned


def test_a_benchmarks_cost_is_unknown(tmp_path):
    metadata = {"n_episodes": 7, "memcoach": report(cost=0) | {"priced": False}}
    harbor_trial(tmp_path / "a", "task", 0.0)
    harbor_trial(tmp_path / "b", "task", 1.0, coached=True, agent_result={"metadata": metadata})
    printed = said("lift", tmp_path / "a", tmp_path / "b")
    assert (printed.count("$0.00"), printed.count("unknown")) == (1, 1)


@pytest.mark.slow
async def test_a_deployment_says_unknown_and_its_numbers_stay_numbers(lab, model, tmp_path):
    config = tmp_path / "memcoach.toml"
    config.write_text('experiment = { name = "trial", arms = { off = 1e-9, fleet = 1 } }')
    deployment = Deployment(
        lab, MEMCOACH_CONFIG=str(config), MEMCOACH_MODEL=LOCAL, **model.variables
    )
    deployment.add_workers()
    async with memcoach.connect(deployment.url) as coach, coach.session("s", "Go.") as session:
        await settled(session)
        assert (session.verdict.cost, session.verdict.priced) == (0, False)
    assert "has no known price" in deployment.workers[0].log.read_text()
    for command in (["sessions"], ["show", "s"], ["lift"]):
        command += ["--redis-url", deployment.redis.url]
        printed = await to_thread.run_sync(said, *command)
        assert ("unknown" in printed, "$" in printed) == (True, False)
        fields = json.loads(await to_thread.run_sync(said, *command, "--json"))
        fields = fields["arms"][0] if "arms" in fields else fields
        assert (fields["cost"], fields["priced"]) == (0, False)
