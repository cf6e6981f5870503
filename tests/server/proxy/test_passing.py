"""What passes through unchanged, seen at an upstream that does as each test says."""

import asyncio
import gzip
import json

import httpx2
import pytest
from aiohttp import ClientSession, web

from memcoach.cli.processes import HOST
from tests.rig.servers import free_port
from tests.rig.waiting import until
from tests.server.proxy.proxies import (
    BODY,
    SESSION,
    Trickle,
    counted,
    proxy_to,
    streaming,
    upstream,
)

pytestmark = pytest.mark.anyio

AGENT, FINANCE = "agent-token-0123456789", "finance-token-0123456789"
TOKENS = f"acme:agent:{AGENT},acme:finance:{FINANCE}"


async def test_the_body_the_query_and_the_callers_headers_go_upstream_and_ours_do_not(http):
    theirs = {"x-api-key": "key", "anthropic-beta": "a,b", "user-agent": "mine", "x-new": "1"}
    ours = SESSION | {"x-memcoach-token": AGENT, "x-memcoach-labels": "user=u7"}
    async with upstream() as (there, got), proxy_to(there, tokens=TOKENS) as url:
        await http.post(f"{url}/v1/messages?beta=true&a=%2F", content=BODY, headers=theirs | ours)
    ((request, body),) = got
    assert (request.raw_path, body) == ("/v1/messages?beta=true&a=%2F", BODY)
    assert {name: request.headers[name] for name in theirs} == theirs
    assert ("memcoach" in str(request.headers), request.host) == (False, there[len("http://") :])


@pytest.mark.parametrize("status", [307, 400, 429, 529])
async def test_an_error_comes_back_as_it_is_and_is_not_tried_again(http, status):
    headers = [("retry-after", "7"), ("location", "/else"), *[("set-cookie", c) for c in "ab"]]

    async def fail(_):
        return web.Response(status=status, text="no", headers=headers)

    async with upstream(fail) as (there, got), proxy_to(there, proxy_vet=5) as url:
        response = await http.post(f"{url}/v1/messages", content=BODY, headers=SESSION)
    assert (response.status_code, response.text, len(got)) == (status, "no", 1)
    assert set(headers) <= set(response.headers.multi_items())


@pytest.mark.parametrize("path", ["/v1/files/a%2Fb", "/v1/messages"])
async def test_a_compressed_answer_can_be_read(http, path):
    async def compressed(_):
        return web.Response(body=gzip.compress(b"{}"), headers={"content-encoding": "gzip"})

    async with upstream(compressed) as (there, got), proxy_to(there) as url:
        assert (await http.post(url + path, content=BODY, headers=SESSION)).json() == {}
    assert (got[0][0].raw_path, got[0][1]) == (path, BODY)


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        (b"", "unreadable"),
        (b'{"messages": [', "unreadable"),
        (b'{"messages": 3}', "unreadable"),
        (b'{"messages": [' + b"[" * 20_000 + b"]" * 20_000 + b"]}", "unreadable"),
        (gzip.compress(BODY), "unreadable"),
        (b'{"messages": [3, null, {"role": "?"}], "tools": [7], "system": 1}', "coached"),
        (json.dumps({"messages": [{"content": "x" * 300_000}]}).encode(), "too_large"),
    ],
    ids=range(7),
)
async def test_a_body_that_cannot_be_used_goes_through_and_is_counted(http, body, outcome):
    before = counted(outcome)
    async with upstream() as (there, got), proxy_to(there, proxy_body_bytes=100_000) as url:
        response = await http.post(f"{url}/v1/messages", content=body, headers=SESSION)
    assert (response.status_code, got[0][1], counted(outcome) - before) == (200, body, 1)


async def test_streamed_bytes_go_on_as_they_come(http):
    async with (
        upstream(trickle := Trickle()) as (there, _),
        proxy_to(there) as url,
        streaming(http, url) as chunks,
    ):
        trickle.go.set()
        assert [chunk async for chunk in chunks] == [b"data: 2\n\n"]


