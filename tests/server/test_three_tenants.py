"""A platform team's day, on real servers: three teams, a reload, a mute and an erasure."""

import re
import signal
from collections import defaultdict
from contextlib import AsyncExitStack

import anyio
import httpx2
import pytest

import memcoach
from memcoach import Call
from tests.rig.commands import lines, run
from tests.rig.environment import DUMMY_KEY
from tests.rig.servers import Deployment
from tests.rig.waiting import LONG, answered, covered, settled, stored, until

SETTINGS = """
tokens_file = "tokens"
allowed_policies = ["rules"]
prices."openai:local" = { input = 1, output = 1 }

[policies.terse]
base = "fleet"
prompts.fleet = "terse.txt"

[tenants.billing]
model = "anthropic:claude-opus-5-5"
instructions = "Refunds need a ticket."
secret_patterns = ['INV-\\d+']
tenant_budget = 50

[tenants.search]
model = "anthropic:claude-sonnet-5-5"
policy = "terse"
provider_keys.anthropic = "file:search.key"
tenant_budget = 20

[tenants.lab]
model = "openai:local"
instructions = "Nothing here is real."
tenant_budget = 0
"""
TENANTS = ("billing", "search", "lab")
FAILURE = Call("bash", {"command": "make"}, "error: stale index", failed=True)


def token(name):
    return f"the-token-of-{name}-000"


class Platform:
    def __init__(self, lab, model, client):
        self.folder, self.model, self.client = lab.folder, model, client
        self.write("settings.toml", SETTINGS)
        self.write("terse.txt", "Say little.")
        self.write("search.key", f"{DUMMY_KEY}-search")
        self.write_tokens("finance")
        config = str(self.folder / "settings.toml")
        self.servers = Deployment(lab, MEMCOACH_CONFIG=config, **model.variables)
        with self.servers.redis.client() as redis:
            # Or a search of its files would miss text that is there.
            redis.config_set("rdbcompression", "no")
        (self.worker,) = self.servers.add_workers()
        self.gateway = self.servers.add_gateway()

    def write(self, name, text):
        (self.folder / "new").write_text(text)
        (self.folder / "new").replace(self.folder / name)

    def write_tokens(self, finance):
        operators = (f"{tenant}:operator:{token(tenant)}" for tenant in TENANTS)
        self.write("tokens", "\n".join([*operators, f"*:finance:{token(finance)}"]))

    async def call(self, who, method, path, body=None):
        headers = {"Authorization": f"Bearer {token(who)}"}
        return await self.client.request(
            method, self.gateway.url + path, headers=headers, json=body
        )

    def metric(self, name, label="", process=None):
        text = (process or self.worker).get("/metrics")
        found = re.search(rf"^memcoach_{name}\b\S*{label}\S* (\S+)$", text, re.M)
        return found and float(found[1])

    async def until_metric(self, name, least, label="", process=None):
        with anyio.fail_after(LONG):
            while (self.metric(name, label, process) or 0) < least:
                await anyio.sleep(0.2)

    def coaches(self):
        """What the model was asked with, by the tenant that the task names."""
        seen = defaultdict(set)
        for asked in self.model.requests:
            system = asked.body.get("system") or [{"text": asked.messages[0]["content"]}]
            key = asked.headers["Authorization"].removeprefix(f"Bearer {DUMMY_KEY}")
            tenant = re.search(r"Work for (\w+)", asked.prompt)[1]
            seen[tenant].add((asked.body["model"], system[0]["text"].splitlines()[-1], key))
        return seen

    def files_hold(self, text):
        folders = (self.servers.nats.folder, self.servers.redis.folder)
        return [
            any(text.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())
            for folder in folders
        ]


@pytest.mark.slow
async def test_three_tenants_share_a_deployment_that_never_restarts(lab, model):
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(httpx2.AsyncClient(timeout=70))
        platform = Platform(lab, model, client)
        coaches = {
            tenant: await stack.enter_async_context(
                memcoach.connect(platform.servers.url, tenant=tenant)
            )
            for tenant in TENANTS
        }
        await each_has_its_own_coach(platform, coaches)
        await a_reload_under_load_loses_no_step(platform, coaches)
        await a_mute_silences_one_tenant(platform, coaches)
        await an_erasure_by_label_leaves_nothing_on_disk(platform, coaches)
    assert platform.worker.stop() == 0
    assert platform.servers.keys_without_expiry() == []


