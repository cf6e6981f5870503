import gc

import pytest
from anyio.from_thread import start_blocking_portal

pytest.register_assert_rewrite("tests.integrations.frameworks.contract")


@pytest.fixture(scope="session")
def portal():
    """One loop for every async run, as the frameworks keep their HTTP clients between them."""
    with start_blocking_portal() as portal:
        yield portal


@pytest.fixture(scope="module", autouse=True)
def collected_clients():
    """A provider's client that is collected while open closes itself on whichever loop is running,
    which would fail a later test."""
    yield
    gc.collect()


@pytest.fixture
def rig(portal, model, nowhere, no_certificates):
    from tests.integrations.frameworks.contract import Rig

    with Rig(portal, model, nowhere) as rig:
        yield rig
