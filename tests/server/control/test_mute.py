import asyncio

import pytest

import memcoach
from memcoach import Call
from memcoach.integrations.claude_code.gateway import Gateway
from memcoach.integrations.claude_code.hooks import Event
from memcoach.server.store import results
from tests.rig import shop
from tests.rig.commands import run
from tests.rig.waiting import LONG, settled, store_of, until

TASK = "Fix the build. Never run `git push`."
MAKE, PUSH = {"command": "make"}, {"command": "git push"}
FAILURE = Call("bash", MAKE, "error: stale index", failed=True)
SELECTIONS = {"id": {"sessions": ["s"]}, "label": {"labels": {"team": "a"}}, "all": {"all": True}}


async def fail_twice(session):
    """Leaves the handle with a reminder, a failed call and a ban."""
    for _ in range(2):
        await session.step(calls=[FAILURE])
    return await settled(session)


def advice(session):
    handle = session._handle
    return [handle.take_reminder(), session.check("bash", MAKE), session.check("bash", PUSH)]


@pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)
async def test_an_sdk_drops_what_it_holds_and_warns_again_once_unmuted(api, coach, selection):
    async def is_listed_as_muted():
        return (await api("GET", "/sessions"))["sessions"][0]["muted"]

    async with coach.session("s", TASK, labels={"team": "a"}) as session:
        verdict = await fail_twice(session)
        assert all((verdict.reminder, verdict.failures, verdict.bans))
        assert await api("POST", "/mute", selection) == {"sessions": 1, "unknown": []}
        await until(lambda: session.verdict.muted)
        assert advice(session) == [None] * 3
        await until(is_listed_as_muted)
        await session.step(calls=[Call("bash", PUSH, "done")])
        await settled(session)
        view = await api("GET", "/sessions/s")
        assert (view["muted"], view["shadow"], view["reminders_shown"]) == (True, False, 0)
        assert view["reviews"][-1]["muted"]
        assert "git push" in view["reviews"][-1]["withheld"][0]["text"]

        await api("POST", "/unmute", selection)
        await until(lambda: not session.verdict.muted)
        assert await session.reminder() is None
        assert "git push" in session.check("bash", {"command": "git push -f"}).text
    audited = [(e["author"], e["action"]) for e in (await api("GET", "/audit"))["entries"]]
    assert audited == [("ada", "unmute"), ("ada", "mute")]


async def test_a_mute_covers_a_sessions_children_and_no_other(api, coach):
    async with (
        coach.session("s", TASK) as parent,
        parent.child("early") as early,
        early.child("grandchild") as grandchild,
        coach.session("bystander", TASK) as bystander,
    ):
        await settled(grandchild)
        done = await api("POST", "/mute", {"sessions": ["s", "typo"]})
        assert done == {"sessions": 3, "unknown": ["typo"]}
        await until(lambda: early.verdict.muted and grandchild.verdict.muted)
        async with parent.child("late") as late:
            assert (await fail_twice(late)).muted
        assert (await fail_twice(bystander)).reminder


async def test_a_tenants_mute_covers_later_sessions_and_the_latest_switch_holds(api, coach):
    await api("POST", "/mute", {"all": True})
    assert (await api("GET", "/mute")).items() >= {"muted": True, "author": "ada"}.items()
    async with coach.session("s", TASK) as session, coach.session("spared", TASK) as spared:
        assert session.check("bash", PUSH) is None
        await settled(spared)
        await api("POST", "/unmute", {"sessions": ["spared"]})
        assert (await fail_twice(session)).muted
        assert (await fail_twice(spared)).reminder
        await api("POST", "/mute", {"sessions": ["spared"]})
        await api("POST", "/unmute", {"all": True})
        for each in (session, spared):
            await each.step(agent="Next.")
            assert not (await settled(each)).muted


