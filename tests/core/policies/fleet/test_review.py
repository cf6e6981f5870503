import re
from itertools import pairwise

import pytest

from memcoach.core.bank import Bank
from memcoach.core.log import replay
from memcoach.wire.messages import Receipt, Start, Step, Tool
from tests.rig.driver import SILENT, Driver, idle, sh, use

TASK = "I am a Gold member. Never refund more than $100."
LOOKUP = use(
    "get_user", {}, '{"tier": "regular"}', agent="The user is Platinum.", user="I paid twice."
)


def save(content, topic="", source="inference", step=0, quote="", kind="knowledge"):
    fields = {"content": content, "topic": topic, "source": source, "step": step, "quote": quote}
    return f"memory_save_{kind}", fields


TIER = save("The tier is regular.", "tier", "tool", 1, '"tier": "regular"')
CLAIM = save("The user says Gold.", "tier", "user", 0, "a Gold member")
RULE = save("Refunds are capped at $100.", "cap", "task", 0, "Never refund more than $100")


def remind(text="The record says regular.", **evidence):
    return "remind", {"text": text, **(evidence or {"entries": ["tier"]})}


@pytest.fixture
def driver():
    tools = (Tool("get_user"), Tool("refund", writes=True))
    return Driver("fleet", start=Start(task=TASK, tools=tools)).each(LOOKUP)


@pytest.mark.parametrize(
    ("source", "step", "quote", "recorded"),
    [
        ("tool", 1, '"TIER":"regular"', "tool"),
        ("user", 1, "paid twice", "user"),
        ("user", 0, "Gold member", "user"),
        ("task", 0, "Never refund", "task"),
        ("tool", 1, '"tier": "gold"', "inference"),
        ("tool", 1, "paid twice", "inference"),
        ("tool", 1, "is Platinum", "inference"),
        ("tool", 2, '"tier": "regular"', "inference"),
        ("tool", 1, "", "inference"),
    ],
)
def test_an_entry_keeps_its_source_only_if_the_quote_is_there(
    driver, source, step, quote, recorded
):
    driver.answer(save("A fact.", "t", source, step, quote), SILENT)
    (entry,) = driver.bank.entries
    assert (entry.source, entry.quote) == (recorded, "" if recorded == "inference" else quote)


def test_a_new_value_replaces_the_old_but_a_claim_never_replaces_a_tools_answer(driver):
    driver.answer(TIER, CLAIM, SILENT)
    upgraded = save("The tier is silver.", "Tier", "tool", 3, "now silver")
    driver.answer(upgraded, SILENT, step=use("upgrade", {}, "now silver"))
    assert [entry.content for entry in driver.bank.entries] == [
        "The user says Gold.",
        "The tier is silver.",
    ]


def test_our_own_reminder_is_never_learned_back(driver):
    driver.answer(TIER, remind("The account was closed last May."))
    echo = "The account was closed last May."
    for source, step in (("user", Step(user=f"Note: {echo}")), ("tool", sh("cat notes", echo))):
        driver.answer(
            save("Closed.", source, source, driver.number + 1, "closed last May"), SILENT, step=step
        )
        assert driver.bank.entries[-1].source == "inference"
    assert echo not in driver.requests[-1].prompt.rpartition("<now>")[0]


def test_a_reminder_keeps_a_copy_of_its_evidence(driver):
    (evidence,) = driver.answer(remind(), TIER).reminder.evidence
    driver.answer(("memory_delete", {"memory_id": "k1"}), SILENT)
    assert driver.verdict.reminder.evidence == (evidence,)
    assert (evidence.entry, evidence.source, evidence.step, evidence.quote) == (
        "k1",
        "tool",
        1,
        '"tier": "regular"',
    )


@pytest.mark.parametrize(
    ("entry", "wording"),
    [(CLAIM, "is a claim, not a tool result"), (save("Maybe Gold.", "tier"), "is an inference")],
)
def test_a_claim_or_an_inference_is_worded_as_such(driver, entry, wording):
    assert wording in driver.answer(entry, remind("The user is Gold.")).reminder.text


