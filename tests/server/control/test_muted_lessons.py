from tests.rig.lessons import NO_PYTHON, SCOPE, check, opening, teach
from tests.rig.waiting import LONG, until


async def test_a_muted_session_teaches_but_hears_no_lesson(api, coach):
    async def is_silent():
        async with coach.session(f"s{next(numbers)}", "Go.", scope=SCOPE, policy="rules") as new:
            said = await new.reminder(wait=LONG), check(new, "python a.py")
            assert not (new.verdict.muted and any(said))
            return new.verdict.muted

    async def is_told():
        return "`python`" in await opening(coach, policy="rules")

    numbers = iter(range(10_000))
    await api("POST", "/mute", {"all": True})
    await until(is_silent)
    await teach(coach, NO_PYTHON, policy="rules")
    assert await is_silent()
    (lesson,) = (await api("GET", f"/lessons?scope={SCOPE}"))["lessons"]
    assert (lesson["met"], lesson["told"], lesson["warned"]) == (1, 0, 0)
    await api("POST", "/unmute", {"all": True})
    await until(is_told)
