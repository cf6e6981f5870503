import pytest

import memcoach


@pytest.fixture
async def embedded():
    async with memcoach.connect() as coach:
        yield coach


@pytest.fixture
async def on_bus(shared, tenant):
    async with memcoach.connect(shared.url, tenant=tenant) as coach:
        yield coach
