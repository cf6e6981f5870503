"""Walks the gateway's table of routes, so that a new route is covered as soon as it is listed."""

import secrets

import httpx2
import msgspec
import pytest

from memcoach.server.gateway.routes import OPERATIONS
from tests.rig.fleet import shell
from tests.rig.waiting import until

PRIVATE = "what-only-the-owner-may-read"
# The names that the owner uses, and that the others therefore try.
SESSION, SCOPE, LABELS = "run-1", "billing", {"user": "u7", "team": "red"}
# A valid value for each field that a request must have, or that makes it do more.
FIELDS = {
    "id": SESSION,
    "parent": None,
    "scope": SCOPE,
    "labels": LABELS,
    "confirm": True,
    "pinned": True,
    "mark": "wrong",
    "reminder": "r2",
    "contains": ["DROP"],
    "observation": "Seen.",
    "text": "Changed by another.",
    "days": 1,
    "wait": 0,
}


def fill(kind, **more):
    """Any other required field gets a text. If it takes none, add it to `FIELDS`."""
    values, fields = FIELDS | more, msgspec.structs.fields(kind)
    named = [f.encode_name for f in fields if f.required or values.get(f.encode_name) is not None]
    return {name: values.get(name, "make") for name in named}


class Walk:
    def __init__(self, client, owner, tokens):
        self.client, self.owner, self.tokens = client, owner, tokens
        self.items = ["r2"]

    async def call(self, who, method, path, **options):
        headers = {"Authorization": f"Bearer {self.tokens[who]}"} if who else {}
        return await self.client.request(method, path, headers=headers, **options)

    async def request(self, who, operation, item="r2", **query):
        path = operation.path.format(id=SESSION, item=item)
        body = operation.annotations.get("body")
        params = fill(operation.query) | query
        return await self.call(who, operation.method, path, params=params, json=body and fill(body))

    async def as_owner(self, path, **body):
        params = {"wait": 40} if path.startswith("/v1/sessions") else None
        answer = await self.call("owner", "POST", path, params=params, json=body)
        assert answer.is_success, answer.text
        return answer.json()


@pytest.fixture(scope="module")
def gateway(shared):
    owner, other = (f"{name}-{secrets.token_hex(4)}" for name in ("owner", "other"))
    grants = {
        "owner": f"{owner}:operator",
        "agent": f"{owner}:agent",
        "other": f"{other}:operator",
        "other's agent": f"{other}:agent",
        "other's finance": f"{other}:finance",
        "finance": "*:finance",
    }
    tokens = {who: secrets.token_hex(12) for who in grants}
    entries = ",".join(f"{grant}:{tokens[who]}" for who, grant in grants.items())
    config = shared.lab.folder / f"{owner}.toml"
    config.write_text('spend_labels = ["team"]')
    process = shared.add_gateway(MEMCOACH_TOKENS=entries, MEMCOACH_CONFIG=str(config))
    yield process.url, owner, tokens
    process.kill()


@pytest.fixture(scope="module")
async def walk(gateway):
    url, owner, tokens = gateway
    async with httpx2.AsyncClient(base_url=url, timeout=70) as client:
        yield Walk(client, owner, tokens)


@pytest.fixture
async def started(walk, model):
    labels = LABELS | {"note": PRIVATE}
    await walk.as_owner(
        "/v1/sessions", id=SESSION, task=PRIVATE, scope=SCOPE, labels=labels, policy="fleet"
    )


@pytest.fixture
async def owned(walk, started):
    """One of everything, in the owner's tenant."""
    path = f"/v1/sessions/{SESSION}"
    for _ in range(2):
        await walk.as_owner(f"{path}/steps", calls=shell("make", PRIVATE, failed=True)["calls"])
    for made in (
        await walk.as_owner(f"{path}/entries", content=f"Mind {PRIVATE}."),
        await walk.as_owner(f"{path}/cues", text=PRIVATE, contains=["make"]),
        await walk.as_owner("/v1/cues", text=PRIVATE, contains=["rm"]),
        await walk.as_owner(f"/v1/lessons?scope={SCOPE}", text=PRIVATE),
    ):
        walk.items.append(made["id"])


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda op: f"{op.method} {op.path}")
async def test_a_route_admits_only_the_roles_that_it_is_for(walk, operation):
    assert (await walk.request(None, operation)).status_code == 401
    for_finance = operation.path in ("/v1/me", "/v1/spend")
    for_agents = operation.path == "/v1/me" or operation.role == "agent"
    if operation.role == "agent":
        assert operation.path.startswith("/v1/sessions")
        assert operation.method in ("GET", "POST")
    for who, admitted in (("agent", for_agents), ("finance", for_finance)):
        if not admitted:
            assert (await walk.request(who, operation)).status_code == 403


async def test_no_route_shows_or_changes_what_is_another_tenants(walk, owned, shared):
    async def owners_data():
        with shared.redis.client() as redis:
            keys = [key for key in redis.keys(f"*{walk.owner}*") if ":booked:" not in key]
            stored = {key: redis.dump(key) for key in keys}
        return stored, (await walk.call("owner", "GET", f"/v1/sessions/{SESSION}/steps")).text

    before = await owners_data()
    assert PRIVATE in before[1]
    # Backwards, the others have no session of that id. Forwards, they have started their own.
    for operation in (*reversed(OPERATIONS), *OPERATIONS):
        for who in ("other", "other's agent", "other's finance", "finance"):
            for item in walk.items if "{item}" in operation.path else ["r2"]:
                for query in ({}, {"tenant": walk.owner}) if who == "other" else ({},):
                    answer = await walk.request(who, operation, item, **query)
                    said = (who, operation.method, operation.path, answer.text)
                    # Any other request that is refused as malformed would prove nothing.
                    refused = query and operation.is_strict
                    expected = (400,) if refused else (200, 204, 403, 404, 409)
                    assert answer.status_code in expected, said
                    assert PRIVATE not in answer.text, said
                    assert who == "finance" or walk.owner not in answer.text, said
    for path in ("/", "/openapi.json", "/metrics", "/readyz"):
        assert walk.owner not in (await walk.call(None, "GET", path)).text
    assert await owners_data() == before


async def test_finance_sees_every_tenants_figures_and_only_the_labels_set_aside(walk, started):
    async def spend(who, by):
        return await walk.call(who, "GET", "/v1/spend", params={"by": by, "tenant": walk.owner})

    async def after_a_review():
        """An earlier test may have left the shared workers' model paused."""
        await walk.as_owner(f"/v1/sessions/{SESSION}/steps", agent="Working.", review=True)
        report = (await spend("finance", "tenant,label:team")).json()
        return report["rows"] and report

    report = await until(after_a_review)
    assert [(row["tenant"], row["label"]) for row in report["rows"]] == [(walk.owner, "red")]
    assert (report["dollars"] > 0, report["labels"]) == (True, ["team"])
    assert (await spend("finance", "label:note")).status_code == 403
    assert (await spend("other's finance", "tenant")).status_code == 403
    assert PRIVATE in (await spend("owner", "label:note")).text


async def test_a_token_is_told_its_tenant_and_role(walk):
    for who, tenant, role in (("agent", walk.owner, "agent"), ("finance", None, "finance")):
        me = (await walk.call(who, "GET", "/v1/me")).json()
        assert (me["tenant"], me["role"]) == (tenant, role)
