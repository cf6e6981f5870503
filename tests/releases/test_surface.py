"""A program written against a release finds every name that it used, unchanged."""

import json
import shutil

import pytest

import memcoach
from memcoach.testing import ScriptedModel
from tests.releases import surface
from tests.releases.changes import breaks
from tests.releases.dump import read_lines
from tests.releases.scenario import TASK, WAIT
from tests.rig.waiting import publisher, until


def broken(release, part, today):
    recorded = dict(read_lines(release / "surface" / f"{part}.jsonl"))
    assert recorded
    return list(breaks(recorded, json.loads(json.dumps(dict(today)))))


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_went_or_changed(release, part):
    assert broken(release, part, surface.PARTS[part]()) == []


@pytest.mark.hosts
def test_the_adapters_take_what_they_took(release):
    assert broken(release, "adapters", surface.adapters()) == []


def test_the_routes_take_and_give_what_they_did(release, upgraded):
    openapi = json.loads(upgraded.gateway.get("/openapi.json"))
    assert broken(release, "routes", surface.routes(openapi)) == []


@pytest.mark.parametrize("service", ["worker", "gateway"])
async def test_the_metrics_keep_their_names_and_labels(release, upgraded, service):
    async with publisher(upgraded, "metrics", service) as sender:
        await sender.send(type="unheard-of")
        await sender.send(type="start", writer="w", seq=1, task=TASK, policy="fleet")
        await sender.send(type="step", writer="w", seq=3)
        await sender.reply(through=1)
    upgraded.gateway.get("/v1/fleet")

    def problems():
        page = getattr(upgraded, service).get("/metrics")
        return broken(release, f"{service}_metrics", surface.metrics(page))

    # The backlog is measured on a timer.
    await until(lambda: not any("backlog" in problem for problem in problems()))
    assert problems() == []


def test_commands_on_files_print_the_fields_that_they_did(release, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(release / "inputs", tmp_path / "inputs"))
    fields = read_lines(release / "surface" / "output.jsonl")
    typed = {name.partition(" > ")[0] for name, _ in fields}
    today = [field for line in typed for field in surface.output(line, command(*line.split()))]
    assert broken(release, "output", today) == []


def test_a_scripted_model_keeps_what_it_was_asked():
    model = ScriptedModel()
    with memcoach.connect_sync(model=model) as coach, coach.session("s", TASK) as session:
        session.reminder(WAIT)
    (request,) = model.requests
    assert TASK in request.prompt
    assert request.system
    assert request.purpose
