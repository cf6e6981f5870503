"""On the public recorded runs. Each test skips where they are absent."""

import json
import re

import pytest

from loadtest.figures import claims, cost, reminders, warnings
from memcoach.client.coach import open_coach
from memcoach.settings import Settings
from memcoach.trajectories import read_runs
from tests.rig import data as sets
from tests.rig.commands import lines, up
from tests.rig.waiting import MODEL

pytestmark = pytest.mark.usefixtures("data")


def test_the_readers_agree_with_the_datas_own_counts(data):
    for entry in json.loads((data / "long/index.json").read_text()):
        if entry["format"] == "mini-swe-agent":
            (run,) = read_runs(data / "long" / entry["file"])
            failed = [
                c
                for s in run.steps
                for c in s.calls
                if c.failed and not c.result.endswith("timed out")
            ]
            counts = len(run.steps), len(failed), sum(step.failed for step in run.steps)
            assert counts == (
                entry["agent_steps"],
                entry["failed_commands"],
                entry["malformed_replies"],
            )
    steps = [step for run in sets.load("tau-airline").values() for step in run.steps]
    assert (len(steps), sum(call.failed for step in steps for call in step.calls)) == (1163, 21)
    assert [len(read_runs(f)[0].steps) for f in sorted(data.glob("formats/atif/*"))] == [2, 7, 4, 5]


@pytest.mark.slow
def test_two_workers_answer_every_step_as_the_embedded_coach_does(data, tmp_path):
    files = [*sorted(data.glob("paper/*.atif.json")), data / "tau-airline/runs.json"]
    with up(tmp_path, "--workers", 2) as (_, variables):
        over_bus = lines("replay", *files, "--url", variables["MEMCOACH_NATS_URL"])
    embedded = lines("replay", *files)
    assert len(over_bus) == 110 + 181 + 1163
    assert [line | {"session": ""} for line in over_bus] == [
        line | {"session": ""} for line in embedded
    ]
    assert {line["decision"] for line in over_bus} == {"silent", "remind"}


class RecordedCoach:
    """Answers as the recorded coach did after as many steps, with its ids mapped to ours."""

    def __init__(self, reviews):
        self.reviews = {review["after_agent_steps"]: review for review in reviews}
        self.saved = {
            op["id"]: op
            for r in reviews
            for op in r["operations"]
            if op["action"].startswith("save")
        }
        self.ids = {
            old: f"{op['action'][5]}{n}" for n, (old, op) in enumerate(self.saved.items(), 1)
        }

    def __call__(self, asked):
        step = max(map(int, re.findall(r'<step n="(\d+)">', asked.prompt)), default=0)
        if (review := self.reviews.get(step)) is None:
            return None
        if "remind" in asked.tools:
            return [("remind", {"text": review["reminder"]})] if review["reminder"] else None
        return [
            (
                f"memory_{op['action']}",
                {"memory_id": self.ids[op["id"]]}
                if op["action"] == "delete"
                else {"content": op["content"]},
            )
            for op in self.operations(review)
        ]

    def operations(self, review):
        return [op for op in review["operations"] if not op["action"].startswith("context")]

    def final_bank(self):
        done = [op for review in self.reviews.values() for op in self.operations(review)]
        deleted = {op["id"] for op in done if op["action"] == "delete"}
        kept = [op for old, op in self.saved.items() if old not in deleted]
        statuses = [op["content"] for op in done if op["action"] == "update_status"]
        kinds = ("knowledge", "procedural")
        return statuses[-1], *(
            [op["content"] for op in kept if op["action"] == f"save_{kind}"] for kind in kinds
        )


@pytest.mark.slow
def test_the_paper_policy_over_the_bus_reproduces_the_recorded_coach(data, shared, model, tenant):
    reviews, reminded, sizes = 0, 0, []
    for file in sorted(data.glob("paper/*.reviews.json")):
        model.script = coach = RecordedCoach(json.loads(file.read_text()))
        run = file.with_name(file.name.replace("reviews", "coached.atif"))
        replayed = lines(
            "replay", run, "--policy", "paper", "--url", shared.url, "--tenant", tenant
        )
        assert [line["reminder"] for line in replayed] == [
            r["reminder"] for r in coach.reviews.values()
        ] + [None, None]
        assert not any(line["degraded"] for line in replayed)

        (shown,) = lines("show", replayed[0]["session"], "--tenant", tenant, **shared.variables)
        bank = shown["bank"]
        contents = (
            [entry["content"] for entry in bank[kind]] for kind in ("knowledge", "procedural")
        )
        assert (bank["status"], *contents) == coach.final_bank()
        assert not any(review["refused"] for review in shown["reviews"])
        reviews += len(coach.reviews)
        reminded += sum(bool(line["reminder"]) for line in replayed)
        sizes.append(len(bank["knowledge"]) + len(bank["procedural"]))
    assert (reviews, reminded, sizes) == (80, 52, [4, 2, 4, 5, 3])


@pytest.mark.parametrize("name", sets.SETS)
@pytest.mark.slow
async def test_fleet_needs_a_fifth_of_the_calls_and_a_tenth_of_the_input(name, model):
    found = await cost.measure(name, shared_cache=True, vets=True)
    calls, chars = cost.PAPER_CODE[name]
    assert found["calls"] <= calls / 5
    assert found["billed"] <= chars / 10
    assert found["unseen"] == found["degraded"] == 0
    # The paper's runs are so short that their claims to be done are 6% of the steps.
    assert 0 < found["waits"] <= {"tau-airline": 0.2, "mini-swe-agent": 0.05, "paper": 0.1}[name]


@pytest.mark.parametrize("name", sets.SETS)
async def test_the_rules_do_not_nag(name):
    steps, found = await reminders.reminders(name)
    assert 0 < len(found) < 0.05 * steps
    assert reminders.most_of_one_thing(found) <= 2


async def test_check_warns_of_repeated_failures_and_not_of_reruns_that_work():
    airline = await warnings.check_all("tau-airline", airline_tools=True)
    assert sorted(call.warned for call in airline if call.rerun) == [False, True, True, True]
    worked = [
        call.warned
        for call in await warnings.check_all("mini-swe-agent")
        if call.rerun and not call.failed
    ]
    assert (len(worked), sum(worked)) == (99, 0)


async def test_a_cue_from_the_prompt_warns_before_the_unearned_compensation(data, model):
    raw = json.loads((data / "tau-airline/runs.json").read_text())
    index = next(n for n, run in enumerate(raw) if (run["task_id"], run["trial"]) == (40, 2))
    run = list(sets.load("tau-airline").values())[index]
    model.script = claims.arm_on_contradiction
    warned = []
    async with (
        open_coach(Settings(model=MODEL), "default", remote=False) as coach,
        coach._open("s", sets.start_of(run, "fleet", airline_tools=True)) as session,
    ):
        for number, step in enumerate(run.steps, 1):
            await session.reminder(wait=30)
            warned += [(number, c.tool) for c in step.calls if session.check(c.tool, c.arguments)]
            await session._report(step)
    assert warned == [(9, "send_certificate")]
