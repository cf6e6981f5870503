from functools import partial

import pytest
from anyio import to_thread

import memcoach
from memcoach.cli.inspect import show
from tests.rig.servers import Deployment
from tests.rig.waiting import settled

CONFIG = """
shadow = true
experiment = { name = "[b]trial", arms = { off = 1e-9, rules = 1 } }
"""


@pytest.mark.slow
async def test_show_names_the_arm_the_shadow_and_the_family(lab, tmp_path, capsys):
    (config := tmp_path / "memcoach.toml").write_text(CONFIG)
    deployment = Deployment(lab, MEMCOACH_CONFIG=str(config))
    deployment.add_workers()
    async with memcoach.connect(deployment.url) as coach, coach.session("[i]top", "Go.") as session:
        await settled(session)
        async with session.child("[u]helper", "Help.") as child:
            await settled(child)
    await to_thread.run_sync(partial(show, [session.id, child.id], redis_url=deployment.redis.url))
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.count("arm rules, in the experiment [b]trial shadow Nothing below was") == 2
    assert f"children {child.id} " in printed
    assert "parent [i]top " in printed
