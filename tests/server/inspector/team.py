"""A tenant that one test has to itself: its agents, its operator's API, and its page."""

from memcoach import Call
from tests.rig.waiting import LONG

FAILURE = Call("bash", {"command": "make"}, "cc main.c\n" * 9 + "error: stale cache", failed=True)


def token_of(tenant, role):
    return f"token-of-{tenant}-{role}"


def step(session, **fields):
    session.step(**fields)
    return session.reminder(wait=LONG)


class Team:
    def __init__(self, name, url, coach, page):
        self.name, self.url, self.coach, self._page = name, url, coach, page

    def open(self, fragment="", role="operator"):
        """Signs in, as a reader would who follows a link."""
        self._page.goto(f"{self.url}/#{fragment}")
        self._page.locator("#token").fill(token_of(self.name, role))
        self._page.keyboard.press("Enter")
        self._page.get_by_role("button", name="Sign out").wait_for()

    def call(self, method, path, data=None):
        headers = {"Authorization": f"Bearer {token_of(self.name, 'operator')}"}
        url = f"{self.url}/v1/{path}"
        return self._page.request.fetch(url, method=method, headers=headers, data=data)

    def get(self, path):
        return self.call("GET", path).json()
