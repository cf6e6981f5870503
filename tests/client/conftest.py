import pytest

import memcoach
from tests.rig.waiting import MODEL


@pytest.fixture(params=["embedded", "bus"])
async def coach(request, model, tenant, monkeypatch):
    monkeypatch.setenv("MEMCOACH_POLICY", "rules")
    if request.param == "bus":
        connecting = memcoach.connect(request.getfixturevalue("shared").url, tenant=tenant)
    else:
        connecting = memcoach.connect(model=MODEL)
    async with connecting as coach:
        yield coach
