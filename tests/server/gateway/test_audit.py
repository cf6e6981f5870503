import json
import re

import httpx2
import pytest
from msgspec.structs import replace

from memcoach.server.store import audit
from tests.rig.commands import lines, run
from tests.rig.waiting import store_of, until


@pytest.fixture
async def store(shared):
    async with store_of(shared) as store:
        yield store


async def test_an_operator_pages_through_its_own_tenants_log_and_no_other(call, store):
    for number in range(3):
        await audit.record(store, "gateway-b", "ops", "mute", session=f"run-{number}")
    first = (await call("GET", "/v1/audit?limit=2", ("b", "operator"))).json()
    older = (await call("GET", f"/v1/audit?cursor={first['next']}", ("b", "operator"))).json()
    listed = [entry["session"] for entry in first["entries"] + older["entries"]]
    assert (listed[:3], older["next"]) == (["run-2", "run-1", "run-0"], None)
    assert "run-2" not in (await call("GET", "/v1/audit?tenant=gateway-b", ("a", "operator"))).text
    assert (await call("GET", "/v1/audit", ("b", "agent"))).status_code == 403
    assert (await call("GET", "/v1/audit?cursor=-", ("b", "operator"))).status_code == 400


async def test_the_log_is_capped_and_its_entries_expire(store, tenant, monkeypatch):
    monkeypatch.setattr(audit, "MOST_ENTRIES", 2)
    for action in ("first", "second", "third"):
        await audit.record(store, tenant, "ops", action)
    assert [entry.action for entry in await audit.read(store, tenant, 10)] == ["third", "second"]
    store.settings = replace(store.settings, audit_expiry=0.05)

    async def empty():
        return not await audit.read(store, tenant, 10)

    await until(empty)


async def test_the_command_prints_names_as_text(store, tenant, shared):
    await audit.record(store, tenant, "[red]ops", "forget", labels={"user": "u7"}, detail="2 found")
    flags = ("--tenant", tenant, "--redis-url", shared.redis.url)
    assert re.search(r"\[red\]ops +forget +user=u7 +2 found", run("audit", *flags).stdout)


@pytest.mark.slow
async def test_a_change_names_its_tokens_owner_in_redis_and_in_the_services_log(shared, tenant):
    named, unnamed = "a-token-with-a-name", "a-token-without-one"
    tokens = f"{tenant}:operator:{named}:on call,{tenant}:operator:{unnamed}"
    gateway = shared.add_gateway(MEMCOACH_TOKENS=tokens, MEMCOACH_LOG_LEVEL="error")
    for token in (named, unnamed):
        headers = {"Authorization": f"Bearer {token}"}
        async with httpx2.AsyncClient(base_url=gateway.url, headers=headers, timeout=50) as client:
            await client.post("/v1/sessions?wait=40", json={"id": "s", "task": "Private."})
            await client.delete("/v1/sessions/s")
    gateway.kill()
    second, first = lines("audit", "--tenant", tenant, "--redis-url", shared.redis.url)
    assert (first["author"], first["action"], first["session"]) == ("on call", "forget", "s")
    assert re.fullmatch("token [0-9a-f]{8}", second["author"])
    logged = [json.loads(line) for line in gateway.log.read_text().splitlines()]
    assert [(line["tenant"], line["author"]) for line in logged] == [
        (tenant, entry["author"]) for entry in (first, second)
    ]
