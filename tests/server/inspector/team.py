"""A tenant that one test has to itself: its agents, its operator's API, and its page."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from secrets import token_hex

from memcoach import Call
from memcoach.engine.models.ledger import Account, Charge, today
from memcoach.server.store import spend
from memcoach.server.store.sessions import Store
from tests.rig import fleet
from tests.rig.waiting import LONG

FAILURE = Call("bash", {"command": "make"}, "cc main.c\n" * 9 + "error: stale cache", failed=True)


def token_of(tenant, role):
    return f"token-of-{'all' if role == 'finance' else tenant}-{role}"


def step(session, **fields):
    session.step(**fields)
    return session.reminder(wait=LONG)


def fact(page, name):
    return page.locator(".facts div").filter(has_text=name).locator("dd")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def _run(coroutine):
    # Playwright holds this thread's event loop.
    with ThreadPoolExecutor(1) as other:
        other.submit(asyncio.run, coroutine).result()


class Team:
    def __init__(self, name, url, coach, page, deployment):
        self.name, self.url, self.coach, self._page = name, url, coach, page
        self._deployment = deployment

    def open(self, fragment="", role="operator"):
        """Signs in, as a reader would who follows a link."""
        self._page.goto(f"{self.url}/#{fragment}")
        self._page.locator("#token").fill(token_of(self.name, role))
        self._page.keyboard.press("Enter")
        self._page.get_by_role("button", name="Sign out").wait_for()

    def run(self, name, *steps, score=None, **start):
        """A session whose every step has been answered. With a score, it is finished."""
        with self.coach.session(name, "Build it.", **start) as session:
            session.reminder(wait=LONG)
            for fields in steps:
                step(session, **fields)
            if score is not None:
                session.finish(score=score, wait=LONG)

    def start_many(self, names):
        sessions = {name: [fleet.start()] for name in names}
        _run(fleet.send(self._deployment, self.name, sessions))

    def book(self, dollars, model, ago=0, **labels):
        """The cost of a model call, made `ago` days before today."""
        account, micros = Account("fleet", labels), round(dollars * 1e6)
        charge = Charge(token_hex(), self.name, today() - ago, model, account, micros, True, False)

        async def book():
            async with aclosing(Store(self._deployment.settings)) as store:
                await spend.book(store, charge)

        _run(book())

    def submit(self, opener, action, **fields):
        """Presses the button named `opener`, if any, and fills in the dialog's fields by label."""
        if opener:
            press(self._page, opener)
        dialog = self._page.get_by_role("dialog")
        for label, value in fields.items():
            dialog.get_by_role("textbox", name=label).fill(value)
        press(dialog, action)

    def call(self, method, path, data=None):
        headers = {"Authorization": f"Bearer {token_of(self.name, 'operator')}"}
        url = f"{self.url}/v1/{path}"
        return self._page.request.fetch(url, method=method, headers=headers, data=data)

    def get(self, path):
        return self.call("GET", path).json()
