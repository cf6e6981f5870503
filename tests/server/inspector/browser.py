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
