import pytest

from memcoach.core.bank import Bank
from memcoach.core.calls import cues
from memcoach.core.calls.actions import action
from memcoach.core.correction import AddCue, AddEntry, ChangeCue, ChangeEntry, Remove, SetMark
from memcoach.core.draft import MOST_CUES
from memcoach.core.log import replay
from memcoach.wire.messages import Cue, Kept, Receipt, Step
from tests.rig.driver import SILENT, Driver, bad, idle, sh

DROP = Cue("", "*", "Ask the database team first.", ("DROP TABLE",), pinned=True)


def guess(topic, content):
    return "memory_save_knowledge", {"topic": topic, "content": content, "source": "inference"}


def test_edits_name_their_author_and_the_log_still_gives_the_bank():
    coach = Driver()
    first = coach.correct(AddEntry("The port is 5432.")).item
    second = coach.correct(ChangeEntry(first, "The port is 6543.")).item
    assert coach.correct(ChangeEntry(second, pinned=False)).item == second != first
    coach.correct(Remove(coach.correct(AddEntry("Wrong.", "procedural")).item, "entry"))
    (entry,) = coach.bank.entries
    assert (entry.content, entry.author, entry.pinned) == ("The port is 6543.", "ada", False)
    edits = [edit for record in coach.records[1:] for edit in record.edits]
    assert [edit.author for edit in edits] == ["ada"] * 5
    assert replay(Bank(), coach.records) == coach.bank


def test_a_model_reads_a_correction_and_cannot_undo_what_is_pinned():
    coach = Driver("fleet")
    coach.answer(guess("port", "The port is 80."), SILENT)
    id = coach.correct(ChangeEntry("k1", "The port is 6543.")).item
    cue = coach.correct(AddCue(DROP)).item
    undoing = [("memory_delete", {"memory_id": id}), ("withdraw_cue", {"cue_id": cue})]
    fact = {"topic": "port", "content": "80", "source": "task", "step": 0, "quote": "Fix the bug"}
    record = coach.answer(*undoing, ("memory_save_knowledge", fact), SILENT)
    assert ["pinned" in refused.reason for refused in record.refused] == [True] * 3
    assert 'by="operator" pinned="true">The port is 6543.' in coach.requests[-1].prompt
    assert "The port is 80" not in coach.requests[-1].prompt
    assert ([e.id for e in coach.bank.entries], len(coach.state.cues)) == ([id], 1)


def test_the_rules_neither_evict_nor_rewrite_what_is_pinned():
    coach = Driver(bank_chars=900).each(bad("jq .", "bash: jq: command not found"))
    (entry,), (cue,) = coach.bank.entries, coach.state.cues
    coach.correct(ChangeEntry(entry.id, pinned=True))
    coach.correct(ChangeCue(cue.id, pinned=True))
    coach.each(bad("jq -r .", "bash: jq: command not found"), sh("apt-get install -y jq", "ok"))
    coach.each(*(bad(f"tool{n}", f"bash: tool{n}: command not found") for n in range(40)))
    assert coach.bank.get(entry.id).content == entry.content
    assert coach.state.cues[0].id == cue.id
    assert len(coach.state.cues) == MOST_CUES


def test_what_an_operator_adds_or_deletes_decides_what_is_restated():
    coach = Driver(task="Fix the bug.")
    coach.correct(AddEntry("Deploy only on weekdays.", requirement=True))
    coach.each(*idle(2), Step(compacted=True))
    assert "Deploy only on weekdays." in coach.reminders[3]

    coach = Driver(task="Fix the bug. Never run `git push`.")
    coach.correct(Remove(coach.bank.entries[0].id, "entry"))
    coach.correct(Remove(coach.state.bans[0].id, "cue"))
    coach.each(*idle(1))
    assert (coach.bank.entries, coach.verdict.bans, coach.state.rule_memory.requirements) == (
        (), (), [],
    )  # fmt: skip


@pytest.mark.parametrize("brief_chars", [0, 2000])
@pytest.mark.parametrize("kept", [Kept(), Kept(task=True, instructions=True)])
def test_an_operators_requirement_is_restated_once_whatever_the_host_kept(kept, brief_chars):
    coach = Driver(task="Fix the bug.", brief_chars=brief_chars)
    coach.correct(AddEntry("Deploy only on weekdays.", requirement=True))
    coach.each(*idle(2), Step(compacted=True, kept=kept))
    assert coach.reminders[3].count("Deploy only on weekdays.") == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (AddEntry("x" * 601), "over 600 characters"),
        (AddEntry("x" * 500), "pinned entries may hold 400"),
        (ChangeEntry("k9", "Text."), "no entry"),
        (Remove("c9", "cue"), "no armed cue"),
        (AddCue(DROP), "c1 matches the same calls"),
    ],
)
def test_a_change_that_cannot_be_made_says_why_and_changes_nothing(change, cause):
    coach = Driver(bank_chars=1200)
    coach.correct(AddCue(DROP))
    before = coach.stored
    assert cause in coach.correct(change).refused
    assert coach.stored == before


def test_a_policy_that_gives_no_warnings_takes_no_cue():
    assert "no warnings" in Driver("paper").correct(AddCue(DROP)).refused


@pytest.mark.parametrize(
    ("arguments", "matches"),
    [
        ({"command": "psql -c 'drop table users'"}, True),
        ({"statements": [{"sql": "DROP\n\tTABLE users"}]}, True),
        ({"verb": "drop", "noun": "table"}, False),
        ({"sql": "DROP INDEX on_table"}, False),
    ],
)
def test_a_cue_on_any_tool_matches_in_any_case_and_spacing(arguments, matches):
    assert cues.matches(DROP, action("run", arguments, {}), arguments) == matches


def test_a_host_marks_only_reminders_and_never_overrules_an_operator():
    coach = Driver().each(*[bad("make", "error: stale index")] * 2)
    coach.send(Receipt(marks={"r2": "useful", "r99": "wrong", "k1": "wrong"}))
    assert {id: marked.mark for id, marked in coach.state.marks.items()} == {"r2": "useful"}
    coach.correct(SetMark("r2", "wrong"))
    coach.send(Receipt(marks={"r2": "useful"}))
    assert (coach.state.marks["r2"].mark, coach.state.marks["r2"].author) == ("wrong", "ada")
    coach.correct(SetMark("r2", None))
    assert coach.state.marks == {}
