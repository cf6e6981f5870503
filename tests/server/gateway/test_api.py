import asyncio
import re
import secrets
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

import httpx2
import pytest

import memcoach
from tests.rig.commands import run
from tests.rig.waiting import LONG, answered, publisher, stored, until

OPERATOR = ("a", "operator")
MAKE = {"tool": "bash", "arguments": {"command": "make"}}
FAILING = {"calls": [MAKE | {"result": "error: stale", "failed": True}]}


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code


def test_the_docs_curl_agent_is_coached_through_two_replicas_in_turn(replicas, tokens):
    if not shutil.which("curl"):
        pytest.skip("curl is not on PATH")
    page = (Path(__file__).parents[3] / "docs/running/gateway.md").read_text()
    script = re.search(r"```sh\n(.*?)```", page, re.S)[1]
    variables = {"ONE": replicas[0].url, "TWO": replicas[1].url, "TOKEN": tokens["a", "agent"]}
    said = run("-ec", script, program=["sh"], **variables).stdout
    assert "failed at step 1" in said
    assert "The same error came at steps 1 and 2" in said
    assert '"recap":{"text":"Done:' in said


async def test_steps_keep_their_order_across_replicas_and_a_key_counts_once(call, session):
    for number in [*range(20), 3]:
        sent = await call(
            "POST",
            f"{session}/steps",
            json={"agent": str(number)},
            headers={"Idempotency-Key": str(number)},
        )
    assert sent.json()["steps"] == 20
    await call("POST", f"{session}/finish")
    shown = (await call("GET", f"{session}?after=2", OPERATOR)).json()
    assert [item["step"]["agent"] for item in shown["timeline"]] == [str(n) for n in range(2, 20)]


async def test_of_many_requests_at_once_one_takes_the_reminder(call, session):
    await call("POST", f"{session}/steps", json=FAILING)
    assert (await call("POST", f"{session}/steps?wait=40", json=FAILING)).json()["reminder_waiting"]
    taken = await asyncio.gather(*(call("POST", f"{session}/reminder") for _ in range(10)))
    assert sum(bool(response.json()["reminder"]) for response in taken) == 1


async def test_check_needs_no_verdict_warns_once_and_counts_a_checked_write(call, session):
    async def warned(body=MAKE):
        return bool((await call("POST", f"{session}/check", json=body)).json()["warning"])

    await call("POST", f"{session}/steps", json=FAILING)
    assert [await warned(), await warned()] == [True, False]
    await call("POST", f"{session}/steps", json=FAILING)
    assert [await warned({"tool": "bash", "arguments": "rm -r build"}), await warned()] == [
        False,
        False,
    ]


@pytest.mark.parametrize("name", ["a/b c.d", "界*>%2F?#", "x/steps"])
async def test_any_id_works_and_names_the_same_session_as_in_the_sdk(call, shared, name):
    await call("POST", "/v1/sessions", json={"id": name, "task": "Go."})
    await call("POST", f"/v1/sessions/{quote(name, safe='')}/steps?wait=40", json={"agent": "One."})
    async with (
        memcoach.connect(shared.url, tenant="gateway-a") as coach,
        coach.session(name) as session,
    ):
        assert session.verdict.through == 1
    found = await call("GET", "/v1/sessions", OPERATOR, params={"q": name[:4]})
    assert [row["session"] for row in found.json()["sessions"]] == [name]


async def test_the_timeline_has_whole_steps_that_redis_has_let_go_of(call, session):
    for number in range(40):
        await call(
            "POST", f"{session}/steps", json={"agent": f"{number} " * 1000 + "API_KEY=swordfish"}
        )
    await call("POST", f"{session}/finish")
    first = (await call("GET", session, OPERATOR)).json()["timeline"][0]
    assert first == {
        "number": 1,
        "step": first["step"] | {"agent": "0 " * 1000 + "API_KEY=[masked]"},
    }


