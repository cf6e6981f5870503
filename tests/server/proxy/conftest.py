import secrets

import pytest


@pytest.fixture
def name():
    """A session id of the test's own."""
    return f"proxied-{secrets.token_hex(4)}"