async def each_has_its_own_coach(platform, coaches):
    causes = {}
    for tenant, coach in coaches.items():
        async with coach.session("first", f"Work for {tenant} on INV-1234.") as session:
            causes[tenant] = (await settled(session)).degraded
    assert causes == {"billing": None, "search": None, "lab": "over_budget"}
    assert platform.coaches() == {
        "billing": {("claude-opus-5-5", "Refunds need a ticket.", "")},
        "search": {("claude-sonnet-5-5", "Say little.", "-search")},
    }
    assert ["INV-1234" in asked.prompt for asked in platform.model.requests] == [False, True]
    async with coaches["billing"].session("borrowing", "Go.", policy="terse") as session:
        assert (await settled(session)).degraded == "unknown_policy"

    report = (await platform.call("finance", "GET", "/v1/spend")).json()
    for tenant, budget in (("billing", 50), ("search", 20)):
        cost = (await stored(platform.servers, "first", tenant)).state.cost
        (row,) = (row for row in report["rows"] if row["tenant"] == tenant)
        (left,) = (row["remaining"] for row in report["budgets"] if row["tenant"] == tenant)
        assert cost > 0
        assert (row["dollars"], left) == pytest.approx((cost, budget - cost), abs=1e-6)


async def a_reload_under_load_loses_no_step(platform, coaches):
    sent, done = defaultdict(int), anyio.Event()

    async def agent(tenant, name):
        async with coaches[tenant].session(name, f"Work for {tenant}.") as session:
            while not done.is_set():
                sent[tenant, name] += 1
                await session.step(agent=f"Step {sent[tenant, name]}.", review=True)
                await anyio.sleep(0.25)

    async with anyio.create_task_group() as agents:
        for tenant in TENANTS:
            for name in ("one", "two"):
                agents.start_soon(agent, tenant, name)
        await until(lambda: len(sent) == 6 and min(sent.values()) > 1)

        platform.write("settings.toml", SETTINGS.replace("tenant_budget = 0", "tenant_budget = 5"))
        platform.write("terse.txt", "Say less.")
        platform.write("search.key", f"{DUMMY_KEY}-rotated")
        platform.write_tokens("auditor")
        new = {
            "lab": ("local", "Nothing here is real.", ""),
            "search": ("claude-sonnet-5-5", "Say less.", "-rotated"),
        }
        await platform.until_metric("settings_reloads_total", 1)
        await until(lambda: all(new[tenant] in platform.coaches()[tenant] for tenant in new))
        await platform.until_metric("settings_reloads_total", 1, process=platform.gateway)
        for who, status in (("finance", 401), ("auditor", 200)):
            assert (await platform.call(who, "GET", "/v1/spend")).status_code == status

        reloads = platform.metric("settings_reloads_total")
        platform.worker.send(signal.SIGHUP)
        await platform.until_metric("settings_reloads_total", reloads + 1)

        platform.write("settings.toml", SETTINGS.replace("tenant_budget = 20", "budget = 20"))
        for process in (platform.worker, platform.gateway):
            await platform.until_metric("settings_refused", 1, process=process)
            assert "[tenants.search]" in process.log.read_text()
        await platform.until_metric("budget_dollars", 5, 'tenant="lab"')
        done.set()

    for (tenant, name), count in sent.items():
        detail = await answered(platform.servers, name, count, tenant)
        assert covered(detail) == list(range(count + 1))
        assert not detail.state.degraded
    assert platform.metric("missing_total") == 0
    platform.write("settings.toml", SETTINGS)


async def a_mute_silences_one_tenant(platform, coaches):
    async with (
        coaches["billing"].session("stuck", "Build it.", policy="rules") as muted,
        coaches["search"].session("stuck", "Build it.", policy="rules") as other,
    ):
        for session in (muted, other):
            for _ in range(2):
                await session.step(calls=[FAILURE])
            assert (await settled(session)).reminder
        await platform.call("billing", "POST", "/v1/mute", {"all": True})
        await until(lambda: muted.verdict.muted)
        assert (await muted.reminder(), muted.check("bash", FAILURE.arguments)) == (None, None)
        assert await other.reminder()


async def an_erasure_by_label_leaves_nothing_on_disk(platform, coaches):
    for name, user in (("a", "leaver"), ("b", "leaver"), ("c", "stayer")):
        task, labels = f"Work for search, for the {user}.", {"user": f"id-of-{user}"}
        async with coaches["search"].session(name, task, labels=labels) as session:
            await session.step(agent=f"The {user}'s address.")
            await settled(session)
    assert platform.files_hold("the leaver") == platform.files_hold("leaver's") == [True, True]

    variables = platform.servers.variables
    erasure = ("forget", "--tenant", "search", "--label", "user=id-of-leaver", "--yes")
    assert "Erased 2 sessions" in run(*erasure, **variables).stdout
    assert platform.files_hold("the leaver") == platform.files_hold("leaver's") == [False, False]
    assert platform.files_hold("the stayer") == [True, True]
    (report,) = lines("spend", "--tenant", "search", "--by", "label:user", **variables)
    assert {row["label"] for row in report["rows"]} == {"id-of-stayer", None}
