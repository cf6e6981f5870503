import secrets
import signal

import httpx2

from tests.rig import shop
from tests.rig.shop import LOOKUP, OBJECTION, RIGHT, WRONG, proposed
from tests.rig.waiting import LONG, until


async def test_a_call_is_vetted_and_held_once_across_replicas(call, model):
    model.script, name = shop.judge, secrets.token_hex(4)
    path = f"/v1/sessions/{name}"
    await call("POST", "/v1/sessions", json={"id": name, "task": shop.TASK, "policy": "fleet"})
    await call("POST", f"{path}/steps", json={"observation": LOOKUP.result})

    async def vet(route, **body):
        return (await call("POST", f"{path}/{route}?wait=40", json=body)).json()

    wrong, right = ({"tool": "refund", "arguments": given} for given in (WRONG, RIGHT))
    assert await vet("vet", tool="get_order") == {"warning": None, "skipped": None}
    held = await vet("vet_reply", text="Refunding.", calls=[{"tool": "get_order"}, wrong])
    assert [(warning["call"], warning["text"]) for warning in held["warnings"]] == [(1, OBJECTION)]
    await call("POST", f"{path}/steps", json={"calls": [wrong | {"held": True}]})
    assert (await vet("vet", **wrong))["warning"] is None
    assert (await vet("vet", **right))["warning"] is None
    assert len(list(filter(proposed, model.requests))) == 2
    assert (await call("POST", f"{path}/reminder?wait=40")).json()["reminder"] is None


async def test_under_a_policy_that_does_not_vet_it_is_a_check(call, session):
    body = {"tool": "refund", "arguments": WRONG}
    assert (await call("POST", f"{session}/vet", json=body)).json()["warning"] is None
    await call("POST", f"{session}/steps", json={"calls": [body | {"result": "Error: declined"}]})
    warning = (await call("POST", f"{session}/vet", json=body)).json()["warning"]
    assert "failed at step 1" in warning["text"]


async def test_a_call_whose_objection_came_too_late_is_vetted_again(call, model):
    name, released = secrets.token_hex(4), []
    path = f"/v1/sessions/{name}"
    await call("POST", "/v1/sessions", json={"id": name, "task": shop.TASK, "policy": "fleet"})
    await call("POST", f"{path}/steps?wait=40", json={"observation": LOOKUP.result})
    wrong, right = ({"tool": "refund", "arguments": given} for given in (WRONG, RIGHT))
    model.script = lambda _: until(lambda: released and [shop.objection()])
    assert (await call("POST", f"{path}/vet?wait=0", json=wrong)).json()["skipped"] == "timeout"
    released.append(True)

    async def logged():
        return OBJECTION in (await call("GET", path, ("a", "operator"))).text

    await until(logged)
    model.script = lambda _: [shop.objection(call=2)]
    again = await call("POST", f"{path}/vet_reply?wait=40", json={"calls": [right, wrong]})
    assert [(found["call"], found["text"]) for found in again.json()["warnings"]] == [
        (1, OBJECTION)
    ]


async def test_with_the_store_stalled_or_gone_the_call_goes_ahead(own):
    own.add_workers()
    async with httpx2.AsyncClient(base_url=own.add_gateway().url, timeout=LONG) as client:
        await client.post("/v1/sessions?wait=40", json={"id": "s", "task": shop.TASK})
        for fault in (lambda: own.redis.send(signal.SIGSTOP), own.redis.kill):
            fault()
            answer = await client.post("/v1/sessions/s/vet?wait=0.1", json={"tool": "refund"})
            assert answer.json() == {"warning": None, "skipped": "unavailable"}
