import pytest


@pytest.fixture
def no_certificates(monkeypatch, tmp_path):
    """Every HTTP client would load the system's, which takes longer than most tests."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
