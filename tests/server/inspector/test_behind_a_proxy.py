"""Two gateways behind a TLS proxy, under a path, on three NATS nodes and a Redis Cluster."""

from urllib.parse import quote

import httpx2
import pytest
from playwright.sync_api import expect

from tests.rig.servers import Deployment, Gateway, keys_without_expiry
from tests.rig.tls_proxy import NGINX, TlsProxy
from tests.rig.topologies import NatsCluster, RedisCluster
from tests.rig.waiting import LONG

pytestmark = [pytest.mark.platform, pytest.mark.skipif(not NGINX, reason="nginx is not on PATH")]

NAME, TOKEN = "billing/refund #7?é", "token-of-the-operator"
PATH = f"/v1/sessions/{quote(NAME, safe='')}"
MAKE = {"tool": "bash", "arguments": {"command": "make"}}
FAILING = {"calls": [MAKE | {"result": "error: stale index", "failed": True}]}
CONFIG = """
stream_replicas = 3
experiment = { name = "trial", arms = { off = 1e-9, rules = 1 } }
"""


def test_an_agent_is_coached_and_an_operator_sees_it(browser, lab, tmp_path):
    (config := tmp_path / "memcoach.toml").write_text(CONFIG)
    bus, store = NatsCluster(lab), RedisCluster(lab)
    deployment = Deployment(
        lab,
        MEMCOACH_NATS_URL=bus.url,
        MEMCOACH_REDIS_URL=store.url,
        MEMCOACH_CONFIG=str(config),
        MEMCOACH_TOKENS=f"acme:operator:{TOKEN}",
    )
    gateways = [lab.launch(Gateway(lab.folder, deployment.variables)) for _ in range(2)]
    deployment.add_workers()
    proxy = lab.launch(TlsProxy(lab.folder, [gateway.wait() for gateway in gateways])).wait()
    headers = {"Authorization": f"Bearer {TOKEN}"}
    client = httpx2.Client(base_url=proxy.url, verify=proxy.trust, headers=headers, timeout=LONG)
    lab.enter_context(client)

    def post(path, body, **query):
        return client.post(path, json=body, params=query).raise_for_status().json()

    post("/v1/sessions", {"id": NAME, "task": "Build it.", "labels": {"user": "u7"}})
    post(f"{PATH}/steps", FAILING, wait=30)
    assert "stale index" in post(f"{PATH}/check", MAKE)["warning"]["text"]
    post(f"{PATH}/steps", FAILING)
    assert "stale index" in post(f"{PATH}/reminder", {}, wait=30)["reminder"]["text"]
    assert post(f"{PATH}/reminder", {})["reminder"] is None
    assert client.get("/metrics").status_code == 404
    assert client.get("/v1/sessions", headers={"Authorization": ""}).status_code == 401

    # Chromium cannot be given the authority, which the client above has checked.
    page = lab.enter_context(browser.new_context(ignore_https_errors=True)).new_page()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{proxy.url}/")
    page.locator("#token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("link", name=NAME).click()
    expect(page.locator(".advice", has_text="Reminder")).to_contain_text("stale index")

    gateways[0].stop()
    post(f"{PATH}/steps", {"agent": "One replica is gone."})
    expect(page.locator("#step-3")).to_contain_text("One replica is gone.")
    post(f"{PATH}/finish", {"score": 1})
    page.get_by_role("link", name="Experiments", exact=True).click()
    expect(page.locator("[data-name=Scored]")).to_have_text(["0", "1"])

    for path in ("fleet", "audit", "scopes", "cues", "mute", "sessions?label=user%3Du7"):
        client.get(f"/v1/{path}").raise_for_status()
    client.delete(PATH).raise_for_status()
    assert client.get(PATH).status_code == 404

    gateways[1].stop()
    page.get_by_role("link", name="Sessions").click()
    expect(page.get_by_role("alert")).to_contain_text("answered 502 in its place")
    assert [url for url in asked if not url.startswith(f"{proxy.url}/")] == []
    assert [key for node in store.nodes for key in keys_without_expiry(node.client())] == []
