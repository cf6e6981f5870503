import pytest

from memcoach import Call
from memcoach.core.calls.cues import MOST_HOLDS
from tests.rig.waiting import LONG

TASK = "The release branch is shared with other teams."
WARNING = "The release branch is shared."
CUE = {"tool": "bash", "text": WARNING, "contains": ["git push"]}
FEATURE = {"command": "git push origin feature"}
FORCE = {"command": "git push --force origin release"}


@pytest.fixture
async def session(coach, model):
    quotes = [{"step": 0, "quote": "is shared"}]
    answers = iter([[("arm_cue", CUE | {"quotes": quotes}), ("stay_silent", {})]])
    model.script = lambda _: next(answers, None)
    async with coach.session("s", TASK, policy="fleet") as session:
        await session.reminder(wait=LONG)
        yield session


async def test_a_harmless_match_does_not_use_up_a_cue(coach, session):
    assert session.check("bash", FEATURE).text == WARNING
    assert session.check("bash", FEATURE) is None
    await session.step(calls=[Call("bash", FEATURE, "pushed")])
    await session.reminder(wait=LONG)
    async with coach.session("s") as later:
        assert later.check("bash", FEATURE) is None
        assert later.check("bash", FORCE).text == WARNING
        assert later.check("bash", FORCE) is None


async def test_a_cue_that_matches_too_much_is_retired(session):
    pushes = [{"command": f"git push origin topic-{n}"} for n in range(MOST_HOLDS + 2)]
    held = [bool(session.check("bash", push)) for push in pushes]
    assert held == [True] * MOST_HOLDS + [False] * 2
    await session.step(agent="Pushed.")
    await session.reminder(wait=LONG)
    assert session.verdict.cues == ()
