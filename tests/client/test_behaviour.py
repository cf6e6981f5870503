"""One suite, run against the embedded coach and against workers on the bus."""

import anyio
import msgspec
import pytest

import memcoach
from memcoach import Call
from tests.rig.model_server import Answer
from tests.rig.waiting import LONG, settled, until

TASK = "Build it. Never push to main."
MAKE = {"command": "make"}
FAILING = Call("bash", MAKE, "error: the index is stale", failed=True)
NO_JQ = Call("bash", {"command": "jq . a"}, "bash: jq: command not found", failed=True)


async def earn_reminder(session):
    await session.step(calls=[FAILING])
    await session.step(calls=[FAILING])
    assert (await settled(session)).reminder


async def test_a_session_from_task_to_recap_and_no_model_unless_its_policy_has_one(coach, model):
    async with coach.session("run-42", task=TASK) as session:
        assert await session.reminder(wait=LONG) is None
        assert (session.verdict.decision, session.verdict.through) == ("silent", 0)
        await session.step(agent="Building.", calls=[FAILING])
        await session.step(agent="Again.", calls=[FAILING])
        assert "steps 1 and 2" in (await session.reminder(wait=LONG)).text
        recap = await session.finish(score=0.0)
    assert recap.degraded is None
    assert "the index is stale" in recap.open[0]
    assert model.requests == []


@pytest.mark.parametrize(
    "name",
    ["a.b c/d", "*", ">", "naïve 界 🙂", "a\r\nPUB x", "{1}:x", "%2E", "x" * 9000],
    ids=range(8),
)
async def test_any_session_id_works(coach, name):
    async with coach.session(name, task=TASK) as session:
        await session.step(calls=[FAILING])
        assert (await settled(session)).through == 1
    async with coach.session(name) as session:
        assert session.verdict.through == 1


async def test_values_that_are_not_text_never_raise(coach):
    async with coach.session("odd \ud800", task=b"\xff", tools=["a", {"name": "b"}]) as session:
        call = Call("t\ud800", {b"k": object(), "n": float("inf")}, b"\x00\xff" * 2_000_000)
        assert session.check(call.tool, call.arguments) is None
        await session.step(
            agent="\udfff", calls=[call], observation={"a": {1}}, user=7, key="k" * 999
        )
        assert (await settled(session)).through == 1
        assert (await session.finish(score=float("nan"))).degraded is None


async def test_a_reminder_is_handed_over_once(coach):
    async with coach.session("s", task=TASK) as session:
        await earn_reminder(session)
        assert await session.reminder()
        assert await session.reminder() is None
        await session.step(user="Go on.")
        assert await session.reminder(wait=LONG) is None


async def test_a_reminder_that_was_taken_does_not_come_back_on_reopening(coach):
    for attempt in range(10):
        async with coach.session(f"s{attempt}", task=TASK) as session:
            await earn_reminder(session)
            assert await session.reminder()
        async with coach.session(f"s{attempt}") as session:
            assert await session.reminder(wait=LONG) is None


async def test_of_two_open_handles_only_one_gets_the_reminder(coach):
    async with coach.session("s", task=TASK) as one, coach.session("s") as other:
        await earn_reminder(one)
        await other.step(user="Meanwhile.")
        taken = [await other.reminder(wait=LONG), await one.reminder()]
    assert [bool(reminder) for reminder in taken] == [False, True]


@pytest.mark.parametrize(("later_steps", "fresh"), [(3, True), (4, False)])
@pytest.mark.parametrize("wait", [0, LONG])
async def test_freshness_is_counted_in_agent_steps(coach, later_steps, fresh, wait):
    async with coach.session("s", task=TASK) as session:
        await earn_reminder(session)
        for number in range(later_steps):
            await session.step(user="A user's turn does not count.")
            await session.step(agent=f"Thinking {number}.")
        assert bool(await session.reminder(wait=wait)) is fresh


async def test_reopening_needs_no_task_and_restores_cues_failed_calls_and_the_reminder(coach):
    tools = [memcoach.Tool("peek", writes=False)]
    async with coach.session("s", task=TASK, tools=tools) as session:
        await session.step(calls=[NO_JQ])
        await earn_reminder(session)
    async with coach.session("s") as session:
        assert "steps 2 and 3" in (await session.reminder()).text
        assert session.check("peek") is None
        assert "failed at step 3" in session.check("bash", MAKE).text
        assert "`jq` was not found" in session.check("bash", {"command": "cat b | jq .x"}).text
    async with coach.session("s", task="A restarted agent gives its task again.") as session:
        assert session.check("bash", MAKE) is None
        await session.step(agent="On.", compacted=True)
        assert "Never push to main." in (await session.reminder(wait=LONG)).text
        assert (session.verdict.through, session.verdict.cues) == (4, ())


async def test_two_open_handles_lose_no_step(coach):
    async def work(session):
        for number in range(30):
            await session.step(agent=str(number))
        await settled(session)

    async with coach.session("s", task=TASK) as one, coach.session("s") as other:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(work, one)
            tasks.start_soon(work, other)
        assert (await one.finish()).done[0].startswith("Took 60 steps")


async def test_a_step_with_a_key_counts_once_across_handles(coach):
    for _ in range(2):
        async with coach.session("s", task=TASK) as session:
            await session.step(agent="Once.", key="turn-1")
            assert (await settled(session)).through == 1


async def test_a_step_after_the_end_takes_the_session_up_again(coach):
    async with coach.session("s", task=TASK) as session:
        await session.finish()
        await session.step(agent="One more thing.")
        assert (await settled(session)).recap is None
        assert (await session.finish()).done[0].startswith("Took 1 step ")


async def test_a_session_opened_with_no_task_is_still_coached(coach):
    async with coach.session("never started") as session:
        await earn_reminder(session)


