"""Recall and brief at the gateway, as routes and to a real MCP client."""

import os
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import memcoach
from tests.rig.waiting import LONG

FACT = {"calls": [{"tool": "bash", "arguments": "make test", "result": "listening on port 8443"}]}
FAILURE = {"calls": [{"tool": "bash", "arguments": "make", "result": "error: x", "failed": True}]}


async def test_an_agent_recalls_and_is_briefed_over_http(call, session):
    await call("POST", f"{session}/steps", json=FACT)
    found = (await call("POST", f"{session}/recall?wait=40", json={"query": "which port?"})).json()
    assert found["passages"] == [
        {"step": 1, "text": "listening on port 8443", "source": "tool", "call": "bash make test"}
    ]
    assert "> listening on port 8443" in found["text"]
    brief = (await call("POST", f"{session}/brief?wait=40")).json()
    assert (brief["step"], brief["skipped"]) == (1, None)
    assert "Build it." in brief["text"]


async def test_another_tenant_finds_no_session_and_bad_input_is_named(call, session):
    for route in ("recall", "brief"):
        path, body = f"{session}/{route}?wait=40", {"query": "Build"}
        assert (await call("POST", path, ("b", "operator"), json=body)).status_code == 404
    refused = await call("POST", f"{session}/recall", json={"q": "Build"})
    assert (refused.status_code, "`query`" in refused.text) == (400, True)


@pytest.fixture
def over_http(replicas, tokens):
    @asynccontextmanager
    async def connected(path, tenant="a", **options):
        headers = {"Authorization": f"Bearer {tokens[tenant, 'agent']}"}
        async with httpx2.AsyncClient(headers=headers, timeout=LONG) as http:
            transport = streamable_http_client(f"{replicas[0].url}{path}/mcp", http_client=http)
            async with Client(transport, **options) as client:
                yield client

    return connected


async def result_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.is_error, result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_mcp_client_recalls_a_fact_over_http(mode, over_http, call):
    path = f"/v1/sessions/team%2F{mode}"
    await call("POST", "/v1/sessions", json={"id": f"team/{mode}", "task": "Build it."})
    await call("POST", f"{path}/steps", json=FACT)
    async with over_http(path, mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert [(t.name, t.annotations.read_only_hint) for t in tools] == [
            ("recall", True),
            ("brief", True),
        ]
        failed, text = await result_of(client, "recall", query="which port?", limit=None)
        assert not failed
        assert text.endswith("Step 1 (tool, bash make test):\n> listening on port 8443")
        assert "Build it." in (await result_of(client, "brief"))[1]
        assert await result_of(client, "recall") == (True, "Object missing required field `query`.")
        assert await result_of(client, "forget") == (True, "The tools are recall and brief.")


async def test_mcp_needs_a_token_and_stays_in_its_tenant(over_http, call, session):
    assert (await call("POST", f"{session}/mcp", None)).status_code == 401
    assert (await call("GET", f"{session}/mcp")).status_code == 405
    async with over_http(session, "b") as client:
        failed, text = await result_of(client, "recall", query="Build")
    assert (failed, "unknown_session" in text) == (True, True)


async def test_an_mcp_client_recalls_over_stdio_and_leaves_the_agent_its_reminder(shared, tenant):
    arguments = ["-m", "memcoach", "mcp", "run 1", "--tenant", tenant, "--url", shared.url]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("run 1", "Build it.") as session,
    ):
        for step in (FACT, FAILURE, FAILURE):
            await session.step(calls=[memcoach.Call(**step["calls"][0])])
        await session.brief(wait=LONG)
        async with Client(server) as client:
            assert "port 8443" in (await result_of(client, "recall", query="which port?"))[1]
            assert "error: x" in (await result_of(client, "brief"))[1]
        assert "error: x" in (await session.reminder(wait=LONG)).text
