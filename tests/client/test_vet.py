"""Vets through the SDK, against the embedded coach and the bus."""

import asyncio
import json
import threading

import pytest

import memcoach
from memcoach import Call, Tool
from tests.rig import shop
from tests.rig.shop import LOOKUP, OBJECTION, RIGHT, SILENT, WRONG, objection, proposed
from tests.rig.waiting import LONG, MODEL, until


@pytest.fixture
def opened(coach, model):
    model.script = shop.judge
    options = {"instructions": shop.RULES, "tools": shop.TOOLS, "policy": "fleet"}
    return lambda **changes: coach.session("s", shop.TASK, **options | changes)


@pytest.fixture
async def session(opened):
    async with opened() as session:
        await session.step(calls=[LOOKUP])
        await session.reminder(wait=LONG)
        yield session


@pytest.fixture
def gate():
    """Holds the model's answers back until it is set."""
    gate = threading.Event()
    yield gate
    gate.set()


def behind(gate, script, held=lambda asked: True):
    async def wait(asked):
        while held(asked) and not gate.is_set():
            await asyncio.sleep(0.01)
        return script(asked)

    return wait


def vets(model):
    return [asked for asked in model.requests if proposed(asked)]


async def test_a_wrong_call_is_held_once_with_evidence_and_a_right_one_passes(session, model):
    warning = await session.vet("refund", WRONG, wait=LONG)
    assert warning.text == OBJECTION
    assert [(item.source, item.step) for item in warning.evidence] == [("tool", 1)]
    await session.step(calls=[Call("refund", WRONG, warning.text, held=True)])
    assert await session.vet("refund", WRONG, wait=LONG) is None
    assert len(vets(model)) == 1
    assert await session.vet("refund", RIGHT, wait=LONG) is None
    assert f'fate="shown">{OBJECTION}' in vets(model)[1].prompt
    assert await session.reminder(wait=LONG) is None


async def test_a_hold_outlasts_its_handle_and_ends_when_the_call_has_run(session, opened):
    assert await session.vet("refund", WRONG, wait=LONG)
    await session.step(calls=[Call("refund", WRONG, held=True)])
    await session.reminder(wait=LONG)
    async with opened() as later:
        assert await later.vet("refund", WRONG, wait=LONG) is None
        await later.step(calls=[Call("refund", WRONG, "refunded")])
        assert await later.vet("refund", WRONG, wait=LONG)


async def test_reads_edits_and_test_runs_never_reach_the_model(session, model):
    before = len(model.requests)
    assert await session.vet("get_order", {"id": 2}, wait=LONG) is None
    calls = [Call("bash", {"command": "pytest"}), Call("edit_file", {"path": "a.py"})]
    calls += [Call("bash", "cd /tmp"), Call("bash", "rm -rf checkout")]
    assert await session.vet_reply("Testing.", calls, wait=LONG) == []
    assert len(model.requests) == before


async def test_a_replys_calls_share_one_model_call_and_each_warning_names_its_call(session, model):
    model.script = lambda _: [objection(call=3)]
    calls = [Call("get_order", {}), Call("refund", RIGHT), Call("refund", WRONG)]
    (warning,) = await session.vet_reply("Refunding both.", calls, wait=LONG)
    assert (warning.call, warning.text) == (2, OBJECTION)
    assert await session.vet("refund", RIGHT, wait=LONG) is None
    (asked,) = vets(model)
    assert all(text in proposed(asked) for text in ("Refunding both.", "visa-4417", "amex-9020"))


async def test_an_objection_with_no_real_evidence_holds_nothing(session, model):
    model.script = lambda _: [objection(quotes=[{"step": 1, "quote": "a card that is not there"}])]
    assert await session.vet("refund", WRONG, wait=LONG) is None


async def test_the_local_checks_come_first_and_a_call_that_they_hold_is_not_held_again(
    session, model
):
    await session.step(calls=[Call("refund", WRONG, "Error: declined")])
    assert "failed at step 2" in (await session.vet("refund", WRONG, wait=LONG)).text
    assert await session.vet("refund", WRONG, wait=LONG) is None
    assert vets(model) == []


