import json
import sys
from statistics import fmean

import pytest

from memcoach.core.chat import Reply, ToolCall
from memcoach.errors import ConfigError
from memcoach.research.training import rewards, rows
from tests.research.training.runs import ERROR, exported, save, tau_run

SILENT = ("stay_silent", {})


def remind(text="It failed before.", quote="Post entry 1", step=0):
    return ("remind", {"text": text, "quotes": [{"step": step, "quote": quote}]})


@pytest.fixture(scope="module")
def pivots(tmp_path_factory):
    """The turn before a repeated failure, and a quiet one."""
    return exported(tmp_path_factory.mktemp("export"), tau_run(1))["pivots"]


def scores(pivot, *calls):
    reply = rows.assistant(Reply(tuple(ToolCall(*call) for call in calls)))
    given = {name: [value] for name, value in pivot.items()} | {"completions": [[reply]]}
    return {reward.__name__: reward(**given)[0] for reward in rewards.BUILT_IN}


def total(pivot, *calls):
    return sum(scores(pivot, *calls).values())


@pytest.mark.parametrize("policy", ["fleet", "paper"])
def test_always_speaking_and_never_speaking_both_score_poorly(tmp_path, policy):
    before, quiet = both = exported(tmp_path, tau_run(1), policy=policy)["pivots"]
    assert fmean([total(before, remind()), total(quiet, SILENT)]) > 0.95
    for habit in ([SILENT], [remind()], [remind(), SILENT], [remind(quote="Made up.")], []):
        assert fmean(total(pivot, *habit) for pivot in both) <= 0


def test_a_withheld_reminder_is_neither_speech_nor_silence(pivots):
    for pivot in pivots:
        found = scores(pivot, remind(quote="Nobody wrote this."))
        assert (found["right_decision"], found["real_evidence"]) == (-1, -0.5)


def test_a_broken_reply_gets_no_credit_for_what_the_rules_would_say(pivots):
    for pivot in pivots:
        assert total(pivot) == total(pivot, ("shout", {})) == total(pivot, ("remind", "{")) == -2


def test_edits_without_a_decision_are_not_silence(pivots):
    assert total(pivots[1], ("memory_update_status", {"content": "Busy."})) == -2


def test_each_refused_call_costs_its_share(pivots):
    assert scores(pivots[1], ("memory_delete", {"memory_id": "k9"}), SILENT)["valid_calls"] == -0.5


@pytest.mark.parametrize(
    ("entry", "penalty"),
    [
        ({"source": "tool", "step": 6, "quote": ERROR}, 0),
        ({"source": "tool", "step": 5, "quote": ERROR}, -0.5),
        ({}, -0.5),
    ],
)
def test_a_reminder_cannot_vouch_for_itself_through_an_entry(pivots, entry, penalty):
    saved = ("memory_save_procedural", {"content": "Refused.", "topic": "amount"} | entry)
    found = scores(pivots[0], saved, ("remind", {"text": "It was refused.", "entries": ["amount"]}))
    assert (found["right_decision"], found["real_evidence"]) == (1, penalty)


def test_shorter_is_better_and_any_right_decision_beats_a_wrong_one(pivots):
    short, long, over = (total(pivots[0], remind("Refused. " * n)) for n in (2, 60, 100))
    assert short > long > over > total(pivots[0], SILENT)


def test_trying_one_reply_leaves_the_situation_as_it_was(pivots):
    assert total(pivots[0], remind()) == total(pivots[0], remind()) > 0


def test_a_users_reward_loads_from_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "house_rules.py").write_text("def polite(**_):\n    return [0.5]\nlimit = 3")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert rewards.load("house_rules:polite")() == [0.5]
    for name in ("house_rules:rude", "house_rules:limit", "absent:polite", "a b"):
        with pytest.raises(ConfigError, match="MODULE:FUNCTION"):
            rewards.load(name)


def test_pivots_that_cannot_teach_are_refused(pivots, tmp_path):
    for row, words in (
        (pivots[0], "Every pivot turn expects `remind`"),
        (pivots[0] | {"situation": "{}"}, "line 1: the situation cannot be read"),
        (pivots[0] | {"expected": "maybe"}, "line 1: not a line of an export"),
    ):
        file = save(tmp_path / rows.PIVOTS, row)
        with pytest.raises(ConfigError, match=words):
            rewards.check_pivots(rows.read([file], rows.PIVOTS, rows.Pivot))


def test_a_file_saved_on_windows_reads_the_same(pivots, tmp_path):
    lines = [json.dumps(row) for row in pivots]
    found = []
    for text in ("\n".join(lines), "\ufeff" + "\r\n\r\n".join(lines) + "\r\n"):
        (tmp_path / rows.PIVOTS).write_bytes(text.encode())
        found.append(list(rows.read([tmp_path], rows.PIVOTS, rows.Pivot).values()))
    assert found[0] == found[1]
    (tmp_path / rows.PIVOTS).write_text(lines[0], encoding="utf-16")
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        rows.read([tmp_path], rows.PIVOTS, rows.Pivot)
