"""The page on a real gateway, with a worker, NATS, Redis and the loopback model behind it."""

import pytest
from playwright.sync_api import expect

from memcoach import Call
from tests.rig import shop
from tests.rig.waiting import LONG
from tests.server.inspector.browser import assert_shown_as_text, markup
from tests.server.inspector.team import FAILURE, step, token_of

pytestmark = pytest.mark.platform


def test_a_models_reminder_is_traced_to_its_evidence(page, requests, team, model):
    name = markup("session") + " ../a.b?c#d%2F é"
    fact = {"content": markup("entry"), "source": "tool", "step": 1, "quote": markup("result")}
    answers = [
        [("memory_update_status", {"content": markup("status")}), ("stay_silent", {})],
        [("memory_save_knowledge", fact), ("remind", {"text": markup("said"), "entries": ["k1"]})],
        [("remind", {"text": markup("withheld")})],
    ]
    model.script = lambda _: answers.pop(0)
    with team.coach.session(name, markup("task"), policy="fleet") as session:
        session.reminder(wait=LONG)
        call = Call(markup("tool"), {"path": markup("argument")}, markup("result"))
        assert step(session, agent=markup("agent"), calls=[call], review=True)
        step(session, user=markup("user"), review=True)

    team.open()
    page.get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(name)
    fields = "task status entry said withheld agent tool argument result user"
    assert_shown_as_text(page, fields.split())
    expect(page.locator(".advice .badge")).to_have_text(["shown", "withheld"])
    expect(page.locator("#review-1 .triggers")).to_contain_text("forced")
    expect(page.locator("#review-1 .usage")).to_contain_text("1 model call")

    page.locator("#said-r1").get_by_role("link", name="tool, step 1").click()
    expect(page.locator("#step-1 mark")).to_have_text(markup("result"))
    expect(page.locator("#entry-k1")).to_be_visible()
    page.locator("#review-0").get_by_role("link", name="Bank then").click()
    expect(page.locator("#entry-k1")).to_have_count(0)
    assert [url for url in requests if not url.startswith(team.url)] == []


def test_an_update_keeps_scroll_selection_focus_and_folds(page, poll, requests, team):
    with team.coach.session("growing", "Build it.") as session:
        for number in range(1, 41):
            session.step(agent=f"Reply {number}.", calls=[FAILURE] * (number == 20))
        session.reminder(wait=LONG)
        team.open("session=growing")
        fold = page.locator("#step-20 summary")
        fold.click()
        page.get_by_text("Reply 20.").evaluate("node => getSelection().selectAllChildren(node)")
        position = page.evaluate("scrollY")
        assert position > 0

        session.step(calls=[FAILURE])
        poll()
        expect(page.locator("#said-r41 .badge")).to_have_text("waiting")
        assert session.reminder(wait=LONG)
        poll()
        expect(page.locator("#said-r41 .badge")).to_have_text("shown")
        step(session, agent="Heeded.")
        poll()

    expect(page.locator("li.step")).to_have_count(43)
    expect(page.locator("#step-20 details")).to_have_attribute("open", "")
    expect(fold).to_be_focused()
    assert page.evaluate("[scrollY, String(getSelection())]") == [position, "Reply 20."]
    assert f"{team.url}/v1/sessions/growing?after=40&reviews_from=40" in requests
    whole, rest = (team.get(f"sessions/growing?reviews_from={step}")["reviews"] for step in (0, 41))
    # The second review is of the receipt. It changes a badge, and is not drawn itself.
    assert [review["through"] for review in rest] == [41, 41, 42]
    expect(page.locator("[id^=review-]")).to_have_count(len(whole) - 1)
    assert [url for url in requests if "after=" in url and "reviews_from" not in url] == []

    # As if the log had been cut past the page's last review.
    def cut(route):
        route.fulfill(json=route.fetch().json() | {"reviews": []})

    page.route("**/*reviews_from=42", cut)
    with page.expect_request(f"{team.url}/v1/sessions/growing?after=42"):
        poll()
    page.unroute_all(behavior="wait")