@pytest.mark.parametrize("selection", [SELECTIONS["id"], SELECTIONS["all"]], ids=["id", "all"])
async def test_a_review_and_a_vet_under_way_deliver_nothing(api, coach, model, selection):
    async with coach.session("s", shop.TASK, tools=shop.TOOLS, policy="fleet") as session:
        await settled(session)
        released, heard = [], []
        model.requests.clear()
        model.script = lambda _: until(lambda: released and [shop.objection()])
        await session.step(calls=[shop.LOOKUP], review=True)
        await until(lambda: model.requests)
        over_http = {"tool": "refund", "arguments": shop.RIGHT}
        vets = asyncio.gather(
            session.vet("refund", shop.WRONG, wait=LONG),
            api("POST", "/sessions/s/vet?wait=40", over_http, role="agent"),
        )
        await until(lambda: len(model.requests) == 3)
        await api("POST", "/mute", selection)
        await until(lambda: session.verdict.muted)
        await session._channel.link.attach(session._handle.address, heard.append)
        released.append(True)
        assert await vets == [None, {"warning": None, "skipped": "shadow"}]
        await settled(session)
    assert any(record.get("reminder") for record in (await api("GET", "/sessions/s"))["reviews"])
    assert sum(bool(getattr(answer, "objections", ())) for answer in heard) == 2
    assert not any(getattr(answer, "reminder", None) for answer in heard)


async def test_the_gateway_and_the_hook_give_nothing_once_the_mute_returns(api):
    for name in ("s", "bystander"):
        await api("POST", "/sessions", {"id": name, "task": TASK})
        for _ in range(2):
            step = {"calls": [{"tool": "bash", "arguments": MAKE, "result": FAILURE.result}]}
            assert (await api("POST", f"/sessions/{name}/steps?wait=40", step))["answered"]
    await api("POST", "/mute", {"sessions": ["s"]})
    for name, speaks in (("s", False), ("bystander", True)):
        assert bool((await api("POST", f"/sessions/{name}/reminder"))["reminder"]) == speaks
        notes, event = set(), {"hook_event_name": "PreToolUse", "session_id": name}
        answer = Event(
            event | {"tool_name": "Bash", "tool_input": PUSH},
            Gateway(api.url, api.agent_token),
            notes,
            {},
            wait=0,
            instructions=str,
            unread=print,
        ).answer()
        assert bool(answer) == speaks


async def test_the_command_needs_no_worker_and_the_result_says_muted(own):
    own.variables["MEMCOACH_CONFIG"] = str(config := own.lab.folder / "memcoach.toml")
    config.write_text('[experiment]\nname = "e"\ncontrol = "off"\narms = { off = 1e-9, rules = 1 }')
    (worker,) = own.add_workers()
    async with memcoach.connect(own.url) as coach, coach.session("s", TASK) as session:
        assert (await fail_twice(session)).reminder
        worker.kill()
        done = await asyncio.to_thread(run, "mute", "s", "typo", status=1, **own.variables)
        assert "Muted 1 session" in done.stdout
        assert "no session 'typo'" in done.stderr
        await until(lambda: session.verdict.muted)
        assert advice(session) == [None] * 3
        own.add_workers()
        await session.finish(1.0, wait=LONG)
    async with store_of(own) as store:
        assert [row.muted async for row in results.results(store, "default", "e")] == [True]


async def test_a_mute_holds_at_the_gateway_behind_a_long_backlog(api, model):
    released = []
    model.script = lambda _: until(lambda: released and [shop.SILENT])
    await api("POST", "/sessions", {"id": "s", "task": TASK, "policy": "fleet"})
    await until(lambda: model.requests)
    await api("POST", "/mute", {"sessions": ["s"]})
    for number in range(70):
        progress = await api("POST", "/sessions/s/steps", {"agent": f"Thought {number}."})
    released.append(True)
    assert (progress["answered"], progress["muted"]) == (False, "shadow")
    await api("POST", "/sessions/s/finish?wait=40", {})


@pytest.mark.parametrize("body", [{}, {"sessions": ["s"], "all": True}, {"label": {"a": "b"}}])
async def test_a_selection_must_say_exactly_one_thing(api, body):
    await api("POST", "/mute", body, status=400)