async def test_the_fleet_counts_a_tenants_own_activity(call, session):
    async def totals(tenant):
        hours = (await call("GET", "/v1/fleet", (tenant, "operator"))).json()["hours"]
        return [sum(hour[name] for hour in hours) for name in ("steps", "reminders")]

    (steps, reminders), others = await totals("a"), await totals("b")
    for _ in range(2):
        await call("POST", f"{session}/steps?wait=40", json=FAILING)
    assert (await totals("a"), await totals("b")) == ([steps + 2, reminders + 1], others)


async def test_erasing_in_mid_review_empties_redis_and_the_stream(call, shared, model):
    name, released = secrets.token_hex(4), []
    model.script = lambda asked: until(lambda: released and asked.silence)
    await call("POST", "/v1/sessions", json={"id": name, "task": "Private.", "policy": "fleet"})
    await until(lambda: model.in_flight)
    assert (await call("DELETE", f"/v1/sessions/{name}", OPERATOR)).status_code == 204
    released.append(True)
    await until(lambda: not model.in_flight)
    assert problem(await call("POST", f"/v1/sessions/{name}/steps", json={"agent": "Late."})) == 404
    assert await stored(shared, name, "gateway-a") is None
    async with publisher(shared, "gateway-a", name) as client:
        info = await client.client.jetstream().stream_info("MEMCOACH", client.steps)
    assert not info.state.subjects


async def test_a_tenant_reaches_nothing_of_another_by_any_route(call, session):
    other, name = ("b", "operator"), session.rpartition("/")[2]
    before = (await call("GET", session, OPERATOR)).json()
    for path in (session, f"/v1/sessions/gateway-a.{name}"):
        for method, tail in [
            ("GET", ""),
            ("DELETE", ""),
            *(("POST", f"/{t}") for t in ("steps", "reminder", "check", "finish")),
        ]:
            assert (
                problem(await call(method, path + tail, other, json=MAKE | {"tenant": "gateway-a"}))
                == 404
            )
    for part in (name, "*"):
        assert (await call("GET", "/v1/sessions", other, params={"q": part})).json() == {
            "sessions": []
        }
    await call("POST", "/v1/sessions?wait=40", other, json={"id": name, "task": "Mine."})
    assert (await call("GET", session, OPERATOR)).json() == before


async def test_an_agents_token_never_gets_the_status(call, model):
    model.script = lambda asked: [
        ("memory_update_status", {"content": "PRIVATE-NOTE"}),
        *asked.silence,
    ]
    name = secrets.token_hex(4)
    path = f"/v1/sessions/{name}"
    heard = [await call("POST", "/v1/sessions?wait=40", json={"id": name, "policy": "fleet"})]
    heard += [
        await call("POST", f"{path}/{tail}?wait=40", json=MAKE | {"agent": "Building."})
        for tail in ("steps", "reminder", "check", "finish")
    ]
    assert {response.status_code for response in heard} == {200}
    assert not any("PRIVATE" in response.text or '"status"' in response.text for response in heard)
    for method, target in (
        ("GET", path),
        ("DELETE", path),
        ("GET", "/v1/sessions"),
        ("GET", "/v1/fleet"),
    ):
        assert problem(await call(method, target)) == 403
        assert (
            problem(await call(method, target, None, {"Authorization": "Bearer " + "x" * 24}))
            == 401
        )
    assert "PRIVATE-NOTE" in (await call("GET", path, OPERATOR)).text


async def test_bad_input_is_a_problem_that_names_the_cause(call, session):
    async def chunks():
        for _ in range(60):
            yield b" " * 10_000

    deep = b'{"calls":[{"tool":"t","arguments":' + b"[" * 70 + b"]" * 70 + b"}]}"
    for content, status, said in [
        (b"{", 400, "truncated"),
        (b'{"calls":[{}]}', 400, "$.calls[0]"),
        (deep, 400, "64 levels"),
        (b"[" * 100_000, 400, "64 levels"),
        (b" " * 600_000, 413, "524288"),
        (chunks(), 413, "524288"),
    ]:
        response = await call("POST", f"{session}/steps", content=content)
        assert (problem(response), said in response.text) == (status, True)
    assert problem(await call("POST", f"{session}/steps?wait=61")) == 400
    assert [problem(await call("PUT", session)), problem(await call("GET", "/v2"))] == [405, 404]
    assert (await call("GET", session, OPERATOR)).json()["steps"] == 0


