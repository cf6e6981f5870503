"""Shadow mode, the assignment to arms, and what is kept of an experiment and of its reviews."""

from collections import Counter

import pytest

import memcoach
from memcoach import Call
from memcoach.server.store.results import experiments, results
from memcoach.settings import Experiment, load_settings
from memcoach.wire.subjects import Address
from tests.rig.commands import lines
from tests.rig.servers import Deployment, Lab
from tests.rig.waiting import LONG, MODEL, forget, settled, store_of, stored, stream_of, until

TASK = "Build it. Never push to main."
MAKE = {"command": "make"}
FAILING = Call("bash", MAKE, "error: the index is stale", failed=True)
NO_JQ = Call("bash", {"command": "jq . a"}, "bash: jq: command not found", failed=True)
TRIAL = Experiment("trial 1.0", {"off": 1, "rules": 1})
CONFIG = """
policy = "rules"
[tenants.watched]
shadow = true
[tenants.tried.experiment]
name = "trial 1.0"
arms = { off = 1, rules = 1 }
[tenants.recorded]
record_reviews = true
"""


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, model_server):
    folder = tmp_path_factory.mktemp("experiments")
    (folder / "memcoach.toml").write_text(CONFIG)
    with Lab(folder) as lab:
        deployment = Deployment(
            lab,
            MEMCOACH_CONFIG=str(folder / "memcoach.toml"),
            MEMCOACH_MODEL=MODEL,
            **model_server.variables,
        )
        deployment.add_workers()
        yield deployment
        assert deployment.keys_without_expiry() == []


def in_arm(arm, prefix):
    names = (f"{prefix}-{n}" for n in range(100))
    return next(name for name in names if TRIAL.arm(Address.of("tried", name)) == arm)


async def stumble(session):
    """Everything that the agent is told while it makes the same mistakes again."""
    told = []
    for call in (FAILING, FAILING, NO_JQ, NO_JQ):
        told.append(session.check(call.tool, call.arguments))
        await session.step(calls=[call])
        told.append(await session.reminder(wait=LONG))
    await session.step(agent="Summary.", compacted=True)
    told.append(await session.reminder(wait=LONG))
    return [item.text for item in told if item]


async def rows(deployment):
    async with store_of(deployment) as store:
        found = [row async for row in results(store, "tried", TRIAL.name)]
    return sorted(found, key=lambda row: row.started_at)


def test_arms_get_their_share_and_a_session_keeps_its_arm_in_every_release():
    three = Experiment("a", {"off": 1, "rules": 3, "fleet": 6})
    arms = [three.arm(Address.of("default", f"run-{n}")) for n in range(10_000)]
    shares = {arm: count / len(arms) for arm, count in Counter(arms).items()}
    assert shares == pytest.approx({"off": 0.1, "rules": 0.3, "fleet": 0.6}, abs=0.015)
    assert "".join(arm[0] for arm in arms[:20]) == "rffrforffoffofoforff"
    renamed = Experiment("b", three.arms)
    reordered = Experiment("a", dict(reversed(three.arms.items())))
    assert [reordered.arm(Address.of("default", f"run-{n}")) for n in range(20)] == arms[:20]
    same = sum(arm == renamed.arm(Address.of("default", f"run-{n}")) for n, arm in enumerate(arms))
    assert same / len(arms) == pytest.approx(0.1**2 + 0.3**2 + 0.6**2, abs=0.02)


@pytest.mark.parametrize(
    ("arms", "complaint"),
    [
        ("{ off = 1 }", "length >= 2"),
        ("{ off = 1, rules = 0 }", "> 0"),
        ("{ off = 1, rules = nan }", "> 0"),
        ("{ rules = 1, fleet = 1 }", "Set `control` to one of the arms: rules, fleet"),
        ("{ off = 1, flet = 1 }", "no policy 'flet'"),
        ("{ off = 1, fleet = 1 }", "needs a model"),
    ],
)
def test_an_experiment_that_cannot_run_is_refused(tmp_path, arms, complaint):
    (tmp_path / "m.toml").write_text(f'[experiment]\nname = "a"\narms = {arms}\n')
    with pytest.raises(memcoach.ConfigError, match=complaint):
        load_settings(tmp_path / "m.toml").check_policies(has_model=False)


async def test_shadow_records_all_that_a_live_agent_is_told_and_tells_none_of_it(deployment):
    async with memcoach.connect(deployment.url) as coach, coach.session("s", TASK) as live:
        told = await stumble(live)
    async with (
        memcoach.connect(deployment.url, tenant="watched") as coach,
        coach.session("s", TASK) as session,
        session.child("child", "Help.") as child,
    ):
        assert await stumble(session) == await stumble(child) == []
        assert (session.verdict.muted, session.verdict.decision) == ("shadow", "remind")
    recorded = []
    for record in (await stored(deployment, "s", "watched")).reviews:
        recorded += [item.text for item in record.withheld]
        recorded += [record.reminder.text] if record.reminder else []
        assert record.shown == []
    assert recorded == told
    assert len(told) >= 4


