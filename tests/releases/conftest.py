"""Every test here runs once for each numbered folder beside it, which `record.py` wrote."""

import json
import logging
from pathlib import Path

import anyio
import pytest
from typer.testing import CliRunner

from memcoach.cli import app
from tests.releases.dump import Dump
from tests.rig.model_server import ModelServer
from tests.rig.servers import Deployment, Lab

RELEASES = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdigit())


@pytest.fixture(scope="session", params=RELEASES, ids=lambda path: f"release-{path.name}")
def release(request):
    return request.param


@pytest.fixture
def dump(release):
    return Dump(release / "stored")


@pytest.fixture
def stopped(release, dump, lab, model):
    """NATS and Redis as the release left them, with no worker."""
    return restore(release, dump, lab, model)


@pytest.fixture(scope="session")
def upgraded(release, tmp_path_factory):
    """Today's worker and gateway on what the release left. Each test keeps to its own sessions."""
    # Not the shared model: this worker calls it on starting, whichever test is running.
    with Lab(tmp_path_factory.mktemp("upgraded")) as lab, ModelServer() as model:
        deployment = restore(release, Dump(release / "stored"), lab, model)
        (deployment.worker,) = deployment.add_workers()
        deployment.gateway, deployment.model = deployment.add_gateway(), model
        yield deployment
        assert model.rejected == []
        assert deployment.keys_without_expiry() == []


@pytest.fixture
def command():
    """Gives a command's JSON lines. It runs in this process, which imports SciPy only once."""

    def run(*arguments, **variables):
        done = CliRunner().invoke(app, [*map(str, arguments), "--json"], env=variables)
        assert done.exit_code == 0, (done.exception, done.output)
        return [json.loads(line) for line in done.stdout.splitlines()]

    # Some commands quieten a logger, which other tests listen to.
    yield run
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("memcoach."):
            logging.getLogger(name).setLevel(logging.NOTSET)


def restore(release, dump, lab, model):
    config = str(release / "settings.toml")
    deployment = Deployment(lab, MEMCOACH_CONFIG=config, MEMCOACH_GAP_WAIT="0.2", **model.variables)
    dump.restore_redis(deployment, anyio.run(dump.restore_streams, deployment))
    return deployment
