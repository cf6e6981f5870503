"""A scope's lessons: their evidence, their use, and an operator's changes."""

import pytest
from playwright.sync_api import expect

from memcoach import Call
from tests.rig.waiting import LONG
from tests.server.inspector.browser import assert_fits_a_phone, assert_shown_as_text, markup
from tests.server.inspector.team import fact, press, step

pytestmark = pytest.mark.platform

SCOPE = markup("scope") + "/a b"
MISSING = Call("bash", {"command": "tox"}, "bash: tox: command not found", failed=True)


def opening_reminder(team, name):
    with team.coach.session(name, "Test it.", scope=SCOPE) as session:
        reminder = session.reminder(wait=LONG)
        step(session, agent="On.")
    return reminder and reminder.text


def test_a_reminder_leads_to_its_lesson_and_that_to_the_step_that_taught_it(page, team):
    team.run("teacher", {"calls": [MISSING]}, scope=SCOPE, score=0)
    assert "tox" in opening_reminder(team, "pupil")

    team.open("session=pupil")
    page.locator("[data-kind=reminder]").get_by_role("link", name="lesson").click()
    lesson = page.locator(".lesson")
    expect(lesson).to_be_focused()
    expect(lesson.locator("header")).to_contain_text("missing command tox")
    for name, count in {"met it": "1", "Told": "1", "Calls held": "0"}.items():
        expect(fact(page, name)).to_have_text(count)
    lesson.locator("summary").click()
    expect(lesson.locator(".output")).to_have_text(MISSING.result)
    assert_shown_as_text(page, ["scope"])
    assert_fits_a_phone(page)
    lesson.get_by_role("link", name="teacher, step 1").click()
    expect(page.locator("#step-1")).to_be_focused()
    expect(page.locator(".notes")).to_contain_text("Met: missing command tox")

    page.locator(".notes").get_by_role("link", name="lesson").click()
    learned = lesson.locator(".said").inner_text()
    team.submit("Correct", "Save", Lesson="Use nox.")
    expect(lesson.locator(".badge")).to_have_text(["firm", "corrected"])
    assert "Use nox." in opening_reminder(team, "later")
    team.submit("Correct", "Save", Lesson="")
    expect(lesson.locator(".said")).to_have_text(learned)


def test_a_lesson_is_added_pinned_and_forgotten(page, team):
    team.open("page=lessons")
    team.submit("Add lesson", "Add", Scope=SCOPE, Lesson=markup("lesson"), Arguments="--force")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Name the tool")
    team.submit(None, "Add", Tool="bash")
    lesson = page.locator(".lesson")
    expect(lesson).to_contain_text("Before bash with --force")
    press(lesson, "Pin")
    expect(lesson.locator(".badge")).to_have_text(["firm", "pinned"])
    assert_shown_as_text(page, ["scope", "lesson"])

    page.get_by_role("link", name="Lessons").click()
    expect(page.locator("[data-name=Lessons]")).to_have_text("1")
    page.get_by_role("link", name=SCOPE).click()
    team.submit("Forget", "Forget")
    expect(page.get_by_text("This scope has no lessons.")).to_be_visible()
    assert opening_reminder(team, "untaught") is None
