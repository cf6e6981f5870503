import secrets
import socket

import httpx2
import pytest

from tests.rig.servers import Deployment, Lab
from tests.rig.waiting import MODEL

TOKEN = secrets.token_hex(12)


@pytest.fixture(scope="session")
def gateway(shared):
    yield from gateway_of(shared)


@pytest.fixture(scope="session")
def vetting_gateway(tmp_path_factory, model_server):
    """Of a deployment whose default policy vets, as a hook names no policy."""
    with Lab(tmp_path_factory.mktemp("vetting")) as lab:
        deployment = Deployment(lab, MEMCOACH_MODEL=MODEL, **model_server.variables)
        deployment.add_workers(1)
        yield from gateway_of(deployment)


def gateway_of(deployment):
    """With `token`, and `show(id)` for a session as an operator sees it once it is answered."""
    gateway = deployment.add_gateway(MEMCOACH_TOKENS=f"claude-code:operator:{TOKEN}")
    with httpx2.Client(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=70) as client:

        def show(id):
            client.post(f"{gateway.url}/v1/sessions/{id}/reminder?wait=40", json={})
            return client.get(f"{gateway.url}/v1/sessions/{id}").raise_for_status().json()

        gateway.token, gateway.show = TOKEN, show
        yield gateway


@pytest.fixture
def dead():
    """A socket that refuses connections or, after `listen`, takes them and never answers."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held, f"http://127.0.0.1:{held.getsockname()[1]}"
