import pytest
from msgspec.structs import replace

from memcoach.core.policies.rules.restating import RESTATEMENT_CHARS
from memcoach.wire.messages import Kept, Start, Step
from tests.rig.driver import Driver, idle

COMPACTION = Step(agent="On.", compacted=True)


def restated(task, *later, policy="rules", instructions=""):
    driver = Driver(policy, start=Start(task=task, instructions=instructions))
    driver.each(*(Step(user=said) for said in later), *idle(1), COMPACTION)
    return driver.reminders.get(driver.number, "")


@pytest.mark.parametrize("policy", ["rules", "fleet"])
def test_the_users_words_come_back_in_order(policy):
    text = restated(
        "Refund to my old card.", "Thanks!", "I changed my mind, use the new card.", policy=policy
    )
    assert text.split("\n")[1:] == [
        '- At the start: "Refund to my old card."',
        '- Step 2: "I changed my mind, use the new card."',
    ]


@pytest.mark.parametrize(
    "said",
    ["No sudo.", "Sunucu 8081 portunda.", "Älä koske tietokantaan.", "ห้ามลบไฟล์", "只用中文回答。"],
)
def test_facts_and_short_rules_come_back_in_any_language(said):
    assert said in restated(said)
    assert said in restated("Help me.", said)


def chatter(count):
    return [
        f"Also tidy the {'abcdefghij'[n % 10] * (2 + n // 10)} widget a bit." for n in range(count)
    ]


@pytest.mark.parametrize(
    "change", ["Actually, make that Friday.", "Toimitus siirtyy: ship perjantaina."]
)
def test_in_a_long_talk_a_rule_never_comes_back_without_what_replaced_it(change):
    text = restated("You must ship on Monday.", *chatter(20), change, *chatter(150)[20:])
    assert text.index("Monday") < text.index(change)
    assert len(text) <= RESTATEMENT_CHARS


def test_a_long_task_keeps_its_opening_and_its_rules():
    task = "Port the parser. " + " ".join(chatter(200)) + " Never rename the flags."
    text = restated(task)
    assert "Port the parser." in text
    assert "Never rename the flags." in text


def test_the_instructions_do_not_crowd_out_the_user():
    instructions = " ".join(
        f"You must follow house rule number {n} at all times." for n in range(60)
    )
    text = restated("Call me Sam. My desk is by the window.", instructions=instructions)
    assert "by the window" in text
    assert 0 < text.count("house rule") < 10


def test_what_a_host_added_is_not_given_as_the_users_words():
    text = restated("<ide_opened_file>You must see a.py</ide_opened_file>\n[image]\nUse port 81.")
    assert text.endswith('\n- At the start: "Use port 81."')


def test_a_plain_request_alone_is_not_worth_a_reminder():
    assert not restated("Fix the bug.", "Go on.")


@pytest.mark.parametrize("policy", ["rules", "fleet"])
def test_a_host_that_trims_at_every_step_gets_the_words_back_once_in_twelve(policy):
    driver = Driver(policy, task="Never edit vendor/lib.c.")
    driver.each(*(replace(step, compacted=True) for step in idle(31)))
    assert list(driver.reminders) == [1, 13, 25]
    assert sum("compacted" in record.triggers for record in driver.records) <= 3


def test_a_compaction_soon_after_another_is_made_up_for_when_the_pause_ends():
    driver = Driver(task="Never edit vendor/lib.c.")
    driver.each(COMPACTION, *idle(3), COMPACTION, *idle(30, first=3))
    assert list(driver.reminders) == [1, 13]


@pytest.mark.parametrize(
    ("kept", "lost"),
    [
        (Kept(), ["vendor", "push", "sudo", "8081"]),
        (Kept(instructions=True, steps=2), ["vendor", "sudo"]),
        (Kept(task=True, steps=3), ["push"]),
        (Kept(task=True, instructions=True, steps=3), []),
    ],
)
def test_only_what_the_host_did_not_keep_comes_back(kept, lost):
    driver = Driver(start=Start(task="Never edit vendor/lib.c.", instructions="Never\npush."))
    driver.each(Step(user="No sudo."), Step(user="Port 8081."), replace(COMPACTION, kept=kept))
    text = driver.reminders.get(3, "")
    assert [word for word in ("vendor", "push", "sudo", "8081") if word in text] == lost