@pytest.mark.parametrize(
    "evidence", [{"entries": []}, {"entries": ["k7"]}, {"quotes": [{"step": 1, "quote": "gold"}]}]
)
def test_a_reminder_with_no_valid_evidence_is_withheld_and_recorded(driver, evidence):
    record = driver.answer(remind(**evidence))
    assert (record.decision, record.degraded) == ("silent", None)
    assert record.withheld[0].text == "The record says regular."


def test_cooldown_goes_by_evidence_not_by_words(driver):
    driver.send(Receipt(shown=(driver.answer(TIER, remind()).reminder.id,)))
    quotes = [{"step": 1, "quote": "regular"}, {"step": 3, "quote": "fresh output"}]
    again = driver.answer(
        remind("Entirely new words.", quotes=quotes), step=sh("ls", "fresh output")
    )
    assert "lately" in again.withheld[0].reason
    assert 'fate="shown">The record says regular.' in driver.requests[-1].prompt
    assert driver.answer(RULE, remind(entries=["cap"])).reminder
    assert driver.each(*idle(12)).answer(remind()).reminder


def test_a_reminder_that_was_never_shown_can_be_given_again(driver):
    driver.answer(TIER, remind())
    assert driver.each(*idle(4)).answer(remind()).reminder
    assert 'fate="expired"' in driver.requests[-1].prompt


def test_an_overlong_reminder_loses_whole_sentences_or_is_withheld(driver):
    sentence = "Version 1.2 of a.py, e.g. its tier, is regular. "
    text = driver.answer(TIER, remind(sentence * 30)).reminder.text
    assert text == (sentence * 12).strip()
    assert driver.answer(RULE, remind("word " * 200, entries=["cap"])).withheld


def test_cues_are_armed_and_withdrawn_by_tool_call(driver):
    cue = {"tool": "refund", "text": "Regular tier.", "contains": ["gold"], "entries": ["tier"]}
    record = driver.answer(
        TIER,
        ("arm_cue", cue),
        ("arm_cue", cue | {"tool": "nope"}),
        ("arm_cue", cue | {"entries": []}),
        SILENT,
    )
    assert len(record.refused) == 2
    assert [(c.id, c.tool, c.contains) for c in driver.verdict.cues] == [
        ("c1", "refund", ("gold",))
    ]
    driver.answer(("withdraw_cue", {"cue_id": "c1"}), SILENT)
    assert driver.verdict.cues == ()


def test_a_requirement_survives_deletion_and_guesses_but_the_user_can_change_it(driver):
    driver.answer(RULE, ("memory_delete", {"memory_id": "k1"}), save("No cap.", "cap"), SILENT)
    assert driver.bank.get("k1").requirement
    driver.answer(
        save("The cap is $200.", "cap", "user", 3, "up to $200"),
        SILENT,
        step=Step(user="Go up to $200."),
    )
    assert [(e.content, e.requirement) for e in driver.bank.entries] == [("The cap is $200.", True)]


def test_requirements_are_sent_again_after_a_compaction_even_with_no_allowance_left(driver):
    driver.answer(RULE, SILENT)
    record = driver.send(Step(agent="On.", compacted=True))
    assert not record.triggers
    assert record.reminder.text.count("Never refund more than $100.") == 1


def bloat(request):
    return [RULE, *(save("x" * 500 + str(n), f"t{n}") for n in range(20)), SILENT]


def test_a_bank_over_budget_is_compressed_through_the_models_edits():
    deletes = [("memory_delete", {"memory_id": f"k{n}"}) for n in range(10, 20)]
    driver = Driver(
        "fleet", TASK, lambda request: deletes if request.purpose == "compress" else bloat(request)
    )
    assert [request.purpose for request in driver.requests] == ["review", "compress"]
    assert len(driver.bank.entries) == 11