def test_the_fleet_is_counted_searched_and_reordered_under_the_focus(page, poll, team):
    with (
        team.coach.session("crawl-a", "Go.") as first,
        team.coach.session("crawl-b", "Go.") as second,
    ):
        step(first, agent="One.")
        step(second, agent="One.")
        team.open()
        fleet = team.get("fleet")
        steps = sum(hour["steps"] for hour in fleet["hours"])
        assert steps == 2
        for name, value in {"Live sessions": fleet["live"], "Steps": steps}.items():
            figure = page.get_by_role("group", name=name).locator("strong")
            expect(figure).to_have_text(str(value))

        rows = page.locator("tbody a")
        page.keyboard.type("/crawl-x")
        expect(page.get_by_text("No session's id contains that.")).to_be_visible()
        page.keyboard.press("Backspace")
        expect(rows).to_have_text(["crawl-b", "crawl-a"])
        rows.last.focus()
        step(first, agent="Two.")
        poll()
        expect(rows).to_have_text(["crawl-a", "crawl-b"])

    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("crawl-a")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("crawl-")


def test_an_outage_keeps_the_page_and_an_erasure_clears_it(page, poll, team):
    with team.coach.session("brief", "A private task.") as session:
        session.reminder(wait=LONG)
    team.open("session=brief")
    task = page.get_by_text("A private task.")
    expect(task).to_be_visible()

    page.context.set_offline(True)
    poll()
    expect(page.get_by_role("alert")).to_contain_text("The gateway does not answer")
    expect(task).to_be_visible()

    page.context.set_offline(False)
    assert team.call("DELETE", "sessions/brief").ok
    poll()
    expect(task).to_have_count(0)
    problem = team.get("sessions/brief")
    expect(page.get_by_role("alert")).to_contain_text(problem["detail"])


def test_only_an_operators_token_opens_a_guarded_gateway(page, requests, team):
    operator = token_of(team.name, "operator")
    page.goto(team.url)
    prompt = page.get_by_label("Token")
    for token, answer in (
        ("no-such-token-at-all", "That token was not accepted."),
        (token_of(team.name, "agent"), "That token is an agent's."),
        (operator, "No sessions yet."),
    ):
        prompt.fill(token)
        prompt.press("Enter")
        expect(page.locator("main")).to_contain_text(answer)

    page.reload()
    expect(page.get_by_text(f"tenant {team.name}")).to_be_visible()
    assert [url for url in (*requests, page.url) if operator in url] == []
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]

    page.get_by_role("button", name="Sign out").click()
    expect(prompt).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_held_call_and_a_passed_one_stand_at_their_places(page, team, model):
    model.script = shop.judge
    with team.coach.session("refund", shop.TASK, tools=shop.TOOLS, policy="fleet") as session:
        step(session, calls=[shop.LOOKUP])
        warning = session.vet("refund", shop.WRONG, wait=LONG)
        step(session, calls=[Call("refund", shop.WRONG, warning.text, held=True)])
        assert session.vet("refund", shop.RIGHT, wait=LONG) is None
        step(session, calls=[Call("refund", shop.RIGHT, "refunded")])

    team.open()
    page.get_by_role("link", name="refund").click()
    held, passed = (page.locator(f".vet:has(+ #step-{number})") for number in (2, 3))
    expect(held.locator(".badge")).to_have_text(["objected", "held"])
    expect(held.locator(".proposed")).to_contain_text("amex-9020")
    expect(held.locator(".usage")).to_contain_text("1 model call")
    expect(passed.locator(".badge")).to_have_text(["passed"])
    held.get_by_role("link", name="tool, step 1").click()
    expect(page.locator("#step-1 mark")).to_have_text("visa-4417")
