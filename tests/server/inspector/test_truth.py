"""The session page says what an agent was told: no more, no less, and of this run alone."""

import json

import pytest
from playwright.sync_api import expect

from memcoach import Call
from tests.rig import commands
from tests.rig.waiting import LONG
from tests.server.inspector.browser import assert_fits_a_phone
from tests.server.inspector.team import FAILURE, fact, step

pytestmark = pytest.mark.platform


def test_reminders_are_counted_past_the_logs_cap_and_the_cut_is_named(page, team, model):
    asked = {"number": 0}

    def script(_):
        number = asked["number"]
        answer = [("memory_update_status", {"content": f"At {number}. " + "Going well. " * 60})]
        if number % 22 or not number:
            return [*answer, ("stay_silent", {})]
        quote = f"shard {number} is read-only"
        entry = {"content": f"Mind: {quote}.", "source": "tool", "step": number, "quote": quote}
        said = {"text": entry["content"], "entries": [f"k{number // 22}"]}
        return [*answer, ("memory_save_knowledge", entry), ("remind", said)]

    model.script = script
    delivered = 0
    with team.coach.session("long", "Move the shards.", policy="fleet") as session:
        session.reminder(wait=LONG)
        for number in range(1, 288):
            asked["number"] = number
            result = f"shard {number} is read-only"
            delivered += bool(
                step(session, calls=[Call("look", number, result)], review=number % 22 == 0)
            )
    assert delivered == 13
    logged = [review for review in team.get("sessions/long")["reviews"] if "reminder" in review]
    cut = 13 - len(logged)
    assert cut > 1

    team.open("session=long")
    expect(fact(page, "Reminders shown")).to_have_text("13 of 13")
    expect(page.locator("#advice")).to_contain_text(f"Cut from the log: the first {cut} reminders.")
    expect(page.locator("#advice li")).to_have_count(len(logged))
    expect(page.locator(".notice").first).to_contain_text(f"with {cut} reminders")


def test_a_warning_of_check_is_shown_with_its_evidence(page, team):
    with team.coach.session("warned", "Build it. Never edit setup.py.") as session:
        step(session, calls=[FAILURE])
        repeat = session.check("bash", FAILURE.arguments)
        step(session, agent="I will look first.")
        assert session.check("bash", {"command": "sed -i s/a/b/ setup.py"})
        step(session, agent="Then not.")

    team.open("session=warned")
    expect(fact(page, "Warnings")).to_have_text("2")
    expect(page.locator("#advice .badge")).to_have_text(["shown", "shown"])
    failed, banned = (page.locator(f".warnings:has(+ #step-{number})") for number in (2, 3))
    expect(failed.locator(".said")).to_have_text(repeat.text.replace("`", ""))
    failed.get_by_role("link", name="tool, step 1").click()
    expect(page.locator("#step-1 mark")).to_have_text("error: stale cache")
    banned.get_by_role("link", name="the task").click()
    expect(page.locator("#step-0 mark")).to_contain_text("Never edit setup.py")
    assert_fits_a_phone(page)


def test_a_session_erased_and_started_again_has_only_its_new_steps(page, poll, team):
    def run(*replies):
        with team.coach.session("again", "The same task.") as session:
            for reply in replies:
                step(session, agent=reply)

    run("Old 1.", "Old 2.")
    team.open("session=again")
    replies = page.locator(".step:not(#step-0) .words")
    expect(replies).to_have_text(["Old 1.", "Old 2."])
    # No poll may find the session gone, or shorter than it was.
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 0.5)
    assert team.call("DELETE", "sessions/again").ok
    run("New 1.", "New 2.", "New 3.")
    poll()
    expect(replies).to_have_text(["New 1.", "New 2.", "New 3."])


@pytest.mark.parametrize("where", ["live", "saved"])
def test_a_replay_says_what_would_have_been_shown(page, team, shared, tmp_path, where):
    messages = [{"role": "user", "content": "Build it."}]
    for id in "abcd":
        function = {"name": "bash", "arguments": json.dumps(FAILURE.arguments)}
        call = {"id": id, "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": id, "content": "make: *** [all] Error 2"})
    run, saved = tmp_path / "run.json", tmp_path / "run.html"
    run.write_text(json.dumps(messages))
    if where == "live":
        commands.run("replay", run, "--url", shared.url, "--tenant", team.name)
        team.open()
        page.get_by_role("link", name="run.json").click()
    else:
        commands.run("replay", run, "--html", saved)
        page.goto(saved.as_uri())

    expect(page.locator(".title")).to_contain_text("A replay of a recorded run")
    expect(page.locator("[data-kind=reminder] .badge").first).to_have_text("would have been shown")
    expect(page.locator("[data-kind=warning] .badge").first).to_have_text("would have been shown")
    expect(page.locator(".saw").first).to_contain_text("would have seen reminder")
    said = page.locator("main").inner_text().replace("would have been shown", "")
    assert [claim for claim in ("shown", "saw reminder") if claim in said] == []
    assert_fits_a_phone(page)


def test_a_failure_that_the_coach_inferred_is_marked(page, team):
    missing = "bash: tox: command not found"
    with team.coach.session("unmarked", "Test it.") as session:
        step(session, calls=[Call("bash", "ls", "a.py"), Call("bash", "tox", missing)])
        step(session, calls=[Call("bash", "ls", "a.py")])
        step(session, observation="Traceback (most recent call last):\nKeyError: 'port'")

    team.open("session=unmarked")
    marks = page.locator(".step .flags").filter(has_text="inferred failure").locator("q")
    expect(marks).to_have_text([missing, "KeyError: 'port'"])
    expect(page.locator("#step-1 .call").last).to_contain_text("inferred failure")
    expect(page.locator(".ticks [data-failed]")).to_have_count(2)


def test_an_outage_names_the_server(page, own):
    gateway = own.add_gateway()
    own.redis.kill()
    page.goto(gateway.url)
    expect(page.get_by_role("alert")).to_contain_text("The gateway cannot use Redis.")
    gateway.kill()
    expect(page.get_by_role("alert")).to_contain_text(f"Is it running at 127.0.0.1:{gateway.port}?")
