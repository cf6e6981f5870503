"""The system's Chromium, which resolves no name, and markup to try on it."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


def markup(field):
    return f"{field}\"'></script><!--<script><img src=x onerror=alert(1)>&amp;$style"


def assert_shown_as_text(page, fields):
    text = page.locator("#app").text_content()
    assert [field for field in fields if markup(field) not in text] == []
    assert page.locator("#app img, #app script, [onerror]").count() == 0


def assert_fits_a_phone(page):
    """All that the page says on a desktop it says on a phone too, and nothing scrolls sideways."""
    hidden = """() => [...document.querySelectorAll(":is(nav, tbody, .legend, .facts) *")]
        .filter((node) => node.textContent && !node.checkVisibility())
        .map((node) => node.outerHTML)"""
    too_wide = """() => [document.documentElement, ...document.querySelectorAll("#app *")]
        .filter((node) => node.scrollWidth > node.clientWidth + 1)
        .filter((node) => !node.parentElement || getComputedStyle(node).overflowX === "auto")
        .map((node) => node.cloneNode().outerHTML)"""
    desktop = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(hidden) == []
    assert page.evaluate(too_wide) == []
    page.set_viewport_size(desktop)
