"""What is given once is not used up by a request that fails, or whose client has gone."""

import re
import secrets
import signal
from contextlib import asynccontextmanager, contextmanager

import httpx2
import nats
import pytest

from tests.rig import shop
from tests.rig.servers import Deployment, Lab
from tests.rig.waiting import LONG, MODEL, until

MAKE = {"tool": "bash", "arguments": {"command": "make"}}
FAILING = {"calls": [MAKE | {"result": "error: stale", "failed": True}]}
WRITE = {"tool": "bash", "arguments": {"command": "touch a"}}
BODIES = {
    "reminder": None,
    "check": MAKE,
    "vet": {"tool": "refund", "arguments": shop.WRONG},
    "vet_reply": {"calls": [MAKE, WRITE]},
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory, model_server):
    with Lab(tmp_path_factory.mktemp("failed")) as lab:
        deployment = Deployment(lab, MEMCOACH_MODEL=MODEL, **model_server.variables)
        deployment.add_workers()
        deployment.gateway = deployment.add_gateway()
        yield deployment


@pytest.fixture
async def prepared(servers, model):
    """Starts a session that has something to give on a route, and returns a way to ask for it."""
    model.script = shop.judge
    async with httpx2.AsyncClient(base_url=servers.gateway.url, timeout=LONG) as client:

        async def prepared(route):
            name, policy = secrets.token_hex(4), "fleet" if route == "vet" else "rules"
            await client.post("/v1/sessions", json={"id": name, "task": "Go.", "policy": policy})
            for step in ({"observation": shop.LOOKUP.result}, FAILING, FAILING):
                sent = await client.post(f"/v1/sessions/{name}/steps?wait=30", json=step)
                assert sent.json()["answered"]
            path = f"/v1/sessions/{name}/{route}"
            return lambda **options: client.post(path, json=BODIES[route], **options)

        yield prepared


def given(response):
    assert response.status_code == 200
    return any(response.json().get(field) for field in ("reminder", "warning", "warnings"))


def served(gateway):
    counts = re.findall(r"^memcoach_gateway_requests_total.* (\S+)$", gateway.get("/metrics"), re.M)
    return sum(map(float, counts))


@contextmanager
def paused(process):
    process.send(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send(signal.SIGCONT)


@asynccontextmanager
async def stream_refusing(servers):
    async with await nats.connect(servers.url) as client:
        jetstream = client.jetstream()
        config = (await jetstream.stream_info("MEMCOACH")).config
        await jetstream.update_stream(config.evolve(max_msg_size=1))
        yield
        await jetstream.update_stream(config)


@pytest.mark.parametrize("route", ["reminder", "check", "vet_reply"])
async def test_it_waits_for_a_client_that_is_there(servers, prepared, route):
    ask = await prepared(route)
    before = served(servers.gateway)
    with paused(servers.redis), pytest.raises(httpx2.ReadTimeout):
        await ask(timeout=0.5)
    await until(lambda: served(servers.gateway) > before)
    assert [given(await ask()), given(await ask())] == [True, False]


async def test_a_call_is_not_passed_by_an_objection_that_its_client_never_got(
    servers, prepared, model
):
    ask, left = await prepared("vet"), []
    before = served(servers.gateway)
    model.script = lambda asked: until(lambda: left and (shop.judge(asked) or asked.silence))
    with pytest.raises(httpx2.ReadTimeout):
        await ask(timeout=0.5)
    left.append(True)
    await until(lambda: served(servers.gateway) > before)
    assert [given(await ask()), given(await ask())] == [True, False]


@pytest.mark.parametrize("route", BODIES)
async def test_it_is_given_once_though_the_stream_refuses_its_receipt(servers, prepared, route):
    ask = await prepared(route)
    async with stream_refusing(servers):
        answers = [await ask(), await ask()]
    answers += [await ask(), await ask()]
    assert sum(given(answer) for answer in answers if answer.status_code != 503) == 1


async def test_it_is_given_if_its_receipt_may_yet_arrive(servers, prepared):
    ask = await prepared("check")
    with paused(servers.nats):
        assert given(await ask())


async def test_it_outlasts_an_outage_of_nats(servers, prepared):
    asks = [await prepared(route) for route in ("reminder", "check", "vet_reply")]
    vet = await prepared("vet")
    servers.nats.kill()
    try:
        await until(lambda: "Trying on" in servers.gateway.log.read_text())
        during = [(await ask()).status_code for ask in asks]
        unvetted = (await vet()).json()
    finally:
        servers.nats.restart()
    await until(lambda: httpx2.get(f"{servers.gateway.url}/readyz").is_success)
    assert during == [503] * 3
    assert [given(await ask()) for ask in asks] == [True] * 3
    assert unvetted == {"warning": None, "skipped": "unreachable"}
