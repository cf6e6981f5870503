"""An operator finds a session among many, and a step among many."""

import pytest
from playwright.sync_api import expect

from tests.rig.waiting import LONG
from tests.server.inspector.browser import assert_fits_a_phone, assert_shown_as_text, markup
from tests.server.inspector.team import FAILURE, step

pytestmark = pytest.mark.platform


def ids(page):
    return page.locator("tbody th > a")


def test_five_failing_sessions_among_500_are_found_at_once(page, team):
    failing = [f"stuck-{number}" for number in range(5)]
    for name in failing:
        team.run(name, *[{"calls": [FAILURE]}] * 12)
    team.start_many(f"fine-{number}" for number in range(495))

    team.open()
    expect(page.get_by_role("group", name="Live sessions")).to_contain_text("of 500 kept")
    troubled = page.get_by_role("region", name="In trouble").locator("li")
    expect(troubled.locator("a")).to_have_text(failing[::-1])
    expect(troubled.locator(".trouble")).to_contain_text(["error: stale cache"] * 5)
    assert_fits_a_phone(page)

    page.get_by_role("link", name="In trouble").click()
    expect(ids(page)).to_have_text(failing[::-1])
    expect(page.locator("tbody [data-tone=failed]")).to_have_text(["failing"] * 5)
    ids(page).first.click()
    page.locator(".alarm").get_by_role("link", name="Go to step 12").click()
    expect(page.locator("#step-12")).to_be_focused()


def test_a_search_ignores_case(page, team):
    team.start_many(["Billing-Refund-4711", "Billing-Invoice-12"])
    team.open()
    page.get_by_role("searchbox").fill("refund")
    expect(ids(page)).to_have_text(["Billing-Refund-4711"])


def test_going_back_returns_to_the_same_row_of_the_same_page(page, team):
    names = {f"run-{number}" for number in range(95)}
    team.start_many(names)
    team.open()
    expect(ids(page)).to_have_count(50)
    first = ids(page).all_inner_texts()
    page.get_by_role("link", name="Next page").click()
    expect(ids(page)).to_have_count(45)
    assert {*first, *ids(page).all_inner_texts()} == names
    expect(ids(page).first).to_be_in_viewport()

    row = ids(page).nth(40)
    row.scroll_into_view_if_needed()
    name, position = row.inner_text(), page.evaluate("scrollY")
    for go_back in (page.go_back, page.get_by_role("link", name="Sessions").click):
        row.click()
        expect(page.locator("h1")).to_have_text(name)
        go_back()
        expect(row).to_be_focused()
        assert page.evaluate("scrollY") == position > 0


def test_the_list_is_filtered_and_sorted(page, team):
    user, scope = markup("user"), markup("scope")
    team.run("long", *[{"agent": "On."}] * 3, labels={"user": user, "plan": "pro"}, scope=scope)
    team.run("short", {"agent": "On."}, labels={"user": user}, policy="off")
    team.run("other", *[{"agent": "On."}] * 2, labels={"user": "u8"}, score=1)
    team.open()
    assert_shown_as_text(page, ["user", "scope"])

    by_steps = page.get_by_role("columnheader", name="Steps")
    for order in (["long", "other", "short"], ["short", "other", "long"]):
        by_steps.get_by_role("link").click()
        expect(ids(page)).to_have_text(order)
    expect(by_steps).to_have_attribute("aria-sort", "ascending")
    page.get_by_role("link", name="Finished").click()
    expect(ids(page)).to_have_text(["other"])
    page.get_by_role("link", name="All", exact=True).click()

    page.get_by_role("link", name=f"user={user}").first.click()
    expect(ids(page)).to_have_text(["short", "long"])
    page.get_by_role("link", name="plan=pro").click()
    page.reload()
    expect(ids(page)).to_have_text(["long"])
    assert_fits_a_phone(page)
    page.locator(".chip", has_text="plan=pro").click()
    expect(ids(page)).to_have_text(["short", "long"])

    team.submit("Filter…", "Apply", Labels="no sign of equality", Policy="off")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("KEY=VALUE")
    team.submit(None, "Apply", Labels="")
    expect(ids(page)).to_have_text(["short"])

    page.locator(".chip").click()
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_label("Sort").select_option(label="Most steps")
    expect(ids(page)).to_have_text(["long", "other", "short"])


@pytest.fixture
def long_session(team):
    """A warning at the end rests on step 20, and the page opens with steps 61 to 260."""
    with team.coach.session("long", "Build it.") as session:
        for number in range(1, 260):
            session.step(agent=f"Part {number}.", user="Never edit setup.py." * (number == 20))
        session.reminder(wait=LONG)
        assert session.check("bash", {"command": "sed -i s/a/b/ setup.py"})
        step(session, agent="Then not.")
    team.open("session=long")


def test_evidence_before_the_latest_200_steps_loads(page, long_session):
    expect(page.locator(".notice").first).to_contain_text("Not loaded: step")
    expect(page.locator("#step-20")).to_have_count(0)
    page.locator(".warnings").get_by_role("link", name="user, step 20").click()
    for _ in range(2):
        expect(page.locator("#step-20 mark")).to_contain_text("Never edit setup.py")
        expect(page.locator("#step-20 mark")).to_be_in_viewport()
        page.reload()

    page.get_by_role("link", name="Load").click()
    expect(page.locator("li.step .number")).to_have_text(["Task", *map(str, range(1, 261))])
    expect(page.locator(".notice")).to_have_count(0)


def test_a_step_that_is_no_longer_kept_is_asked_for_once(page, poll, requests, long_session):
    page.route("**/steps?*", lambda route: route.fulfill(json={"steps": [], "next": None}))
    page.get_by_role("link", name="Load").last.click()
    expect(page.get_by_text("No longer kept").last).to_be_focused()
    with page.expect_response("**/sessions/long?*"):
        poll()
    expect(page.locator(".warnings").get_by_role("link")).to_have_count(0)
    assert len([url for url in requests if "/steps?" in url]) == 1
