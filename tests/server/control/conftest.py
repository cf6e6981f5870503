import itertools

import httpx2
import pytest

import memcoach

_TENANTS = [f"control-{number}" for number in range(60)]
_unused = iter(_TENANTS)


def _token(tenant, role):
    return f"token-of-{tenant}-{role}"


@pytest.fixture(scope="session")
def control_gateway(shared):
    pairs = itertools.product(_TENANTS, ("agent", "operator"))
    tokens = ",".join(f"{tenant}:{role}:{_token(tenant, role)}:ada" for tenant, role in pairs)
    return shared.add_gateway(MEMCOACH_TOKENS=tokens)


@pytest.fixture
def tenant():
    """A mute or a cue can cover a whole tenant, so each test has its own."""
    return next(_unused)


@pytest.fixture
def other_tenant():
    return next(_unused)


@pytest.fixture
async def api(control_gateway, tenant):
    """Makes a request as the tenant's operator, checks its status, and returns its JSON."""
    async with httpx2.AsyncClient(base_url=control_gateway.url, timeout=70) as client:

        async def api(method, path, body=None, *, status=200, role="operator", tenant=tenant):
            headers = {"Authorization": f"Bearer {_token(tenant, role)}"}
            answer = await client.request(method, f"/v1{path}", json=body, headers=headers)
            assert answer.status_code == status, answer.text
            return answer.json() if answer.content else None

        api.url, api.agent_token = control_gateway.url, _token(tenant, "agent")
        yield api


@pytest.fixture
async def coach(shared, tenant):
    async with memcoach.connect(shared.url, tenant=tenant) as coach:
        yield coach