async def test_a_vet_sees_uncommitted_steps_while_a_review_holds_the_session(opened, model, gate):
    fact = {"content": "Paid by visa.", "topic": "card", "source": "tool", "step": 1}
    save_fact = ("memory_save_knowledge", fact | {"quote": "visa-4417"})
    save_rule = ("memory_save_knowledge", {"content": "Sale items stay.", "topic": "sale"})
    answers = lambda asked: [save_fact, objection()] if proposed(asked) else [save_rule, SILENT]  # noqa: E731
    model.script = behind(gate, answers, held=lambda asked: not proposed(asked))
    async with opened() as session:
        await until(lambda: model.requests)
        await session.step(calls=[LOOKUP])
        assert (await session.vet("refund", WRONG, wait=LONG)).text == OBJECTION
        gate.set()
        await session.step(agent="Sorry.", review=True)
        await session.reminder(wait=LONG)
    assert all(text in model.requests[-1].prompt for text in ("Paid by visa.", "Sale items stay."))
    assert model.requests[-1].prompt.count('<step n="1">') == 1


async def test_a_vet_is_the_review_that_was_due_and_the_next_one_reads_its_cache(session, model):
    for number in range(10):
        arguments = RIGHT | {"part": number}
        assert await session.vet("refund", arguments, wait=LONG) is None
        await session.step(calls=[Call("refund", arguments, "refunded " * 200)])
        await session.reminder(wait=LONG)
    assert model.requests[1:] == vets(model)
    earlier, later = (asked.body["messages"][0]["content"][:-1] for asked in vets(model)[-2:])
    assert [block["text"] for block in later[: len(earlier)]] == [b["text"] for b in earlier]
    assert vets(model)[-1].billed.weighted < vets(model)[-1].billed.total / 2


@pytest.mark.parametrize("steps_between", [0, 14], ids=["clipped", "out of the window"])
@pytest.mark.parametrize("committed", [False, True])
async def test_what_a_call_refers_to_is_whole(session, model, steps_between, committed):
    rows = [{"id": f"B-{n:04}", "note": "as usual " * 6} for n in range(150)]
    rows[75]["note"] = "a sale item"
    assert await session.vet("get_order", {}, wait=LONG) is None
    await session.step(calls=[Call("get_order", {"all": True}, json.dumps(rows))], review=committed)
    for number in range(steps_between):
        await session.step(calls=[Call("get_order", {"page": number}, "x " * 1400)], review=True)
        await session.reminder(wait=LONG)
    if committed:
        await session.reminder(wait=LONG)
    model.script = lambda _: [objection(quotes=[{"step": 2, "quote": "a sale item"}])]
    assert await session.vet("refund", {"order": "B-0010"}, wait=LONG)
    assert json.dumps(rows) in vets(model)[0].prompt
    assert ('<step n="2">' in vets(model)[0].prompt) is not bool(steps_between)


@pytest.mark.parametrize(("result", "reminded"), [("refunded", True), ("Error: declined", False)])
@pytest.mark.parametrize("step_first", [False, True])
async def test_a_late_objection_becomes_a_reminder_if_the_call_went_through(
    session, model, gate, result, reminded, step_first
):
    model.script = behind(gate, shop.judge, held=proposed)
    await session.step(agent="Let me see.", user="Go on.", review=True)
    await session.reminder(wait=LONG)
    assert await session.vet("refund", WRONG, wait=0.05) is None
    await until(lambda: vets(model))
    if step_first:
        await session.step(calls=[Call("refund", WRONG, result)])
        await session.reminder(wait=LONG)
    cost = session.verdict.cost
    gate.set()
    await until(lambda: session.verdict.cost > cost)
    if not step_first:
        await session.step(calls=[Call("refund", WRONG, result)])
    reminder = await session.reminder(wait=LONG)
    assert bool(reminder) is reminded
    if reminder:
        assert reminder.text.startswith("This came too late to hold `refund")
        assert reminder.text.endswith(OBJECTION)


