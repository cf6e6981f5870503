import secrets

import pytest

OPERATOR = ("a", "operator")
MISSING = {"tool": "bash", "arguments": "jq . a", "result": "bash: jq: command not found"}


@pytest.fixture
def scope():
    return f"acme/{{bill ing}}.{secrets.token_hex(4)}"


@pytest.fixture
def operate(call, scope):
    async def operate(method, id="", who=OPERATOR, **body):
        path = f"/v1/lessons/{id}" if id else "/v1/lessons"
        return await call(method, path, who, params={"scope": scope}, json=body or None)

    return operate


@pytest.fixture
def begin(call, scope):
    async def begin():
        name = secrets.token_hex(4)
        body = {"id": name, "task": "Build it.", "scope": scope, "policy": "rules"}
        await call("POST", "/v1/sessions?wait=40", json=body)
        return name, await call("POST", f"/v1/sessions/{name}/reminder")

    return begin


async def test_a_lesson_is_listed_with_its_evidence_and_its_uses(call, operate, begin, scope):
    first, _ = await begin()
    await call("POST", f"/v1/sessions/{first}/steps?wait=40", json={"calls": [MISSING]})
    second, opened = await begin()
    assert "`jq` was not found" in opened.text
    proposed = {"tool": "bash", "arguments": "jq . b"}
    assert "`jq`" in (await call("POST", f"/v1/sessions/{second}/check", json=proposed)).text
    await call("POST", f"/v1/sessions/{second}/finish?wait=40")

    (lesson,) = (await operate("GET")).json()["lessons"]
    assert [lesson[key] for key in ("status", "met", "told", "warned")] == ["firm", 1, 1, 1]
    (seen,) = lesson["evidence"]
    assert (seen["session"], seen["step"], seen["quote"]) == (first, 1, MISSING["result"])
    assert first not in opened.text
    scopes = (await call("GET", "/v1/scopes", OPERATOR)).json()["scopes"]
    assert {"scope": scope, "lessons": 1} in scopes

    await operate("PATCH", lesson["id"], text="Use gojq here.")
    assert "- Use gojq here." in (await begin())[1].text
    assert (await operate("PATCH", lesson["id"], text="")).json()["text"] == lesson["text"]


async def test_an_operator_adds_pins_and_forgets_and_each_change_is_audited(
    call, operate, begin, scope
):
    cue = {"tool": "bash", "contains": ["deploy"]}
    added = (await operate("POST", text="Deploys need password=hunter2hunter2.", cue=cue)).json()
    assert "hunter2" not in added["text"]
    name, opened = await begin()
    assert "Deploys need" in opened.text
    proposed = {"tool": "bash", "arguments": "make deploy"}
    assert "Deploys" in (await call("POST", f"/v1/sessions/{name}/check", json=proposed)).text
    assert (await operate("PATCH", added["id"], pinned=True)).json()["pinned"]
    assert (await operate("DELETE", added["id"])).status_code == 204
    assert (await operate("DELETE", added["id"])).status_code == 404
    assert "Deploys" not in (await begin())[1].text

    entries = (await call("GET", "/v1/audit", OPERATOR)).json()["entries"]
    assert [(e["action"], e["detail"]) for e in entries if e["scope"] == scope] == [
        (f"{action}_lesson", added["id"]) for action in ("forget", "pin", "add")
    ]


async def test_no_token_reaches_what_is_not_its_own(call, operate, scope):
    id = (await operate("POST", text="Ours.")).json()["id"]
    for method, item in (("GET", ""), ("POST", ""), ("PATCH", id), ("DELETE", id)):
        assert (await operate(method, item, ("a", "agent"), text="x")).status_code == 403
    assert (await call("GET", "/v1/scopes")).status_code == 403
    other = ("b", "operator")
    assert (await operate("GET", who=other)).json()["lessons"] == []
    assert scope not in (await call("GET", "/v1/scopes", other)).text
    for method in ("PATCH", "DELETE"):
        assert (await operate(method, id, other, text="Theirs.")).status_code == 404


async def test_bad_changes_are_refused(call, operate):
    for body in ({"text": " "}, {"text": "x" * 241}, {"text": "x", "cue": {}}, {"txt": "x"}):
        assert (await operate("POST", **body)).status_code == 400
    assert (await call("GET", "/v1/lessons", OPERATOR)).status_code == 400
    codes = [(await operate("POST", text=f"Fact {n}.")).status_code for n in range(33)]
    assert codes == [200] * 32 + [400]
