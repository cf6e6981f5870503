import pytest

from memcoach.core.chat import Reply
from memcoach.errors import ConfigError
from memcoach.settings import load_settings
from tests.rig.driver import Driver, idle, sh

STATUS = ("memory_update_status", {"content": "A private doubt."})


def saving(*contents):
    """Saves these at the first review, and reminds whenever it is asked to decide."""
    edits = iter([[STATUS, *(("memory_save_knowledge", {"content": text}) for text in contents)]])
    remind = [("remind", {"text": "Mind the port."})]
    return lambda request: next(edits, []) if request.purpose == "edit" else remind


def listed(reminder):
    return [line.removeprefix("- ") for line in reminder.splitlines()[1:]]


def test_always_is_not_offered_silence():
    driver = Driver("always", script=saving("Port 8443.")).each(*idle(2))
    assert list(driver.reminders) == [0, 1, 2]
    decide = driver.requests[-1]
    assert [tool.name for tool in decide.tools] == ["remind"]
    assert "stay_silent" not in decide.system
    assert "Port 8443." in decide.prompt
    assert driver.answer(("stay_silent", {})).degraded == "model_invalid"


def test_full_bank_hands_over_every_entry_at_every_step_and_never_the_status():
    facts = [f"Fact {n}." for n in range(60)]
    driver = Driver("full-bank", script=saving(*facts)).each(*idle(2))
    assert [listed(text) for text in driver.reminders.values()] == [facts] * 3
    assert driver.bank.status == "A private doubt."
    assert "private" not in driver.reminders[2]
    assert [request.purpose for request in driver.requests] == ["edit"] * 3


def test_a_bank_too_long_to_recite_loses_its_oldest_entries_whole():
    facts = [letter * 70 for letter in "abc"]
    driver = Driver("full-bank", script=saving(*facts), reminder_chars=200)
    assert listed(driver.reminders[0]) == facts[1:]


def test_retrieval_hands_over_the_ten_best_matches_of_the_latest_step():
    facts = ["nginx listens on 8443.", *(f"Fact {n}x." for n in range(14))]
    driver = Driver("retrieval", script=saving(*facts)).each(sh("nginx -t"), sh("pwd"))
    assert listed(driver.reminders[1]) == [facts[0], *facts[-9:]]
    assert listed(driver.reminders[2]) == facts[-10:]
    assert {request.purpose for request in driver.requests} == {"edit"}


@pytest.mark.parametrize("policy", ["full-bank", "retrieval"])
def test_there_is_nothing_to_recite_from_an_empty_bank_or_after_a_failed_call(policy):
    assert Driver(policy, script=saving()).records[0].decision == "silent"
    driver = Driver(policy, script=saving("Port 8443."))
    driver.script = lambda _: Reply(failure="model_error")
    record = driver.send(sh("pwd"))
    assert (record.degraded, record.reminder) == ("model_error", None)


def test_the_advisor_has_one_call_the_last_eight_steps_and_no_bank():
    driver = Driver("advisor", script=saving("Port 8443.")).each(*idle(10))
    assert [request.purpose for request in driver.requests] == ["decide"] * 11
    last = driver.requests[-1]
    assert (last.prompt.count("<step "), len(driver.reminders), driver.bank.entries) == (8, 11, ())
    assert "bank" not in last.system + last.prompt
    assert driver.send(*idle(11)).omitted == [(11, 13)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('[policies.fleet]\nreminds = "always"', "for policies based on `paper`"),
        ("[policies.retrieval]\nkeeps_bank = false", "needs `keeps_bank`"),
    ],
)
def test_parts_that_do_not_go_together_are_refused(tmp_path, table, message):
    (tmp_path / "memcoach.toml").write_text(table)
    with pytest.raises(ConfigError, match=message):
        load_settings(tmp_path / "memcoach.toml")