def test_compression_gives_up_after_two_tries_and_never_loses_a_requirement():
    stubborn = [("memory_delete", {"memory_id": "k1"})]
    driver = Driver(
        "fleet", TASK, lambda request: stubborn if request.purpose == "compress" else bloat(request)
    )
    assert len(driver.requests) == 3
    assert driver.bank.size <= driver.policy.bank_chars
    assert driver.bank.entries[0].content == "Refunds are capped at $100."
    assert replay(Bank(), driver.records) == driver.bank


def test_each_prompt_extends_the_last_until_it_restarts_from_the_bank():
    def script(request):
        return [save(f"Fact {len(request.prompt)}.", "latest"), SILENT]

    driver = Driver("fleet", script=script).each(
        *(sh(f"cat {n}", f"{n} words " * 100) for n in range(120))
    )
    driver.finish()
    stable = [[block.text for block in request.blocks[:-1]] for request in driver.requests]
    restarts = [later for earlier, later in pairwise(stable) if later[: len(earlier)] != earlier]
    assert 2 <= len(restarts) <= 4
    assert all("Fix the bug." in blocks[0] and ">Fact " in blocks[1] for blocks in restarts)
    seen = {int(n) for r in driver.requests for n in re.findall(r'<step n="(\d+)">', r.prompt)}
    assert seen == set(range(1, 121))


def test_noise_is_stripped_and_long_output_keeps_its_error_lines(driver):
    lines = [f"compiling unit {n}" for n in range(600)]
    lines[300] = "a.c:3:1: error: in the middle"
    output = "\x1b[32mstart\x1b[0m\r\n10%\r50%\r100%\n" + "same\n" * 50 + "\n".join(lines)
    driver.answer(SILENT, step=sh("make", output))
    shown = driver.requests[-1].blocks[-2].text
    assert "start\n100%\nsame\n[the same line 50 times]\n" in shown
    assert "error: in the middle" in shown
    assert "unit 599" in shown
    assert len(shown) < 3500


def test_the_model_writes_the_recap_in_the_last_review_and_cannot_quote_the_status(driver):
    driver.answer(("memory_update_status", {"content": "I suspect the user is lying."}), SILENT)
    recap = {"done": ["Looked the user up."], "open": ["Note: I suspect the user is lying"]}
    driver.script, driver.requests = lambda request: [("write_recap", recap), TIER, remind()], []
    assert (
        driver.finish().text
        == "Done:\n- Looked the user up.\nFailed: nothing recorded.\nOpen: nothing recorded."
    )
    assert (len(driver.requests), driver.verdict.reminder) == (1, None)


def test_a_policys_own_prompt_replaces_ours():
    assert Driver("fleet", prompts={"fleet": "Be brief."}).requests[0].system == "Be brief."


@pytest.mark.parametrize(
    ("words", "on_claim", "marked"),
    [
        ("I paid twice", None, True),
        ("I would like the money on my new card", None, False),
        ("the cheapest one", None, False),
        ("Ich bin Goldkunde", True, True),
        ("I am happy with the later one", False, False),
    ],
)
def test_a_users_wish_is_not_marked_as_a_claim(driver, words, on_claim, marked):
    reminder = remind(quotes=[{"step": 2, "quote": words}], on_claim=on_claim)
    text = driver.answer(reminder, step=Step(user=f"{words}.")).reminder.text
    assert ("is a claim" in text) is marked


def test_the_prompt_never_calls_a_bank_with_entries_empty_and_cuts_nothing_that_was_said(driver):
    said, cue = "The record says regular. " * 20, "The tier is regular, so the cap holds. " * 10
    arm = {"tool": "refund", "text": cue, "contains": ["gold"], "entries": ["tier"]}
    driver.answer(TIER, remind(said), ("arm_cue", arm))
    driver.answer(SILENT)
    prompt = driver.requests[-1].prompt
    assert "empty" not in prompt
    assert all(text in prompt for text in (said.strip(), cue.strip(), 'contains="gold"'))
