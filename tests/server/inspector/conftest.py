import pytest
from playwright.sync_api import expect

from tests.server.inspector.browser import CHROMIUM, chromium

expect.set_options(timeout=20_000)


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
