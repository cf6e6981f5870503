import pytest

from memcoach.settings import load_settings


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "memcoach.toml").write_bytes(text.encode())
        return load_settings(tmp_path / "memcoach.toml", **flags)

    return load
