"""From sessions on real servers to what the command and the gateway say of them."""

import secrets

import httpx2
import pytest

from memcoach.server.listing import ListQuery
from memcoach.server.store.finding import list_sessions
from memcoach.settings import Experiment
from tests.research.lift.traffic import NEVER, run_sessions
from tests.rig.commands import lines, run
from tests.rig.servers import Deployment
from tests.rig.waiting import store_of, until

TRIAL = Experiment("spring/[b]é.1", {"off": 1, "rules": 1})
CONFIG = f"""
idle_expiry = 3
experiment = {{ name = "{TRIAL.name}", arms = {{ off = 1, rules = 1 }} }}
"""
ENDINGS = {"off": [1] * 5 + [0] * 11 + [None] + [NEVER] * 3, "rules": [1] * 18 + [0, NEVER]}
TOKENS = {who: secrets.token_hex(12) for who in ("a.b:operator", "a.b:agent", "other:operator")}


@pytest.mark.slow
async def test_lift_is_right_after_the_sessions_have_expired(lab, tmp_path):
    (config := tmp_path / "memcoach.toml").write_text(CONFIG, encoding="utf-8")
    tokens = ",".join(f"{who}:{token}" for who, token in TOKENS.items())
    deployment = Deployment(lab, MEMCOACH_CONFIG=str(config), MEMCOACH_TOKENS=tokens)
    deployment.add_workers()
    await run_sessions(deployment.url, "a.b", TRIAL, ENDINGS)
    gateway = deployment.add_gateway()

    async def all_expired():
        return not (await list_sessions(store, "a%2Eb", ListQuery())).sessions

    async with store_of(deployment) as store:
        await until(all_expired)

    (report,) = lines("lift", "--tenant", "a.b", **deployment.variables)
    fields = "arm", "sessions", "scored", "unscored", "abandoned", "running", "steps"
    assert [[arm[field] for field in fields] for arm in report["arms"]] == [
        ["off", 20, 16, 1, 3, 0, 2],
        ["rules", 20, 19, 0, 1, 0, 2],
    ]
    assert [arm["success"]["value"] for arm in report["arms"]] == [0.25, 0.9]
    found = report["arms"][1]["comparison"]
    assert (found["finding"], found["difference"]["value"]) == ("better", pytest.approx(0.65))

    # With no settings, the command cannot know that the sessions have expired, and waits the usual
    # hour before it counts them as abandoned.
    redis = "--redis-url", deployment.redis.url
    printed = run("lift", "--tenant", "a.b", "--experiment", TRIAL.name, *redis).stdout
    assert TRIAL.name in printed
    assert ["off", "16", "1", "0", "3"] in [line.split()[:5] for line in printed.splitlines()]

    def get(who, **query):
        headers = {"Authorization": f"Bearer {TOKENS[who]}"}
        return httpx2.get(f"{gateway.url}/v1/lift", params=query, headers=headers, timeout=60)

    assert get("a.b:operator").json() == {
        "tenant": "a.b",
        "experiments": [TRIAL.name],
        "reports": [report],
        "planned": TRIAL.name,
    }
    assert get("a.b:operator", effect=0.5).json()["reports"][0]["effect"] == 0.5
    assert get("a.b:operator", effect="nan").status_code == 400
    assert get("a.b:agent").status_code == 403
    assert get("other:operator").json()["experiments"] == []
    # The experiment is set for every tenant, and this one has no results in it.
    assert get("other:operator", experiment=TRIAL.name).json()["reports"] == []
    assert get("other:operator", experiment="another").status_code == 404
