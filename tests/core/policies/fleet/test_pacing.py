import pytest

from memcoach.core.chat import Reply
from memcoach.wire.messages import Step
from tests.rig.driver import SILENT, Driver, bad, idle, sh, use


def reviews(driver):
    return {record.through: record.triggers for record in driver.records if record.triggers}


def rested():
    """A session with credit saved, whose next interval is far off."""
    driver = Driver("fleet", interval=100).each(*idle(21))
    driver.records = []
    return driver


def test_a_quiet_run_is_reviewed_on_the_task_early_at_the_interval_and_at_the_end():
    driver = Driver("fleet").each(*idle(25))
    assert driver.verdict.decision == "skipped"
    driver.finish()
    assert reviews(driver) == {
        0: ["task"],
        3: ["interval"],
        13: ["interval"],
        23: ["interval"],
        25: ["end"],
    }


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([bad("make", "error: stale")] * 2, [["failure"], ["recurring"]]),
        ([sh("cat a", "a")] * 3, [["loop"]]),
        ([use("send_mail", {"to": n}) for n in range(3)], [["first_write"], ["write"]]),
        ([Step(agent="On.", compacted=True)], [["compacted"]]),
        ([Step(user="Hello.", review=True)], [["forced"]]),
        ([bad("grep x a", ""), Step(user="Hello.")], []),
    ],
)
def test_each_review_records_what_triggered_it(steps, expected):
    assert list(reviews(rested().each(*steps)).values()) == expected


@pytest.mark.parametrize(
    ("request_", "at"), [({"in_steps": 2}, 24), ({"after_tool": "get_user"}, 25)]
)
def test_the_coach_can_ask_for_an_early_look(request_, at):
    driver = rested()
    driver.answer(("look_again", request_), SILENT)
    driver.each(*idle(2, 50), use("get_user", {}), *idle(3, 60))
    assert reviews(driver) == {22: ["forced"], at: ["asked"]}


@pytest.mark.parametrize("steps_per_call", [3, 6, 20])
def test_however_much_goes_wrong_the_allowance_holds(steps_per_call):
    failures = [bad(f"./{'x' * n}", f"error: {'y' * n}") for n in range(1, 121)]
    driver = Driver("fleet", steps_per_call=steps_per_call).each(*failures)
    assert len(driver.requests) == 2 + 120 // steps_per_call


def test_a_trigger_that_cannot_be_afforded_waits_until_it_can():
    driver = Driver("fleet").each(*idle(3), bad("make", "error: stale"), *idle(3, 10))
    assert reviews(driver)[6] == ["failure"]


def test_the_rules_cover_every_step_until_the_model_is_back():
    driver = Driver("fleet", script=lambda request: Reply(failure="model_timeout"))
    driver.each(bad("make", "error: stale"), bad("make", "error: stale"))
    assert [(r.decision, r.degraded) for r in driver.records[1:]] == [
        ("silent", "model_timeout"),
        ("remind", "model_timeout"),
    ]
    driver.script = lambda request: None
    driver.each(*idle(2))
    assert '<step n="1">' in driver.requests[-1].prompt
    assert [(r.decision, r.degraded) for r in driver.records[3:]] == [
        ("silent", None),
        ("skipped", None),
    ]


def test_a_model_whose_calls_the_server_cannot_parse_keeps_to_the_allowance():
    driver = Driver("fleet", script=lambda request: Reply(failure="model_invalid"))
    assert len(driver.each(*idle(60)).requests) == 2 + 60 // 6


def test_an_empty_start_is_not_reviewed_and_its_allowance_is_kept():
    driver = Driver("fleet", task="")
    assert driver.requests == []
    assert reviews(driver.each(bad("make", "error: stale"))) == {1: ["failure"]}
