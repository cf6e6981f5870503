"""What a client's check told its agent is what the log says of it."""

import msgspec
from msgspec.structs import replace

from memcoach.client.checker import Checker
from memcoach.core.calls.actions import action
from memcoach.core.calls.attempts import attempts
from memcoach.core.stored import Packed
from memcoach.wire.messages import Receipt, Step
from tests.rig.driver import Driver, bad, idle, sh

MAKE = bad("make", "make: *** No rule to make target 'all'.  Stop.")


def client_of(driver):
    reported = []
    checker = Checker(reported, warns=True)
    checker.receive(driver.verdict, up_to_date=True, covers_all=True)
    return checker, reported


def check(driver, *commands):
    """What the agent is told of each command, and the warnings that its next step logs."""
    checker, reported = client_of(driver)
    calls = [{"command": command} for command in commands]
    told = [checker.check(action("bash", call, {}), call) for call in calls]
    record = driver.send(Step(agent="On.", shown=tuple(reported)))
    assert driver.send(Receipt(shown=tuple(reported))) is None
    return told, record.warnings


def test_a_failed_call_is_logged_as_it_was_told():
    driver = Driver().each(*idle(1), MAKE)
    (told,), (logged,) = check(driver, "make")
    assert (logged.cause, logged.after) == ("failure", 2)
    assert (logged.text, logged.evidence) == (told.text, told.evidence)
    assert driver.state.warnings == 1


def test_a_missing_program_is_one_warning_and_hides_no_other():
    driver = Driver().each(bad("pytest", "bash: pytest: command not found"), MAKE)
    told, logged = check(driver, "pytest", "make")
    assert [item.cause for item in logged] == ["cue", "failure"]
    assert [item.text for item in logged] == [item.text for item in told]


def test_a_sentence_with_two_bans_is_one_warning():
    driver = Driver(task="Fix it. Never edit a.py or b.py.")
    (told,), (logged,) = check(driver, "sed -i s/x/y/ a.py b.py")
    assert logged.cause == "ban"
    assert told.text.endswith(logged.text)
    assert logged.evidence == told.evidence


def test_a_failure_that_a_relatives_change_retired_is_no_warning():
    driver = Driver().each(MAKE)
    (parent, reported), (child, _) = client_of(driver), client_of(driver)
    child.join(parent, is_new=False)
    change = sh("touch Makefile")
    child.note_step(1, change, attempts(change, {}))
    assert parent.check(action("bash", {"command": "make"}, {}), {}) is None
    assert driver.send(Receipt(shown=tuple(reported))) is None
    assert (driver.state.failures, driver.state.warnings) == ({}, 0)


def test_shown_reminders_are_counted_once_unless_release_1_left_some_uncounted():
    driver = Driver().each(MAKE, MAKE, MAKE)
    shown = Receipt(shown=(driver.state.waiting.id,))
    uncounted = msgspec.json.decode(driver.stored.marks)
    del uncounted["reminders_shown"]
    old = Packed(msgspec.json.encode(uncounted), driver.stored.bulk)

    driver.each(shown, replace(Step(agent="Seen."), shown=shown.shown))
    assert driver.state.reminders_shown == 1
    driver.stored = old
    assert driver.each(shown).state.reminders_shown is None
