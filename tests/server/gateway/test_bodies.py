"""Bodies as clients in other languages really write them."""

import json
import secrets

import pytest

from tests.rig.waiting import publisher, stored, until

OPERATOR = ("a", "operator")
HALF = "Cut \ud83d"


async def steps_of(call, session):
    await call("POST", f"{session}/finish")
    return [item["step"] for item in (await call("GET", session, OPERATOR)).json()["timeline"]]


async def test_half_an_emoji_is_spelled_out_in_any_text(call, session):
    body = {"agent": HALF, "calls": [{"tool": "t", "arguments": {HALF: "😀"}, "result": HALF}]}
    assert (await call("POST", f"{session}/steps", content=json.dumps(body))).status_code == 200
    checked = await call("POST", f"{session}/check", content=json.dumps(body["calls"][0]))
    assert checked.status_code == 200
    (step,) = await steps_of(call, session)
    assert step["agent"] == step["calls"][0]["result"] == r"Cut \ud83d"
    assert step["calls"][0]["arguments"] == {r"Cut \ud83d": "😀"}


async def test_on_nats_too_half_an_emoji_and_null_are_taken(shared, tenant):
    async with publisher(shared, tenant) as client:
        await client.send(type="start", writer="w", seq=1, task=HALF, tools=None)
        await client.send(type="step", writer="w", seq=2, agent=HALF, user=None)
        await until(lambda: any(r["type"] == "error" or r["through"] for r in client.replies))
    detail = await stored(shared, "s", tenant)
    assert detail.start.task == detail.tail[0].step.agent == r"Cut \ud83d"


async def test_null_stands_for_any_optional_field_and_stays_in_arguments(call):
    name = secrets.token_hex(4)
    session, made = f"/v1/sessions/{name}", {"tool": "t", "arguments": [{"a": None}]}
    tool = {"name": "t", "description": None}
    for path, body in [
        ("/v1/sessions", {"id": name, "task": None, "instructions": None, "tools": [tool]}),
        (f"{session}/steps", {"calls": [made | {"held": None}], "failed": None, "review": None}),
        (f"{session}/steps", {"agent": "Hm.", "calls": None, "compacted": None}),
        (f"{session}/vet_reply", {"text": None, "calls": None}),
    ]:
        answer = await call("POST", path, json=body)
        assert (answer.status_code, "ignored" in answer.json()) == (200, False)
    assert (await steps_of(call, session))[0]["calls"] == [made]
    refused = await call("POST", f"{session}/check", json={"tool": None})
    assert (refused.status_code, "`tool`" in refused.text) == (400, True)


@pytest.mark.parametrize(
    ("route", "body", "ignored"),
    [
        (
            "steps",
            {"calls": [{"tool": "t", "args": {"x": 1}, "output": "ok"}] * 2, "thought": "Hm."},
            ["calls[].args", "calls[].output", "thought"],
        ),
        ("check", {"tool": "t", "input": {}, "arguments": {"own": 1}}, ["input"]),
        ("finish", {"reward": 1}, ["reward"]),
        ("reminder?timeout=1", None, ["?timeout"]),
    ],
)
async def test_unknown_fields_are_named_in_the_answer_and_the_log(
    call, session, replicas, route, body, ignored
):
    answer = await call("POST", f"{session}/{route}", json=body)
    assert (answer.status_code, answer.json().get("ignored")) == (200, ignored)
    logged = "".join(gateway.log.read_text() for gateway in replicas)
    assert all(f'"{name}"' in logged for name in ignored)


@pytest.mark.parametrize("route", ["steps", "vet_reply"])
async def test_a_body_with_nothing_but_unknown_fields_is_refused(call, session, route):
    body = {"tool_calls": [{"name": "bash"}], "calls": []}
    refused = await call("POST", f"{session}/{route}", json=body)
    assert (refused.status_code, "`tool_calls`" in refused.text) == (400, True)
    assert (await call("POST", f"{session}/{route}?x=1", json={})).status_code == 200
    assert len(await steps_of(call, session)) == (route == "steps")


async def test_an_answer_names_only_so_many_fields(call, session):
    body = {"agent": "Hm."} | {f"{n}{'x' * 200}": 1 for n in range(1000)}
    answer = await call("POST", f"{session}/steps", json=body)
    assert answer.json()["ignored"]
    assert len(answer.text) < 3000
