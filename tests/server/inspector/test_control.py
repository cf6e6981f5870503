"""What an operator changes on a page reaches the agent, and the page then tells the truth of it."""

import pytest
from playwright.sync_api import expect

from tests.rig.waiting import LONG
from tests.server.inspector.browser import assert_fits_a_phone, assert_shown_as_text, markup
from tests.server.inspector.team import FAILURE, fact, press, step

pytestmark = pytest.mark.platform

DROP = ("sql", {"query": "DROP TABLE orders"})


def test_a_muted_sessions_reminder_is_not_called_shown(page, poll, team):
    with team.coach.session("noisy", "Build it.") as session:
        step(session, calls=[FAILURE])
        team.open("session=noisy")
        press(page, "Mute")
        expect(page.locator("#toast")).to_have_text("Muted 1 session.")
        assert step(session, calls=[FAILURE]) is None
        poll()
        expect(page.locator(".context")).to_contain_text("Muted by an operator")
        expect(page.locator(".notes")).to_contain_text("ops muted the session.")
        expect(page.locator("#said-r2 .badge")).to_have_text("muted")
        expect(page.locator("[data-kind=warning]")).to_contain_text("an operator muted the session")
        expect(fact(page, "Reminders shown")).to_have_text("0 of 1")

        press(page, "Unmute")
        expect(page.locator("#toast")).to_have_text("Unmuted 1 session.")
        step(session, agent="On.")
        poll()
        expect(page.locator(".context")).to_have_count(0)
        expect(page.locator("#said-r2 .badge")).to_have_text("muted")


def test_sessions_are_muted_by_label_and_all_at_once(page, team):
    team.run("theirs", labels={"user": "u=7"})
    team.run("other")
    muted = page.locator("tbody tr").filter(has_text="muted").locator("th > a")
    team.open("label=user=u=7")
    team.submit("Mute by label…", "Mute")
    expect(page.locator("#toast")).to_have_text("Muted 1 session.")
    page.locator(".chip").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(muted).to_have_text(["theirs"])

    team.submit("Mute all…", "Mute")
    expect(page.locator(".alarm")).to_contain_text("This tenant is muted. ops muted it")
    expect(muted).to_have_count(2)
    assert_fits_a_phone(page)
    # It is idle, so no review has noted the mute.
    page.get_by_role("link", name="other").click()
    expect(page.locator(".context")).to_contain_text("Muted by an operator")
    page.go_back()
    team.submit("Unmute all…", "Unmute")
    expect(page.locator(".alarm")).to_have_count(0)
    expect(muted).to_have_count(0)


def test_an_entry_is_added_changed_unpinned_and_deleted(page, team):
    team.run("wrong", {"agent": "On."})
    team.open("session=wrong")
    entry = page.get_by_role("region", name="Knowledge").locator("li")
    team.submit("Add knowledge", "Add", Content="Port 80." * 1000)
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(page.get_by_label("Content")).to_have_value("Port 80." * 1000)
    team.submit(None, "Add", Content="Port 80.")
    expect(entry.locator(".flags")).to_contain_text("operator opspinned")

    team.submit("Edit", "Save", Content=markup("entry"))
    expect(entry.locator(".said")).to_have_text(markup("entry"))
    assert_shown_as_text(page, ["entry"])
    assert_fits_a_phone(page)
    press(entry, "Unpin")
    expect(entry.locator(".badge")).to_have_count(0)
    [kept] = team.get("sessions/wrong")["bank"]["knowledge"]
    assert (kept["content"], kept.get("pinned")) == (markup("entry"), None)

    page.get_by_role("link", name="Bank then").last.click()
    expect(page.locator("#bank button")).to_have_count(0)
    expect(entry).to_have_count(1)
    expect(entry.locator("del")).to_have_count(0)
    page.get_by_role("link", name="Now").click()
    team.submit("Delete", "Delete")
    expect(entry).to_have_count(0)
    expect(page.locator(".notes").last).to_have_text(f"ops deleted entry {kept['id']}.")


