import pytest

from memcoach import Call
from memcoach.core.calls.cues import MOST_HOLDS
from memcoach.server.gateway.routes import OPERATIONS
from tests.rig.waiting import LONG, settled, until

WARNING = "Tables are dropped only by the database team."
CUE = {"text": WARNING, "contains": ["DROP TABLE"]}
FAILING = {"calls": [{"tool": "bash", "arguments": "make", "result": "error: stale index"}]}
KEY = "sk-" + "A1b2C3d4" * 4


def warned(session, table="users"):
    warning = session.check("query", {"sql": f"drop table {table}"})
    return warning and warning.text


async def audited(api):
    entries = reversed((await api("GET", "/audit"))["entries"])
    return [(entry["author"], entry["action"], entry["detail"]) for entry in entries]


async def test_an_entry_is_added_changed_pinned_and_deleted_with_its_author(api):
    await api("POST", "/sessions?wait=40", {"id": "a/b", "task": "Build it."})
    path = "/sessions/a%2Fb/entries"
    assert await api("POST", path, {"content": f"Use {KEY}."}) == {"applied": True, "id": "k1"}
    assert (await api("PATCH", f"{path}/k1", {"content": "Use no key."}))["id"] == "k2"
    await api("PATCH", f"{path}/k2", {"pinned": False})
    await api("DELETE", f"{path}/k1", status=404)
    refused = await api("POST", path, {"content": "x" * 601}, status=409)
    assert "over 600 characters" in refused["detail"]
    await api("DELETE", f"{path}/k2")
    view = await api("GET", "/sessions/a%2Fb")
    edits = [edit for record in view["reviews"][1:] for edit in record.get("edits", ())]
    assert ([edit["author"] for edit in edits], view["bank"]["knowledge"]) == (["ada"] * 4, [])
    assert KEY not in str(view)
    log = await audited(api)
    actions = ["add_entry", "change_entry", "unpin", "add_entry", "refused", "delete_entry"]
    assert [action for _, action, _ in log] == actions
    assert "Use" not in str(log)


async def test_a_sessions_cue_reaches_an_open_sdk_and_leaves_it(api, coach):
    async with coach.session("s", "Clean up.") as session:
        await settled(session)
        await api("POST", "/sessions/s/cues", CUE)
        assert await until(lambda: warned(session)) == WARNING
        await api("PATCH", "/sessions/s/cues/c1", {"text": "Ask first."})
        await until(lambda: session.verdict.cues[0].id == "c2")
        assert warned(session) == "Ask first."
        await api("DELETE", "/sessions/s/cues/c2")
        await until(lambda: not session.verdict.cues)


async def test_a_standing_cue_holds_each_call_once_in_live_and_later_sessions(api, coach):
    async with coach.session("live", "Clean up.") as live:
        await settled(live)
        added = await api("POST", "/cues", CUE)
        assert added == CUE | {"id": "s1", "tool": "*", "author": "ada"}
        assert await until(lambda: warned(live)) == WARNING
        assert all(warned(live, f"t{number}") for number in range(MOST_HOLDS + 1))
        async with coach.session("later", "Clean up.") as later, later.child("child") as child:
            assert (warned(later), warned(child)) == (WARNING, WARNING)
            await child.step(agent="Held.")
            assert [cue.id for cue in (await settled(child)).cues] == ["s1"]
            assert warned(child) is None

        await live.step(calls=[Call("query", {"sql": "drop table users"}, held=True)])
        await settled(live)
        await api("POST", "/cues", CUE, status=409)
        await api("DELETE", "/sessions/live/cues/s1", status=409)
        await api("POST", "/cues", {"text": "No.", "tool": "wipe"})
        check = {"tool": "query", "arguments": {"sql": "drop table users"}}
        assert (await api("POST", "/sessions/live/check", check))["warning"] is None
        assert (await api("POST", "/sessions/live/check", {"tool": "wipe"}))["warning"]

        await api("PATCH", "/cues/s1", {"text": "Ask first."})
        await api("DELETE", "/cues/s2", status=204)
        await until(lambda: [cue.text for cue in live.verdict.cues] == ["Ask first."])
    assert [cue["id"] for cue in (await api("GET", "/cues"))["cues"]] == ["s3"]
    assert (await audited(api))[-2:] == [
        ("ada", "change_standing_cue", "s1 to s3"),
        ("ada", "delete_standing_cue", "s2"),
    ]