async def test_with_no_tokens_only_this_machines_own_pages_are_served_and_at_a_limited_rate(own):
    gateway = own.add_gateway(MEMCOACH_GATEWAY_RATE="0.001")
    async with httpx2.AsyncClient(base_url=gateway.url) as client:
        for headers in (
            {"Host": "rebound.example"},
            {"Origin": "http://elsewhere.example"},
            {"Origin": "null"},
        ):
            assert [problem(await client.get(p, headers=headers)) for p in ("/", "/v1/fleet")] == [
                403,
                403,
            ]
        assert (await client.get("/v1/fleet", headers={"Origin": gateway.url})).status_code == 200
        limited = await client.get("/v1/fleet")
    assert (problem(limited), int(limited.headers["retry-after"]) > 0) == (429, True)


def test_a_gateway_that_would_be_open_or_misconfigured_does_not_start():
    assert "MEMCOACH_TOKENS" in run("gateway", "--host", "0.0.0.0", status=2).stderr
    error = run("gateway", status=2, MEMCOACH_TOKENS="acme:admin:a-secret-of-some-length").stderr
    assert ("Entry 1" in error, "a-secret" in error) == (True, False)


async def test_a_step_is_kept_while_redis_is_down_and_refused_clearly_while_nats_is(own):
    own.add_workers()
    async with httpx2.AsyncClient(base_url=own.add_gateway().url, timeout=LONG) as client:
        await client.post("/v1/sessions?wait=30", json={"id": "s", "task": "Go."})
        own.redis.kill()
        assert (await client.post("/v1/sessions/s/steps", json={"agent": "Kept."})).json()[
            "steps"
        ] is None
        assert problem(await client.post("/v1/sessions/s/reminder")) == 503
        own.redis.restart()
        await answered(own, "s", 1)
        own.nats.kill()
        assert (
            problem(await client.post("/v1/sessions/s/steps", json={"agent": "Not kept."})) == 503
        )


@pytest.mark.platform
@pytest.mark.timeout(300)
def test_schemathesis_finds_no_server_error_and_no_departure_from_the_schema(own, tokens, tmp_path):
    own.add_workers()
    gateway = own.add_gateway(MEMCOACH_TOKENS=f"a:operator:{tokens['a', 'operator']}")
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    checks = ["status_code", "content_type", "response_schema"]
    flags = {
        "--checks": ",".join(["not_a_server_error", *(f"{name}_conformance" for name in checks)]),
        "--seed": 1,
        "--max-examples": 25,
        "--header": f"Authorization: Bearer {tokens['a', 'operator']}",
    }
    fuzzer = [Path(sys.executable).with_name("schemathesis"), "run", f"{gateway.url}/openapi.json"]
    run(*(part for pair in flags.items() for part in pair), program=fuzzer, cwd=tmp_path)


async def test_a_child_inherits_and_hears_of_a_siblings_write(call, session):
    parent = session.rpartition("/")[2]
    no_jq = {"tool": "bash", "arguments": {"command": "jq ."}, "result": "jq: command not found"}
    await call("POST", f"{session}/steps?wait=40", json={"calls": [no_jq | {"failed": True}]})
    one, two = f"{session}-one", f"{session}-two"
    for name in ("one", "two"):
        await call("POST", "/v1/sessions", json={"id": f"{parent}-{name}", "parent": parent})
    assert "jq" in (await call("POST", f"{one}/check", json=no_jq)).json()["warning"]["text"]

    write = {"tool": "bash", "arguments": {"command": "touch a"}, "result": "", "failed": False}
    await call("POST", f"{one}/steps?wait=40", json=FAILING)
    await call("POST", f"{two}/steps?wait=40", json={"calls": [write]})
    assert (await call("POST", f"{one}/check", json=MAKE)).json()["warning"] is None

    await call("DELETE", session, OPERATOR)
    assert problem(await call("GET", one, OPERATOR)) == 404