def test_a_cue_is_armed_and_reworded_and_a_ban_is_lifted(page, team):
    edit = ("bash", {"command": "sed -i s/a/b/ setup.py"})
    with team.coach.session("armed", "Build it. Never edit setup.py.") as session:
        session.reminder(wait=LONG)
        team.open("session=armed")
        armed = page.get_by_role("region", name="Cues and bans").locator("li")
        expect(armed).to_contain_text("Never edit setup.py")
        team.submit("Lift", "Lift")
        expect(armed).to_have_count(0)
        team.submit("Add cue", "Arm", Warning="Careful.", Arguments="drop table")
        expect(armed).to_contain_text("Before any call with drop table")
        press(armed, "Edit")
        team.submit(None, "Save", Warning=markup("cue"))
        expect(armed.locator(".said")).to_have_text(markup("cue"))

        step(session, agent="On.")
        assert session.check(*edit) is None
        assert markup("cue") in session.check(*DROP).text


def test_a_reminder_is_marked_and_unmarked(page, team):
    team.run("judged", *[{"calls": [FAILURE]}] * 2)
    team.open("session=judged")
    reminder = page.locator("#said-r2")
    press(reminder, "Wrong")
    expect(reminder.locator(".badge")).to_have_text(["shown", "wrong, says ops"])
    assert team.get("sessions/judged")["marks"] == {"r2": {"mark": "wrong", "author": "ops"}}
    press(reminder, "Wrong")
    expect(reminder.locator(".badge")).to_have_text(["shown"])


def test_a_standing_cue_warns_a_session_and_the_audit_log_has_each_change(page, team):
    team.open("page=cues")
    team.submit("Add cue", "Add", Warning="Ask first.")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("needs a tool")
    team.submit(None, "Add", Tool="sql", Arguments="DROP TABLE")
    team.submit("Edit", "Save", Warning=markup("cue"), Tool="")
    expect(page.locator(".card")).to_contain_text("Before any call with DROP TABLE")
    assert_shown_as_text(page, ["cue"])
    assert_fits_a_phone(page)

    with team.coach.session("dropping", "Tidy up.") as session:
        session.reminder(wait=LONG)
        assert markup("cue") in session.check(*DROP).text
        step(session, agent="Then not.")
    page.goto(f"{team.url}/#session=dropping")
    expect(page.locator(".advice")).to_contain_text("The standing cue s2 matched")
    page.get_by_role("link", name="standing cue").click()
    expect(page.locator("#cue-s2")).to_be_focused()
    team.submit("Delete", "Delete")
    expect(page.get_by_text("No standing cues.")).to_be_visible()

    page.get_by_role("link", name="Audit").click()
    actions = [f"{verb} standing cue" for verb in ("deleted", "changed", "added")]
    expect(page.locator("[data-name=Did]")).to_have_text(actions)
    expect(page.locator("[data-name=Who]")).to_have_text(["ops"] * 3)
    assert_fits_a_phone(page)


def test_erasing_asks_first_and_counts_what_goes(page, team):
    user = markup("user")
    team.run("first", labels={"user": user})
    team.run("second", labels={"user": user}, score=1)
    for name in ("single", "stays"):
        team.run(name)
    rows = page.locator("tbody th > a")

    team.open("session=single")
    press(page, "Erase…")
    # The key that opened the dialog must not also confirm it.
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert team.call("GET", "sessions/single").ok
    press(page, "Erase…")
    page.get_by_label("used again").select_option(label="Refuse it for a day")
    team.submit(None, "Erase")
    expect(rows).to_have_text(["stays", "second", "first"])
    assert team.call("POST", "sessions", {"id": "single"}).status == 410

    page.get_by_role("link", name="Open").click()
    expect(rows).to_have_text(["stays", "first"])
    page.locator(".tag").click()
    press(page, "Erase by label…")
    expect(page.locator("dialog h2")).to_have_text(f"Erase 2 sessions labelled user={user}?")
    team.submit(None, "Erase")
    expect(page.locator("#toast")).to_have_text("Erased 2 sessions.")
    assert [row["session"] for row in team.get("sessions")["sessions"]] == ["stays"]
    assert team.call("POST", "sessions", {"id": "first"}).ok

    page.get_by_role("link", name="Audit").click()
    expect(page.locator("[data-name=To]")).to_have_text([f"user={user}", "single"])
    expect(page.locator("tbody a")).to_have_count(0)
