import secrets
import signal

import hypothesis
import pytest

from tests.rig.data import DATA
from tests.rig.environment import isolate
from tests.rig.model_server import ModelServer
from tests.rig.servers import Deployment, Lab, free_port
from tests.rig.waiting import MODEL

isolate()
# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def anyio_backend():
    return "asyncio"


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public recorded runs are not beside this checkout")
    return DATA


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def own(lab):
    """Servers of the test's own to break, with no worker yet and short timers."""
    return Deployment(lab, MEMCOACH_LEASE="1")


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(model_server, monkeypatch):
    """The loopback model, reset. Shared workers and embedded coaches both call it."""
    for name, value in model_server.variables.items():
        monkeypatch.setenv(name, value)
    model_server.script = lambda _: None
    model_server.requests.clear()
    model_server.rejected.clear()
    model_server.cache.clear()
    model_server.most_in_flight = 0
    yield model_server
    assert model_server.rejected == []


@pytest.fixture(scope="session")
def shared(tmp_path_factory, model_server):
    """Two workers for all tests that break nothing. They have a model, and default to `rules`."""
    with Lab(tmp_path_factory.mktemp("shared")) as lab:
        deployment = Deployment(
            lab,
            MEMCOACH_MODEL=MODEL,
            MEMCOACH_POLICY="rules",
            **model_server.variables,
        )
        deployment.add_workers(2)
        yield deployment
        assert deployment.keys_without_expiry() == []


@pytest.fixture
def tenant():
    return f"tenant-{secrets.token_hex(4)}"


@pytest.fixture
def no_flush(monkeypatch):
    """A client that leaves does not wait for its unsent steps to go out."""
    monkeypatch.setattr("memcoach.client.remote.FLUSH_SECONDS", 0)


@pytest.fixture
def nowhere(no_flush):
    """The URL of a coach that is down, and that nobody waits for on leaving."""
    return f"nats://127.0.0.1:{free_port()}"
