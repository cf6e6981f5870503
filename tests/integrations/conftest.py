import pytest


@pytest.fixture
def no_certificates(monkeypatch, tmp_path):
    """Keeps HTTP clients from loading the system's certificates, which is slow."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
