import pytest
from playwright.sync_api import expect

import memcoach
from tests.server.inspector.browser import CHROMIUM, chromium
from tests.server.inspector.team import Team, token_of

expect.set_options(timeout=20_000)

TENANTS = [f"pages-{number}" for number in range(60)]
ROLES = ("agent", "operator")
_unused_tenants = iter(TENANTS)


# Not for the whole run: Playwright holds this thread's event loop, which async tests need.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def requests():
    return []


@pytest.fixture
def page(browser, requests):
    """A page on which a script's error, or anything that the policy blocks, fails the test."""
    faults = []

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1200, "height": 700}) as context:
        context.on("request", lambda request: requests.append(request.url))
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("console", logged)
        yield page
    assert faults == []


@pytest.fixture
def poll(page):
    """Brings on the page's next poll, by moving its clock."""
    page.clock.install()
    return lambda: page.clock.fast_forward(2_000)


@pytest.fixture(scope="session")
def teams_gateway(shared):
    tokens = [f"{name}:{role}:{token_of(name, role)}:ops" for name in TENANTS for role in ROLES]
    tokens.append(f"*:finance:{token_of('*', 'finance')}")
    return shared.add_gateway(MEMCOACH_TOKENS=",".join(tokens))


@pytest.fixture
def team(page, shared, teams_gateway):
    name = next(_unused_tenants)
    with memcoach.connect_sync(shared.url, tenant=name, required=True) as coach:
        yield Team(name, teams_gateway.url, coach, page, shared)
