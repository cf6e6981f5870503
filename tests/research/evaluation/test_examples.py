"""The commands of docs/judging/evaluation.md, and the figures that it gives for them."""

import json
from glob import glob
from pathlib import Path

import pytest

from memcoach.cli import app
from tests.research.evaluation.project import Project
from tests.rig.commands import documented

PAGE = (Path(__file__).parents[3] / "docs/judging/evaluation.md").read_text()
PUBLIC = "../shared/data"


def type_in(words):
    """As a shell would, with its patterns expanded."""
    expanded = [name for word in words[1:] for name in sorted(glob(word)) or [word]]  # noqa: PTH207
    assert not app(expanded, standalone_mode=False)


@pytest.mark.slow
def test_the_examples_run(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    Project(tmp_path), Project(tmp_path / "runs")
    url = model.variables["OPENAI_BASE_URL"]
    for words in documented("judging/evaluation.md", "memcoach eval runs"):
        type_in([word.replace("http://127.0.0.1:8000/v1", url) for word in words])
    assert [arm["name"] for arm in json.loads(Path("results/report.json").read_text())["arms"]] == [
        "rules", "fleet anthropic:claude-opus-5-5", "paper anthropic:claude-opus-5-5",
        "fleet openai:base", "fleet openai:tuned",
    ]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("column", range(3))
def test_the_table_is_what_the_rules_score_on_the_public_runs(tmp_path, monkeypatch, data, column):
    monkeypatch.chdir(tmp_path)
    words = documented("judging/evaluation.md", f"memcoach eval {PUBLIC}")[column]
    type_in([word.replace(PUBLIC, str(data)) for word in words])
    report = json.loads(Path("memcoach-eval/report.json").read_text())
    (rules,) = report["arms"]
    lines = PAGE[PAGE.index("| `rules` | `paper`") :].partition("\n\n")[0].splitlines()
    cells = [line.strip("| ").split(" | ")[1 + column] for line in lines[2:]]
    reminders = rules["reminders"]
    assert cells[:3] == [
        "{count} of {of:,} ({share:.1%})".format(**reminders["rate"]),
        f"{reminders['median_chars']:.0f}",
        "{count} of {of}".format(**reminders["grounded"]),
    ]
    timings = [
        kind[said]
        for kind in rules["mistakes"].values()
        for said in ("reminder_or_cue", "repeat_warning")
    ]
    for cell, timing in zip(cells[3:], timings, strict=False):
        counts, _, odds = cell.partition(" (")
        assert counts == "{count} of {of}".format(**timing["before"])
        if timing["p"] is not None:
            chance, p = map(float, odds.removeprefix("chance ").strip(")").split(", p = "))
            assert chance == pytest.approx(timing["chance"], abs=0.05)
            assert p == pytest.approx(timing["p"], abs=0.006)
    if recorded := report["recorded"]:
        assert f"{recorded['grounded']['share']:.1%} grounded" in PAGE
