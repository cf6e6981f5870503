import itertools
import secrets

import httpx2
import pytest

TOKENS = {
    (tenant, role): secrets.token_hex(12) for tenant in "ab" for role in ("agent", "operator")
}


@pytest.fixture(scope="session")
def replicas(shared):
    tokens = ",".join(
        f"gateway-{tenant}:{role}:{token}" for (tenant, role), token in TOKENS.items()
    )
    return [shared.add_gateway(MEMCOACH_TOKENS=tokens) for _ in range(2)]


@pytest.fixture
def tokens():
    return TOKENS


@pytest.fixture
async def call(replicas):
    """Makes a request as someone. The replicas take turns."""
    turns = itertools.cycle(replicas)
    async with httpx2.AsyncClient(timeout=70) as client:

        async def call(method, path, who=("a", "agent"), headers=None, **options):
            token = {"Authorization": f"Bearer {TOKENS[who]}"} if who else {}
            url = next(turns).url + path
            return await client.request(method, url, headers=token | (headers or {}), **options)

        yield call


@pytest.fixture
async def session(call):
    """The path of a new session of tenant a."""
    name = secrets.token_hex(4)
    started = await call("POST", "/v1/sessions?wait=40", json={"id": name, "task": "Build it."})
    assert started.json()["answered"]
    return f"/v1/sessions/{name}"
