import pytest

from tests.rig.servers import free_port


@pytest.fixture
def no_certificates(monkeypatch, tmp_path):
    """Every HTTP client would load the system's, which takes longer than most tests."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture
def nowhere(monkeypatch):
    """The URL of a coach that is down, and that nobody waits for on leaving."""
    monkeypatch.setattr("memcoach.client.remote.FLUSH_SECONDS", 0)
    return f"nats://127.0.0.1:{free_port()}"