@pytest.mark.parametrize(
    "body", [{"text": "Every call."}, CUE | {"contains": [" "]}, CUE | {"text": ""}, CUE | {"x": 1}]
)
async def test_a_cue_that_would_hold_every_call_or_say_nothing_is_refused(api, body):
    await api("POST", "/cues", body, status=400)


async def test_no_agent_and_no_other_tenant_sees_or_changes_anything(api, other_tenant):
    await api("POST", "/sessions", {"id": "s", "task": "Build it.", "labels": {"team": "a"}})
    for _ in range(2):
        await api("POST", "/sessions/s/steps?wait=40", FAILING)
    await api("POST", "/cues", CUE)
    await api("POST", "/sessions/s/cues", CUE | {"contains": ["TRUNCATE"]})
    before, log = await api("GET", "/sessions/s"), await audited(api)
    items = {"entries": before["bank"]["procedural"][0]["id"], "cues": "c1", "marks": "r2"}
    bodies = {"entries": {"content": "Mine."}, "cues": CUE, "marks": {"mark": "wrong"}}

    operations = [op for op in OPERATIONS if op.handler.__qualname__.startswith("Control.")]
    assert len(operations) == 15
    for operation in operations:
        kind = next((name for name in items if name in operation.path), None)
        item = items.get(kind) if "{id}" in operation.path else "s1"
        path = operation.path.removeprefix("/v1").format(id="s", item=item)
        request = operation.method, path, bodies.get(kind, {"all": True})
        await api(*request, role="agent", status=403)
        if "{" in operation.path:
            await api(*request, tenant=other_tenant, status=404)
    mark = {"reminder": "r2", "mark": "wrong"}
    await api("POST", "/sessions/s/mark", mark, role="agent", tenant=other_tenant, status=404)
    assert await api("GET", "/cues", tenant=other_tenant) == {"cues": []}
    for selection in ({"sessions": ["s"]}, {"labels": {"team": "a"}}, {"all": True}):
        assert (await api("POST", "/mute", selection, tenant=other_tenant))["sessions"] == 0
    assert (await api("GET", "/mute"))["muted"] is False
    assert (await api("GET", "/sessions/s"), await audited(api)) == (before, log)
    assert (await api("POST", "/sessions/s/reminder", role="agent"))["reminder"]


async def test_an_operators_requirement_is_in_a_childs_brief_however_mildly_put(api, coach):
    async with coach.session("s", "Clean up.") as session:
        await settled(session)
        await api("POST", "/sessions/s/entries", {"content": "Port 81.", "requirement": True})
        async with session.child("s/child", "List the tables.") as child:
            await settled(child)
            assert "Port 81." in (await child.brief(wait=LONG)).text


async def test_a_cue_that_looks_for_a_secret_is_refused_as_it_would_never_match(api):
    added = await api("POST", "/cues", CUE)
    on_secret = {"tool": "bash", "contains": [KEY]}
    for method, path, body, status in [
        ("POST", "/cues", {"text": "No.", **on_secret}, 409),
        ("PATCH", f"/cues/{added['id']}", on_secret, 409),
        ("POST", "/lessons?scope=a", {"text": "No.", "cue": on_secret}, 400),
    ]:
        detail = (await api(method, path, body, status=status))["detail"]
        assert ("secret" in detail, KEY in detail) == (True, False)
    assert (await api("GET", "/cues"))["cues"] == [added]


async def test_a_change_with_an_unknown_parameter_is_refused_and_changes_nothing(api):
    await api("POST", "/sessions?wait=40", {"id": "s", "task": "Go.", "labels": {"user": "u7"}})
    erasure = {"labels": {"user": "u7"}, "confirm": True}
    assert "?bar" in (await api("POST", "/erasures?bar=60", erasure, status=400))["detail"]
    await api("POST", "/mute?label=user=u8", {"all": True}, status=400)
    assert not (await api("GET", "/sessions/s?unknown=1"))["muted"]
    # As in release 1.
    await api("DELETE", "/sessions/s?unknown=1", status=204)