async def test_the_status_never_reaches_an_agent(coach, model):
    status = [("memory_update_status", {"content": "PRIVATE-NOTE"})]
    model.script = lambda asked: status + list(asked.silence)
    async with coach.session("s", task=TASK, policy="fleet") as session:
        heard = [await settled(session), await session.finish(), session.verdict]
    async with coach.session("s") as session:
        heard.append(session.verdict)
    assert "PRIVATE-NOTE" in model.requests[-1].prompt
    assert b"PRIVATE" not in msgspec.json.encode(heard)


async def test_a_verdict_says_why_it_is_quiet(coach, model):
    async with coach.session("s", task=TASK, policy="fleet") as session:
        reasons = [await settled(session)]
        await session.step(agent="No review is due.")
        reasons.append(await settled(session))
        model.script = lambda _: Answer(status=401)
        await session.step(agent="MISSED", review=True)
        reasons.append(await settled(session))
        model.script = lambda _: None
        await session.step(agent="Back.", review=True)
        reasons.append(await settled(session))
    expected = [("silent", None), ("skipped", None), ("silent", "model_error"), ("silent", None)]
    assert [(verdict.decision, verdict.degraded) for verdict in reasons] == expected
    assert "MISSED" in model.requests[-1].prompt


async def test_steps_that_come_during_a_review_are_answered_together(coach, model):
    released = []

    async def slow(_):
        await until(lambda: released)

    model.script = slow
    async with coach.session("s", task=TASK, policy="paper") as session:
        await until(lambda: model.requests)
        for number in range(6):
            await session.step(agent=str(number))
        async with coach.session("s"):
            pass
        async with coach.session("s") as watcher:
            assert (watcher.verdict.through, watcher.verdict.ingested) == (-1, 6)
        released.append(True)
        verdict = await settled(session)
    assert (verdict.first, verdict.through, len(model.requests)) == (1, 6, 4)


async def test_a_hanging_model_stalls_nobody_past_their_own_wait(coach, model):
    released = []
    model.script = lambda _: until(lambda: released and Answer([("stay_silent", {})]))
    async with coach.session("slow", task=TASK, policy="fleet") as slow:
        assert await slow.reminder(wait=0.05) is None
        async with coach.session("quick", task=TASK) as quick:
            await earn_reminder(quick)
        assert (await slow.finish(wait=0.05)).degraded == "unreachable"
        released.append(True)
        await settled(slow)


async def test_a_cue_warns_before_the_call_with_no_wait_for_the_model(coach, model):
    def arm(asked):
        if '"tier": "regular"' not in asked.prompt:
            return None
        quotes = [{"step": 1, "quote": '"tier": "regular"'}]
        cue = {"tool": "compensate", "text": "The record says regular.", "quotes": quotes}
        return [("arm_cue", cue), *asked.silence]

    model.script = arm
    async with coach.session(
        "s", task="I am Gold.", tools=["lookup", "compensate"], policy="fleet"
    ) as session:
        await session.step(calls=[Call("lookup", {}, '{"tier": "regular"}')])
        await session.step(agent="Let me see.")
        await session.step(agent="As you are Gold, I can compensate you.")
        await settled(session)
        assert session.check("lookup", {}) is None
        assert session.check("compensate", {"amount": 100}).text == "The record says regular."
        assert session.check("compensate", {"amount": 100}) is None


async def test_the_cache_hits_whichever_worker_takes_the_next_review(coach, model):
    async with coach.session("s", task=TASK, policy="fleet") as session:
        for number in range(8):
            await settled(session)
            await session.step(calls=[Call("cat", number, f"line {number} " * 200)], review=True)
        await settled(session)
    bills = [asked.billed for asked in model.requests]
    assert [bill.read for bill in bills[1:]] == [bill.read + bill.written for bill in bills[:-1]]


async def test_secrets_reach_no_model(coach, model):
    async with coach.session("s", task="Use https://me:swordfish@db.", policy="fleet") as session:
        await session.step(calls=[Call("login", {"password": "swordfish"}, "API_KEY=swordfish")])
        await session.finish()
    assert model.requests[-1].prompt.count("[masked]") == 3
    assert all("swordfish" not in asked.prompt for asked in model.requests)


async def test_the_agents_own_exception_comes_out_as_it_went_in(coach):
    with pytest.raises(KeyError):
        async with coach.session("s", task=TASK):
            raise KeyError


async def test_a_later_start_fills_in_only_what_was_left_empty(coach, model):
    async with coach.session("s", policy="fleet") as session:
        await settled(session)
    assert model.requests == []
    async with coach.session("s", task=TASK) as session:
        await settled(session)
    async with coach.session("s", "Another task.", instructions="Be brief.") as session:
        await settled(session)
    prompt = model.requests[-1].prompt
    assert (TASK in prompt, "Be brief." in prompt, "Another task." in prompt) == (True, True, False)


async def test_placed_texts_reach_the_next_handle_unchanged_and_the_oldest_give_way(coach):
    texts = {f"at-{n}": f"password = hunter{n} " + "x" * 30_000 for n in range(4)}
    async with coach.session("s", task=TASK) as session:
        for at, text in texts.items():
            session._handle.place(at, text)
    del texts["at-0"]
    async with coach.session("s") as session:
        assert session._handle.placed == texts


async def test_placed_texts_always_fit_in_a_verdict(coach):
    async with coach.session("s", task=TASK) as session:
        # Each of these characters takes six bytes of JSON.
        for n in range(9):
            session._handle.place(f"at-{n}", "\x01" * 10_000)
        session._handle.place("too long", "x" * 100_001)
    async with coach.session("s") as session:
        assert list(session._handle.placed) == ["at-8"]
