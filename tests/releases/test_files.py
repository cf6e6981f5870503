"""What else users kept of a release: recordings, exports, evaluations and the hook's files."""

import json
import os
import shutil
import subprocess

import pytest

from memcoach.research.training import rewards, rows
from tests.releases.changes import differences
from tests.releases.dump import read_lines
from tests.releases.scenario import TASK
from tests.rig.commands import MEMCOACH, run
from tests.rig.waiting import LONG


def score(pivot, tool, **arguments):
    reply = {"role": "assistant", "tool_calls": [{"name": tool, "arguments": arguments}]}
    columns = {"completions": [[reply]], "situation": [pivot.situation]}
    return {f.__name__: f(**columns, expected=[pivot.expected])[0] for f in rewards.BUILT_IN}


def test_recorded_reviews_export_as_they_did(release, stopped, command, tmp_path):
    out, old = tmp_path / "export", release / "export"
    options = ("--tenant=recorded", "--test-share=0", "--out", out)
    (summary,) = command("export", *options, **stopped.variables)
    assert list(differences(json.loads((old / "summary.json").read_text()), summary)) == []
    for name in ("train.jsonl", "pivots.jsonl"):
        # Only the rewards read a situation, so its form is free to change.
        lines = [{f: row[f] for f in row if f != "situation"} for row in read_lines(old / name)]
        assert list(differences(lines, read_lines(out / name))) == []
    for pivot in rows.read([out], rows.PIVOTS, rows.Pivot).values():
        assert score(pivot, "stay_silent")["right_decision"] == (-1, 1)[pivot.expected == "silent"]


def test_an_exports_examples_load(release):
    examples = rows.read([release / "export"], rows.TRAIN, rows.Example).values()
    written = read_lines(release / "export" / "train.jsonl")
    assert [example.messages for example in examples] == [row["messages"] for row in written]


@pytest.mark.parametrize("file", ["pivots.jsonl", "paper-pivots.jsonl"])
def test_the_rewards_run_an_exports_pivot_turns(release, file):
    pivots = rows.read([release / "export" / file], file, rows.Pivot)
    rewards.check_pivots(pivots)
    for pivot in pivots.values():
        spoken = score(pivot, "remind", text="No push.", quotes=[{"step": 0, "quote": TASK}])
        right = 1 if pivot.expected == "remind" else -1
        assert (spoken["right_decision"], spoken["valid_calls"]) == (right, 0)
        assert score(pivot, "stay_silent")["right_decision"] == -right


def test_a_pivot_turn_keeps_its_bank_and_its_policy(release):
    pivots = rows.read([release / "export"], rows.PIVOTS, rows.Pivot).values()
    (pivot,) = [pivot for pivot in pivots if pivot.expected == "remind"]
    scores = score(pivot, "remind", text="x" * 100, entries=["push"])
    assert (scores["right_decision"], scores["real_evidence"]) == (1, 0)
    # Half of the 200 characters that the recorded policy allows.
    assert scores["brevity"] == pytest.approx(-0.1)


def test_an_evaluation_still_reports_the_arm_that_was_paid_for(release, command, tmp_path):
    folder = shutil.copytree(release / "eval", tmp_path / "eval")
    (old,) = json.loads((folder / "report.json").read_text())["arms"]
    (report,) = command("eval", release / "inputs" / "run.json", "--policy=off", "--out", folder)
    assert [arm["name"] for arm in report["arms"]] == [old["name"], "off"]
    kept = {field: old[field] for field in ("reminders", "valid", "calls", "usage", "cost")}
    assert list(differences(kept, report["arms"][0])) == []


def test_the_hook_reads_its_old_notes_and_log(release, upgraded, tmp_path):
    # A plain copy, as the hook deletes notes that were last changed long ago.
    state = shutil.copytree(release / "hook", tmp_path / "state", copy_function=shutil.copy)
    calls = [{"tool_use_id": f"call-{n}", "tool_name": "Bash"} for n in (1, 2)]
    event = {"hook_event_name": "PostToolBatch", "session_id": "hook/1", "tool_calls": calls}
    hook = ["hook", "--url", upgraded.gateway.url]
    subprocess.run(
        [*MEMCOACH, *hook, "--wait", str(LONG)],
        input=json.dumps(event).encode(),
        env=os.environ | {"XDG_STATE_HOME": str(state)},
        check=True,
    )
    shown = json.loads(upgraded.gateway.get("/v1/sessions/hook%2F1"))
    assert shown["task"] == TASK
    assert [call.get("failed") for call in shown["timeline"][0]["step"]["calls"]] == [True, False]
    assert "UnheardOf" in run(*hook, "--status", XDG_STATE_HOME=str(state)).stdout


def test_a_hook_that_was_installed_can_be_removed(release, tmp_path):
    (tmp_path / ".claude").mkdir()
    settings = tmp_path / ".claude" / "settings.json"
    shutil.copy(release / "hook" / "settings.json", settings)
    run("install-hook", tmp_path, "--shared", "--remove")
    assert not settings.exists() or "memcoach" not in settings.read_text()