async def test_a_stream_that_breaks_off_does_not_look_whole(http):
    async with (
        upstream(trickle := Trickle(breaks=True)) as (there, _),
        proxy_to(there) as url,
        streaming(http, url) as chunks,
    ):
        trickle.go.set()
        with pytest.raises(httpx2.TransportError):
            await anext(chunks)


@pytest.mark.parametrize("vet", [0, 5])
async def test_a_client_that_leaves_ends_the_upstreams_request(http, vet):
    async with (
        upstream(trickle := Trickle()) as (there, got),
        proxy_to(there, proxy_vet=vet) as url,
    ):
        asking = asyncio.create_task(http.post(f"{url}/v1/messages", content=BODY, headers=SESSION))
        await until(lambda: got)
        asking.cancel()
        await until(lambda: trickle.left)


async def test_an_upstream_that_is_down_is_a_502_that_clients_can_show(http):
    async with proxy_to(f"http://{HOST}:{free_port()}") as url:
        response = await http.post(f"{url}/v1/messages", content=BODY, headers=SESSION)
    assert (response.status_code, response.json()["error"]["type"]) == (502, "api_error")


async def test_each_route_goes_to_its_own_provider_under_the_upstreams_path(http):
    async with upstream() as (there, got):
        bases = {"proxy_anthropic": f"{there}/claude/", "proxy_openai": f"{there}/gpt/v1"}
        async with proxy_to(there, **bases) as url:
            await http.get(f"{url}/v1/models", headers={"anthropic-version": "1"})
            await http.get(f"{url}/v1/models")
            await http.post(f"{url}/chat/completions", content=BODY)
            assert (await http.get(f"{url}/v1/%2e%2e/admin")).status_code == 400
    paths = ["/claude/v1/models", "/gpt/v1/models", "/gpt/v1/chat/completions"]
    assert [request.path for request, _ in got] == paths


async def test_with_one_upstream_the_other_providers_key_goes_nowhere(http):
    async with upstream() as (there, got), proxy_to(there, proxy_openai=None) as url:
        refused = await http.post(f"{url}/v1/responses", content=BODY)
        assert (refused.status_code, "--openai" in refused.text, got) == (404, True, [])
        assert (await http.head(f"{url}/api/hello")).status_code == 200


async def test_a_request_cannot_choose_its_upstream():
    async with upstream() as (there, got), upstream() as (other, stray), proxy_to(there) as url:
        # A client with a proxy set writes the whole URL in the request line.
        async with httpx2.AsyncClient(proxy=url) as client:
            await client.get(f"{other}/v1/models")
        async with httpx2.AsyncClient() as client:
            await client.get(f"{url}/{other[len('http:/') :]}", headers={"x-forwarded-host": other})
    assert (len(got), stray) == (2, [])


@pytest.mark.parametrize(
    ("tokens", "headers", "status"),
    [
        (TOKENS, {}, 401),
        (TOKENS, {"x-memcoach-token": "wrong"}, 401),
        (TOKENS, {"x-memcoach-token": FINANCE}, 403),
        (None, {"origin": "https://example.com"}, 403),
        (None, {"upgrade": "websocket"}, 426),
    ],
)
async def test_who_is_refused(http, tokens, headers, status):
    async with upstream() as (there, got), proxy_to(there, tokens=tokens) as url:
        response = await http.get(f"{url}/v1/models", headers=headers)
    assert (response.status_code, got) == (status, [])


async def test_our_token_may_be_the_bearer_token_and_still_does_not_go_upstream(http):
    headers = {"authorization": f"Bearer {AGENT}", "x-api-key": "key"}
    async with upstream() as (there, got), proxy_to(there, tokens=TOKENS) as url:
        await http.get(f"{url}/v1/models", headers=headers)
        await http.get(f"{url}/v1/models", headers=headers | {"x-memcoach-token": AGENT})
    assert [AGENT in str(request.headers) for request, _ in got] == [False, False]


async def test_a_client_that_waits_for_leave_to_send_its_body_gets_it():
    async with upstream() as (there, got), proxy_to(there) as url, ClientSession() as client:
        await client.post(f"{url}/v1/messages", data=BODY, expect100=True)
    assert got[0][1] == BODY
