"""What a release's worker stored opens whole, and today's worker goes on with it."""

import json
from contextlib import asynccontextmanager
from itertools import chain
from urllib.parse import quote

import pytest

import memcoach
from tests.releases import scenario
from tests.releases.changes import differences
from tests.releases.scenario import FAILING_MAKE, TASK, shell
from tests.rig.commands import run
from tests.rig.waiting import LONG, answered, publisher, until

# These tell the time of asking, or are prose that `lift` words anew.
NOT_STORED = ("idle_seconds", "notes", "summary")


@asynccontextmanager
async def reopened(deployment, id, tenant="default"):
    async with memcoach.connect(deployment.url, tenant=tenant) as coach, coach.session(id) as one:
        await until(lambda: one.verdict)
        yield one


def view(deployment, id):
    return json.loads(deployment.gateway.get(f"/v1/sessions/{quote(id, safe='')}"))


def reviewed(shown):
    return [n for review in shown["reviews"] for n in range(review["first"], review["through"] + 1)]


def prompts_with(deployment, text):
    return "\n".join(asked.prompt for asked in deployment.model.requests if text in asked.prompt)


def only_stored(value):
    def strip(fields):
        return {name: fields[name] for name in fields if name not in NOT_STORED}

    return json.loads(json.dumps(value), object_hook=strip)


def test_show_sessions_and_lift_print_what_they_did(stopped, dump, command):
    for printed in dump.read("printed.jsonl"):
        today = command(*printed["arguments"], **stopped.variables)
        assert list(differences(only_stored(printed["lines"]), today)) == []


def test_old_sessions_are_found_by_filters_and_sorted(stopped, command):
    def listed(*flags):
        return command("sessions", *flags, **stopped.variables)

    rows = listed()
    paper = [row["session"] for row in rows if row["policy"] == "paper"]
    assert [row["session"] for row in listed("--policy", "paper")] == paper != []
    costs = [row["cost"] for row in listed("--sort", "cost")]
    assert costs == sorted((row["cost"] for row in rows), reverse=True)
    assert stopped.keys_without_expiry() == []


async def test_the_rules_still_know_the_errors_and_requirements(upgraded):
    async with reopened(upgraded, "rules") as session:
        assert "No region." in session.check("publish", {"to": "eu"}).text
        assert "python -m pytest" in session.check("bash", {"command": "pytest -x"}).text
        await session.step(agent="A repeat, by its key.", key="first")
        await session.step(calls=FAILING_MAKE)
        returned = await session.reminder(LONG)
        assert session.verdict.through == 7
        assert "rm .index" in returned.text
        await session.step(calls=shell("echo x >> config/prod.yaml"))
        assert "Never edit config/prod.yaml" in (await session.reminder(LONG)).text
        await session.step(compacted=True)
        restated = (await session.reminder(LONG)).text
        assert "Never push to main" in restated
        assert "Do not touch data/seed.csv" in restated
        assert not (await session.finish()).degraded


@pytest.mark.parametrize("policy", ["fleet", "paper"])
async def test_the_model_goes_on_from_the_old_bank_and_steps(upgraded, policy):
    before, words = view(upgraded, policy), f"Going on under {policy}."
    async with reopened(upgraded, policy) as session:
        assert (await session.reminder(LONG)).text == scenario.REMINDER
        if policy == "fleet":
            assert session.verdict.placed == scenario.PLACED
            assert scenario.CUE in session.check("bash", {"command": "git push"}).text
            assert "stale index" in session.check("bash", {"command": "make"}).text
        await session.step(agent=words, review=True)
        await session.reminder(LONG)
        assert session.verdict.degraded is None
    for kept in (TASK, "Be brief.", "Building first.", scenario.RULE, scenario.LESSON):
        assert kept in prompts_with(upgraded, words)
    after = view(upgraded, policy)
    assert reviewed(after) == [0, 1, 2]
    assert after["bank"] == before["bank"]
    assert after["cost"] > before["cost"] > 0


async def test_steps_that_awaited_review_are_reviewed_once_and_in_order(upgraded):
    await until(lambda: 4 in reviewed(view(upgraded, "unreviewed")))
    shown = view(upgraded, "unreviewed")
    said = ["Building first.", "Under review.", "In the inbox.", "Only in the stream."]
    assert reviewed(shown) == [0, 1, 2, 3, 4]
    assert [item["step"]["agent"] for item in shown["timeline"]] == said
    for words in said[1:]:
        assert scenario.LESSON in prompts_with(upgraded, words)


async def test_a_step_that_came_before_its_turn_is_not_lost(upgraded):
    await until(lambda: 1 in reviewed(view(upgraded, "parked")))
    assert view(upgraded, "parked")["timeline"][0]["step"]["agent"] == "Came early."


async def test_a_spent_budget_stays_spent(upgraded):
    async with reopened(upgraded, "overspent", "thrifty") as session:
        await session.step(agent="More.", review=True)
        await session.reminder(LONG)
        assert session.verdict.degraded == "over_budget"


async def test_a_child_stays_its_parents(upgraded):
    async with reopened(upgraded, "parent/child") as child:
        assert child.check("bash", {"command": "pytest"})
        await child.step(calls=shell("echo x >> config/prod.yaml"))
        assert "Never edit config/prod.yaml" in (await child.reminder(LONG)).text
    assert view(upgraded, "parent/child")["parent"] == "parent"
    run("forget", "parent", **upgraded.variables)
    assert json.loads(upgraded.gateway.get("/v1/sessions?q=parent"))["sessions"] == []


async def test_an_erased_session_stays_erased(upgraded, dump):
    messages = [line.get("data", {}) for line in dump.read("nats.jsonl")]
    (erasure,) = [message for message in messages if message.get("type") == "erasure"]
    async with publisher(upgraded, session="erased") as late:
        await late.send(type="step", writer=erasure["writers"][0], seq=3, agent="Late.")
        assert (await late.reply())["code"] == "erased"
        await late.send(type="start", writer="new", seq=1, task="Start afresh.")
        await late.reply(through=0)
    shown = view(upgraded, "erased")
    assert (shown["task"], shown["steps"]) == ("Start afresh.", 0)


def test_an_experiment_counts_a_session_that_spans_the_upgrade_once(upgraded, dump, command):
    with (
        memcoach.connect_sync(upgraded.url, tenant="trial") as coach,
        coach.session("trial-4") as session,
    ):
        session.finish(1, wait=LONG)
    (printed,) = [item for item in dump.read("printed.jsonl") if item["arguments"][0] == "lift"]
    (report,) = command(*printed["arguments"], **upgraded.variables)
    assert [(arm["arm"], arm["sessions"], arm["scored"]) for arm in report["arms"]] == [
        (arm["arm"], arm["sessions"], arm["sessions"]) for arm in printed["lines"][0]["arms"]
    ]


@pytest.mark.slow
async def test_the_stream_alone_brings_sessions_back_in_their_arms(stopped, dump):
    with stopped.redis.client() as client:
        client.flushall()
    stopped.add_workers()
    shows = [item["lines"] for item in dump.read("printed.jsonl") if item["arguments"][0] == "show"]
    for old in chain(*shows):
        today = await answered(stopped, old["session"], old["steps"], old["tenant"])
        assert (today.start.task, today.state.policy) == (old["task"], old["policy"])