async def test_a_model_that_fails_lets_the_call_go_ahead(session, model):
    model.script = lambda _: "I have no opinion."
    assert await session.vet("refund", WRONG, wait=LONG) is None
    assert len(vets(model)) == 1


async def test_a_claim_to_be_done_is_held_once_until_more_work_is_done(session, model):
    model.script = lambda asked: [objection()] if proposed(asked) else None
    assert await session.vet_reply("Which card shall I use?", wait=LONG) == []
    (warning,) = await session.vet_reply("The task is complete.", wait=LONG)
    assert warning.call is None
    assert "says that its work is done" in vets(model)[0].prompt
    await session.step(agent="The task is complete.")
    assert await session.vet_reply("I am finished, really.", wait=LONG) == []
    await session.step(calls=[Call("bash", {"command": "./fix.sh"}, "ok")])
    assert await session.vet_reply("Alles erledigt.", wait=LONG)


async def test_the_report_of_a_vetted_write_does_not_wait_again(session, model):
    assert await session.vet("refund", RIGHT, wait=LONG) is None
    await session.step(calls=[Call("refund", RIGHT, "refunded")])
    assert await session.vet_reply("Your order was refunded.", wait=LONG) == []
    assert len(vets(model)) == 1


async def test_a_runaway_is_capped_and_earns_more_vets_by_its_steps(session, model):
    for number in range(20):
        await session.vet("refund", RIGHT | {"part": number}, wait=LONG)
    assert len(vets(model)) == 12
    for _ in range(3):
        await session.step(agent="Thinking.")
    assert await session.vet("refund", WRONG, wait=LONG)


async def test_the_host_and_the_coach_can_say_what_is_consequential(opened, model):
    flag = [("flag_tool", {"tool": "ring"}), SILENT]
    model.script = lambda asked: None if proposed(asked) else flag
    tools = ["ring", Tool("peek", consequential=True), {"name": "refund", "consequential": False}]
    async with opened(tools=tools) as session:
        await session.reminder(wait=LONG)
        for tool in ("ring", "peek", "refund"):
            await session.vet(tool, {}, wait=LONG)
    assert [proposed(asked).split('"')[3] for asked in vets(model)] == ["ring", "peek"]


async def test_a_session_with_a_call_to_spare_reviews_while_its_user_types(session, model):
    for number in range(5):
        assert await session.vet("get_order", {"id": number}, wait=LONG) is None
        await session.step(calls=[Call("get_order", {"id": number}, "none")])
    await session.reminder(wait=LONG)
    assert len(model.requests) == 1
    model.script = lambda _: [objection()]
    assert await session.vet_reply("Shall I refund it to your amex?", wait=LONG) == []
    assert (await session.reminder(wait=LONG)).text == OBJECTION
    assert "Triggered by: user_turn." in model.requests[-1].prompt


@pytest.mark.parametrize("policy", ["rules", "paper", "off"])
async def test_a_policy_that_does_not_vet_lets_every_call_go_at_once(opened, model, policy):
    async with opened(policy=policy) as session:
        assert await session.vet("refund", WRONG, wait=LONG) is None
        await session.reminder(wait=LONG)
        assert await session.vet("refund", RIGHT, wait=LONG) is None
    assert vets(model) == []


async def test_a_secret_in_a_proposed_call_is_masked(session, model):
    await session.step(user="DB_PASSWORD=battery-staple-42")
    arguments = {"order": "A-1001", "password": "correct-horse", "note": "battery-staple-42"}
    await session.vet("refund", arguments, wait=LONG)
    assert "battery-staple" not in vets(model)[0].prompt
    assert "A-1001" in proposed(vets(model)[0])
    assert "correct-horse" not in vets(model)[0].prompt


def test_the_sync_sdk_vets_too(model, shared, tenant):
    model.script = shop.judge
    with (
        memcoach.connect_sync(shared.url, tenant=tenant) as coach,
        coach.session("s", shop.TASK, tools=shop.TOOLS, policy="fleet") as session,
    ):
        session.step(calls=[LOOKUP])
        assert session.vet("refund", WRONG, wait=LONG).text == OBJECTION
        assert session.vet_reply("Refunding.", [Call("refund", RIGHT)], wait=LONG) == []
    assert len(vets(model)) == 2


