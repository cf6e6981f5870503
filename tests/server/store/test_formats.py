"""What a release stored must open, whole, in every later one."""

import json
from pathlib import Path

import memcoach
from tests.rig.waiting import LONG, MODEL, covered, stored


async def test_a_session_stored_in_format_1_carries_on(own, model):
    with own.redis.client() as client:
        for key, value in json.loads(Path(__file__).with_name("format-1.json").read_text()).items():
            if "hash" in value:
                client.hset(key, mapping=value["hash"])
            elif "list" in value:
                client.rpush(key, *value["list"])
            else:
                client.zadd(key, value["zset"])
    own.add_workers(MEMCOACH_MODEL=MODEL)
    async with memcoach.connect(own.url) as coach, coach.session("kept") as session:
        assert (await session.reminder(wait=LONG)).text == "make failed on a stale index at step 1."
        assert "failed at step 1" in session.check("bash", {"command": "make"}).text
        assert "forbids a push" in session.check("bash", {"command": "git push"}).text
        await session.step(agent="Again.", key="k")
        await session.finish()
    detail = await stored(own, "kept")
    assert covered(detail) == [0, 1, 2]
    assert [entry.topic for entry in detail.state.bank.entries] == ["push", "make"]
    for kept in ("Never push to main.", "Starting.", "error: stale", "Not yet answered."):
        assert kept in model.requests[-1].prompt
