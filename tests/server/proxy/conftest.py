import secrets

import anthropic
import httpx2
import openai
import pytest

from tests.integrations.clients import Messages
from tests.rig.environment import DUMMY_KEY
from tests.rig.waiting import LONG


@pytest.fixture
def name():
    """A session id of the test's own."""
    return f"proxied-{secrets.token_hex(4)}"


@pytest.fixture
async def http():
    async with httpx2.AsyncClient(timeout=LONG) as client:
        yield client


@pytest.fixture
def client_of(http):
    """Makes the SDK's client for a kind of agent. Keywords become our headers."""

    def client_of(kind, url, session, **ours):
        named = ours | ({"session": session} if session else {})
        headers = {f"x-memcoach-{name}": value for name, value in named.items()}
        options = {"api_key": DUMMY_KEY, "max_retries": 0, "http_client": http}
        if issubclass(kind, Messages):
            return anthropic.AsyncAnthropic(base_url=url, default_headers=headers, **options)
        return openai.AsyncOpenAI(base_url=f"{url}/v1", default_headers=headers, **options)

    return client_of