async def test_a_call_is_not_taken_for_passed_before_the_model_has_said_so(session, model, gate):
    model.script = behind(gate, shop.judge, held=proposed)
    assert await session.vet("refund", WRONG, wait=0.01) is None
    twice = asyncio.gather(*(session.vet("refund", WRONG, wait=LONG) for _ in range(2)))
    await until(lambda: len(vets(model)) == 3)
    gate.set()
    assert all(await twice)


async def test_an_objection_that_came_in_time_is_no_reminder_too(session, model, gate):
    model.script = behind(gate, shop.judge, held=proposed)
    vetting = asyncio.create_task(session.vet("refund", WRONG, wait=LONG))
    await until(lambda: vets(model))
    await session.step(calls=[Call("get_order", {"id": 2}, "a parallel call")])
    await session.reminder(wait=LONG)
    gate.set()
    assert await vetting
    await session.step(calls=[Call("refund", WRONG, held=True)])
    assert await session.reminder(wait=LONG) is None


async def test_a_first_vet_reads_again_what_was_clipped_before_it(session, model):
    rows = json.dumps([{"id": f"B-{n:04}", "note": "as usual " * 6} for n in range(150)])
    await session.step(calls=[Call("get_order", {}, rows)])
    await session.reminder(wait=LONG)
    await session.vet("refund", {"order": "B-0075"}, wait=LONG)
    assert rows in vets(model)[0].prompt


async def test_a_reply_that_acts_and_hands_in_is_asked_about_both(session, model):
    await session.vet_reply("", [Call("refund", RIGHT), Call("finish")], wait=LONG)
    await session.vet("bash", "git push && echo TASK_DONE", wait=LONG)
    asked = [request.prompt.partition("</proposed>")[2] for request in vets(model)]
    assert [("work is done" in ask, "every argument" in ask) for ask in asked] == [(True, True)] * 2


async def test_a_hold_ends_after_many_steps_and_a_claims_at_a_new_request(session, model):
    model.script = lambda asked: [objection()] if proposed(asked) else None
    assert await session.vet("refund", WRONG, wait=LONG)
    assert await session.vet_reply("Done.", wait=LONG)
    await session.step(agent="Done.", user=OBJECTION)
    assert not await session.vet_reply("Done.", wait=LONG)
    await session.step(agent="Done.", user="Now look up the other order.")
    assert await session.vet_reply("Done.", wait=LONG)
    for _ in range(20):
        await session.step(agent="Thinking.")
    assert await session.vet("refund", WRONG, wait=LONG)


async def test_a_policys_table_holds_from_the_first_call(model, gate, tmp_path, monkeypatch):
    table = '[policies.shop]\nbase = "fleet"\nconsequential = { ring = true, refund = false }'
    (tmp_path / "memcoach.toml").write_text(table)
    monkeypatch.setenv("MEMCOACH_CONFIG", str(tmp_path / "memcoach.toml"))
    model.script = behind(gate, lambda _: None, held=lambda asked: not proposed(asked))
    async with (
        memcoach.connect(model=MODEL) as coach,
        coach.session("s", shop.TASK, policy="shop") as session,
    ):
        for tool in ("refund", "ring", "weather"):
            await session.vet(tool, {}, wait=LONG)
    assert ['tool="ring"' in proposed(asked) for asked in vets(model)] == [True]


async def test_calls_in_the_wrong_place_or_form_are_refused_clearly(session):
    with pytest.raises(memcoach.ConfigError, match="text first"):
        await session.vet_reply([Call("refund", WRONG)])
    with pytest.raises(memcoach.ConfigError, match=r"memcoach\.Call"):
        await session.vet_reply("", [("refund", WRONG)])
    assert await session.vet_reply("Hello?", None) == []
    assert await session.vet_reply("", Call("refund", WRONG), wait=LONG)