async def test_in_shadow_a_ban_is_recorded_and_holds_nothing(deployment):
    push = Call("bash", {"command": "git push"}, "", failed=False)
    async with (
        memcoach.connect(deployment.url, tenant="watched") as coach,
        coach.session("banned", "Never push.") as session,
    ):
        assert session.check(push.tool, push.arguments) is None
        await session.step(calls=[push])
        assert await session.reminder(wait=LONG) is None
    record = (await stored(deployment, "banned", "watched")).reviews[-1]
    assert ["Never push." in item.text for item in record.withheld] == [True]
    assert record.reminder is None


async def test_an_agent_set_to_shadow_is_not_warned_while_the_coach_is_down(nowhere, monkeypatch):
    monkeypatch.setenv("MEMCOACH_SHADOW", "true")
    async with (
        memcoach.connect(nowhere) as coach,
        coach.session("s", TASK) as session,
    ):
        await session.step(calls=[FAILING])
        assert session.check("bash", MAKE) is None


async def test_nor_is_one_whose_earlier_session_was_in_shadow(deployment, no_flush):
    async with memcoach.connect(deployment.url, tenant="watched") as coach:
        async with coach.session("earlier") as session:
            assert session.verdict.muted
        await coach._link._bus.close()
        async with coach.session("later") as session:
            await session.step(calls=[FAILING])
            assert session.check("bash", MAKE) is None


async def test_an_embedded_coach_keeps_to_shadow_and_replay_does_not(monkeypatch, tmp_path):
    monkeypatch.setenv("MEMCOACH_SHADOW", "true")
    async with memcoach.connect() as coach, coach.session("s", TASK) as session:
        assert await stumble(session) == []
    failure = '{"role": "assistant", "content": "```bash\\nmake\\n```"},'
    failure += '{"role": "user", "content": "<returncode>2</returncode>error: stale"}'
    (tmp_path / "run.json").write_text(
        f'[{{"role": "user", "content": "Go."}},{failure},{failure}]'
    )
    replayed = lines("replay", tmp_path / "run.json")
    assert replayed[-1]["reminder"]


async def test_a_holdout_gets_nothing_and_results_outlive_their_sessions(deployment, model):
    held_out, coached = in_arm("off", "a"), in_arm("rules", "a")
    async with memcoach.connect(deployment.url, tenant="tried") as coach:
        async with coach.session(held_out, TASK) as session:
            assert await stumble(session) == []
            assert (session.verdict.muted, session.verdict.decision) == ("off", "skipped")
            async with session.child(in_arm("rules", "child"), "Help.") as child:
                assert await stumble(child) == []
            await session.finish(score=0.25)
        async with coach.session(coached, TASK) as session:
            assert await stumble(session)
        async with coach.session("its own choice", TASK, policy="rules") as session:
            await session.finish(score=1)
        assert (await stored(deployment, held_out, "tried")).state.bank.entries == ()

        kept = await rows(deployment)
        assert [(r.arm, r.control, r.child, r.finished, r.score, r.steps) for r in kept] == [
            ("off", True, False, True, 0.25, 5),
            ("off", True, True, False, None, 5),
            ("rules", False, False, False, None, 5),
        ]
        assert [row.reminders > 0 for row in kept] == [False, False, True]

        await forget(deployment, held_out, "tried")
        assert await rows(deployment) == kept
        async with coach.session(held_out, "The id is used again.") as session:
            await settled(session)
    assert (await rows(deployment))[:-1] == kept
    async with store_of(deployment) as store:
        assert await experiments(store, "tried") == [TRIAL.name]
        assert await experiments(store, "default") == []
    assert model.requests == []


async def test_only_a_tenant_that_asked_has_its_reviews_recorded_until_erased(deployment, model):
    for tenant in ("default", "recorded"):
        async with (
            memcoach.connect(deployment.url, tenant=tenant) as coach,
            coach.session("r", "Log in with password=hunter2hunter2", policy="paper") as session,
        ):
            await settled(session)
            await session.finish(score=1)

    async with stream_of(deployment) as stream:

        async def read(tenant="recorded"):
            return [recording async for recording in stream.recordings.read(tenant)]

        async def both():
            return found if len(found := await read()) == 2 else None

        review, end = await until(both)
        assert [e.request.prompt for e in review.exchanges] == [
            asked.prompt for asked in model.requests[2:]
        ]
        assert "hunter2" not in repr(review)
        assert (review.review_input.state.started, review.finished, end.score) == (False, False, 1)
        assert await read("default") == []
        await forget(deployment, "r", "recorded")
        assert await read() == []
