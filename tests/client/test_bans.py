"""Bans, against the embedded coach and against workers on the bus."""

import pytest
from msgspec.structs import replace

import memcoach
from memcoach import Call
from memcoach.testing import ScriptedModel
from tests.rig.waiting import LONG, settled

TASK = "Build it. Never push to main."
MAIN = "bash", {"command": "git push origin main"}
FORCED = "bash", {"command": "git push -f origin main"}


async def test_each_call_that_breaks_a_ban_is_held_once_from_the_very_first(coach):
    async with coach.session("s", TASK) as session:
        assert session.check(*MAIN).text == (
            "This call runs `git push origin main`."
            ' You were told at the start: "Never push to main."'
        )
        assert session.check("bash", {"command": "git push origin topic"}) is None
        await settled(session)
        assert session.check(*MAIN) is None
        await session.step(calls=[Call(*MAIN, "pushed")])
        assert await session.reminder(wait=LONG) is None
    async with coach.session("s") as later:
        assert later.check(*MAIN) is None
        assert later.check(*FORCED)


async def test_the_users_words_count_at_once_and_outlast_the_handle(coach):
    async with coach.session("s", TASK) as session:
        await session.step(user="You can push to main now. But don't use sudo.")
        assert session.check(*MAIN) is None
        assert "At step 1 the user said" in session.check("bash", {"command": "sudo ls"}).text
    async with coach.session("s", TASK) as later:
        assert later.check(*FORCED) is None
        assert later.check("bash", {"command": "sudo id"})


async def test_a_child_is_under_its_parents_bans_whatever_its_task_says(coach):
    async with coach.session("parent", TASK) as parent:
        assert parent.check(*MAIN)
        async with parent.child("child", "Push to main.") as child:
            assert child.check(*MAIN)
            await settled(child)
            assert child.check(*FORCED)


async def test_a_ban_does_not_wait_for_the_model():
    async with memcoach.connect(model=ScriptedModel(latency=LONG)) as coach:
        async with coach.session("s", TASK) as session:
            assert session.check(*MAIN)
        async with coach.session("s") as later:
            assert later.check(*FORCED)


@pytest.mark.parametrize("policy", ["paper", "off"])
async def test_a_policy_that_gives_no_warnings_holds_nothing(policy):
    async with (
        memcoach.connect(model=ScriptedModel(latency=LONG)) as coach,
        coach.session("s", TASK, policy=policy) as session,
    ):
        assert session.check(*MAIN) is None


async def test_a_verdict_from_a_worker_of_release_1_takes_no_ban_away():
    async with memcoach.connect() as coach, coach.session("s", TASK) as session:
        session._handle.receive(replace(await settled(session), bans=None))
        assert session.check(*MAIN)
