"""Recall through the SDK, against the embedded coach and the bus."""

import pytest

import memcoach
from memcoach import Call
from tests.rig.waiting import LONG, MODEL, settled

TASK = "Move the billing service to the new cluster."


def ran(command, output, failed=False):
    return {"calls": [Call("bash", {"command": command}, output, failed=failed)]}


async def pass_time(session, count):
    for number in range(count):
        await session.step(**ran(f"cat notes/{number}.md", f"Note {number}: " + "filler " * 60))


async def steps_found(session, query, **options):
    found = await session.recall(query, wait=LONG, **options)
    assert found.skipped is None
    return [passage.step for passage in found]


async def test_a_fact_comes_back_with_its_step_long_after_the_tail_has_lost_it(coach):
    async with coach.session("s", TASK) as session:
        await pass_time(session, 2)
        await session.step(**ran("make test", "x\n" * 900 + "Test server listening on port 8443"))
        await pass_time(session, 60)
        best, *_ = await session.recall("which port did the tests use?", wait=LONG)
        assert (best.step, best.source, best.call) == (3, "tool", "bash command: make test")
        assert "port 8443" in best.text
        assert await steps_found(session, "billing cluster") == [0]
        assert len(await steps_found(session, "filler", limit=7)) == 7
        assert await steps_found(session, "zeppelin") == []


async def test_each_recall_covers_the_step_before_it_and_a_repeated_key_is_no_step(coach):
    async with coach.session("s", TASK) as session:
        for number in range(1, 5):
            for _ in range(2):
                await session.step(user=f"The ticket is OPS-{number}7.", key=f"turn {number}")
            assert (await steps_found(session, f"OPS-{number}7"))[0] == number
    async with coach.session("s") as later:
        await later.step(user="The ticket is OPS-57.")
        assert (await steps_found(later, "OPS-57"))[0] == 5
    assert (await steps_found(later, "OPS-17"))[0] == 1


async def test_what_was_recalled_is_not_found_again_nor_taken_for_a_new_error(coach):
    async with coach.session("s", TASK) as session:
        await session.step(**ran("pytest", "bash: pytest: command not found", True))
        await session.step(**ran("pip install pytest", "Successfully installed pytest"))
        found = await session.recall("command not found", wait=LONG)
        assert "Step 1 (tool, bash command: pytest):\n> bash: pytest: command" in found.text
        for _ in range(2):
            await session.step(calls=[Call("recall", {"query": "not found"}, found.text)])
        assert await steps_found(session, "not found") == [1]
        assert (await settled(session)).cues == ()
        assert "Still open" not in (await session.brief(wait=LONG)).text


async def test_sessions_do_not_see_each_other(coach):
    async with coach.session("a", TASK) as one, coach.session("b", "Other.") as other:
        await one.step(user="The code word is marzipan.")
        assert await steps_found(one, "marzipan") == [1]
        assert await steps_found(other, "marzipan") == []


async def test_a_session_that_never_started_has_nothing(coach):
    async with coach.session("s") as session:
        assert (await session.recall("anything", wait=LONG)).skipped == "unknown_session"
        assert (await session.brief(wait=LONG)).skipped == "unknown_session"


async def test_odd_queries_are_text_and_a_bad_limit_is_refused(coach):
    async with coach.session("s", TASK) as session:
        for query in (None, "", '" OR * NEAR(', "\x00", "\ud83d", {"a": 1}, "word " * 9_000):
            assert await steps_found(session, query, limit=10**9) == []
        with pytest.raises(memcoach.ConfigError, match="`limit` must be a whole number"):
            await session.recall("billing", limit=-1)


@pytest.mark.parametrize("where", ["embedded", "bus"])
def test_the_sync_sdk_recalls_and_briefs(where, request, tenant):
    url = request.getfixturevalue("shared").url if where == "bus" else None
    with memcoach.connect_sync(url, tenant=tenant) as coach, coach.session("s", TASK) as session:
        session.step(**ran("make", "error: stale index", True))
        assert session.recall("stale", wait=LONG)[0].step == 1
        assert "stale index" in session.brief(wait=LONG).text
    assert session.recall("stale").skipped == session.brief().skipped == "closed"


async def test_in_an_outage_the_answers_are_empty_and_say_why(nowhere):
    async with memcoach.connect(nowhere) as coach, coach.session("s", TASK) as session:
        found = await session.recall("billing", wait=LONG)
        assert (found, found.skipped) == ([], "unreachable")
        assert "no search could be made (unreachable)" in found.text
        assert await session.brief(wait=LONG) == memcoach.Brief("", 0, "unreachable")


async def test_an_embedded_coach_drops_the_oldest_steps_past_its_limit(monkeypatch):
    monkeypatch.setattr("memcoach.engine.recall.archive.MOST_BYTES", 2_000)
    async with memcoach.connect() as coach, coach.session("s", TASK) as session:
        await pass_time(session, 30)
        assert min(await steps_found(session, "filler", limit=50)) > 20
        assert await steps_found(session, "billing") == [0]


def searching(tool, asked_for):
    """A coach that searches when it is `asked_for`, and then quotes what it found."""

    def script(asked):
        if "<found query" in asked.prompt:
            quote = {"step": 1, "quote": "db-7 is the only replica"}
            return [("remind", {"text": "db-7 is the only replica.", "quotes": [quote]})]
        if asked_for in asked.prompt:
            assert "only replica" not in asked.prompt
            return [(tool, {"query": "db-7"}), ("stay_silent", {})]
        return asked.silence

    return script


@pytest.mark.parametrize("when", ["review", "vet"])
async def test_the_coach_searches_for_what_has_left_its_window(when, coach, model):
    model.script = searching("search_steps", "Dropping it")
    tools = [memcoach.Tool("drop", writes=True, consequential=True)]
    async with coach.session("s", TASK, tools=tools, policy="fleet") as session:
        padding = "".join(f"row {number} of the listing\n" for number in range(300))
        await session.step(**ran("status", f"{padding}db-7 is the only replica\n{padding}"))
        await session.step(agent="Reading on.", review=True)
        await session.reminder(wait=LONG)
        if when == "review":
            await session.step(agent="Dropping it.", review=True)
            said = await session.reminder(wait=LONG)
        else:
            calls = [Call("drop", {"host": "the old one"})]
            (said,) = await session.vet_reply("Dropping it.", calls, wait=LONG)
    assert said.text == "db-7 is the only replica."
    assert [(item.source, item.step) for item in said.evidence] == [("tool", 1)]
    assert model.requests[-1].billed.read > 0


async def test_a_coach_that_only_ever_searches_is_asked_twice_and_no_more(model):
    model.script = lambda _: [("search_steps", {"query": "billing"})]
    async with memcoach.connect(model=MODEL) as coach, coach.session("s", TASK) as session:
        assert (await settled(session)).decision == "silent"
    assert len(model.requests) == 2
