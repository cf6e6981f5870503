"""Child sessions, against the embedded coach and against workers on the bus."""

import sys
import threading
from itertools import pairwise

import pytest

import memcoach
from memcoach import Call
from memcoach.core.log import replay
from memcoach.server.store.keys import PREFIXES, shard_of
from memcoach.wire.messages import Step, Verdict
from memcoach.wire.subjects import STEPS, Address
from tests.rig.waiting import (
    LONG,
    answered,
    forget,
    publisher,
    settled,
    store_of,
    stored,
    stream_of,
    until,
)

TASK = "Build it. Never edit config/prod.yaml."
MAKE = {"command": "make"}
FAILING = Call("bash", MAKE, "error: the index is stale", failed=True)
NO_JQ = Call("bash", {"command": "jq . a"}, "bash: jq: command not found", failed=True)
WRITE = Call("bash", {"command": "echo 1 > config/prod.yaml"}, "", failed=False)


async def test_a_grandchild_is_held_to_the_requirements_of_the_task_and_of_the_user(coach):
    async with coach.session("parent", TASK) as parent:
        await parent.step(user="Do not touch the billing tables.")
        async with (
            parent.child("child", "Find the slow test.") as child,
            child.child("grandchild", "Time it. Never use the network.") as grandchild,
        ):
            await grandchild.step(calls=[WRITE])
            assert "Never edit config/prod.yaml" in (await grandchild.reminder(wait=LONG)).text
            await grandchild.step(agent="Summary.", compacted=True)
            restated = (await grandchild.reminder(wait=LONG)).text
    assert "billing tables" in restated
    assert "Never use the network" in restated
    assert "slow test" not in restated


async def test_a_child_has_its_parents_cues_from_its_first_call_and_uses_up_only_its_own(coach):
    async with coach.session("parent", TASK) as parent:
        await parent.step(calls=[NO_JQ])
        await settled(parent)
        async with parent.child("early", "Look.") as child:
            assert "jq" in child.check("bash", {"command": "jq . b"}).text
            await child.step(agent="Another way, then.")
            assert (await settled(child)).cues == ()
            assert child.check("bash", {"command": "jq . b"}) is None
        async with parent.child("late", "Look.") as child:
            await settled(child)
        async with coach.session("late") as reopened:
            assert reopened.check("bash", {"command": "jq . b"})
        assert parent.check("bash", {"command": "jq . b"})


async def test_a_relatives_write_makes_a_failed_call_worth_another_try(coach):
    async with (
        coach.session("parent", TASK) as parent,
        parent.child("one", "Build.") as one,
        parent.child("two", "Fix.") as two,
    ):
        for session in (parent, one):
            await session.step(calls=[FAILING])
            await settled(session)
        await two.step(calls=[Call("bash", {"command": "ls"}, "a b")])
        assert one.check("bash", MAKE)

        await one.step(calls=[FAILING])
        await two.step(calls=[WRITE])
        assert parent.check("bash", MAKE) is None
        assert one.check("bash", MAKE) is None

        await one.step(calls=[FAILING])
        await settled(two)
        await settled(one)
        assert one.check("bash", MAKE)


async def test_news_of_a_write_reaches_a_relative_that_is_open_elsewhere(coach):
    async with coach.session("parent", TASK) as parent:
        async with parent.child("child", "Fix.") as child:
            await settled(child)
        await parent.step(calls=[FAILING])
        assert (await settled(parent)).failures
        async with coach.session("child") as elsewhere:
            await elsewhere.step(calls=[WRITE])
            await settled(elsewhere)
        async with coach.session("parent") as reopened:
            assert reopened.verdict.failures == ()
        await parent.step(agent="Waiting.")
        assert (await settled(parent)).failures == ()


async def test_a_child_need_not_wait_for_its_parents_first_review(coach, model):
    released = threading.Event()

    async def script(asked):
        if "Find the slow test" not in asked.prompt:
            await until(released.is_set)

    model.script = script
    async with (
        coach.session("parent", TASK, policy="fleet") as parent,
        parent.child("child", "Find the slow test.") as child,
    ):
        assert (await settled(child)).degraded is None
        assert not parent._handle.answered
        released.set()
        await settled(parent)
    (asked,) = [r for r in model.requests if "Find the slow test" in r.prompt]
    assert "Never edit config/prod.yaml" in asked.prompt


async def test_children_spend_their_parents_budget(own, model, tmp_path):
    config = tmp_path / "memcoach.toml"
    # Only output costs anything: a dollar a token, and a call reserves `max_tokens` of it.
    config.write_text(
        'model = "anthropic:m"\nmax_tokens = 1000\nsession_budget = 1000.001\n'
        '[prices."anthropic:m"]\ninput = 0\noutput = 1e6\n'
    )
    own.add_workers(MEMCOACH_CONFIG=str(config))
    async with memcoach.connect(own.url) as coach, coach.session("parent", TASK) as parent:
        assert (await settled(parent)).degraded is None
        async with parent.child("child", "Look.") as child:
            assert (await settled(child)).degraded == "over_budget"
        async with coach.session("stranger", "Look.") as stranger:
            assert (await settled(stranger)).degraded is None


async def test_descendants_are_erased_with_their_parent_and_no_one_else(shared, tenant):
    async with memcoach.connect(shared.url, tenant=tenant) as coach:
        async with coach.session("parent", TASK) as parent:
            async with parent.child("child", "A.") as child, child.child("grandchild") as last:
                await settled(last)
                await settled(child)
            async with parent.child("reused", "B.") as reused:
                await settled(reused)
        detail = await stored(shared, "child", tenant)
        assert detail.children == ["grandchild"]
        assert replay(detail.snapshot, detail.reviews) == detail.state.bank
        await forget(shared, "reused", tenant)
        assert (await stored(shared, "parent", tenant)).children == ["child"]
        async with coach.session("reused", "Another job.") as stranger:
            await settled(stranger)

    await forget(shared, "parent", tenant)
    async with stream_of(shared) as stream:
        for name in ("parent", "child", "grandchild"):
            assert await stored(shared, name, tenant) is None
            assert await stream.last(Address.of(tenant, name).subject(STEPS)) is None
    assert (await stored(shared, "reused", tenant)).start.task == "Another job."


async def test_a_child_that_starts_after_its_parents_erasure_is_erased_too(shared, tenant):
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("parent", TASK) as parent,
        stream_of(shared) as stream,
    ):
        await settled(parent)
        await forget(shared, "parent", tenant)
        async with parent.child("child", "A secret."):
            address = Address.of(tenant, "child")
            await until(lambda: stream.last(address.subject("memcoach.v1.erasures")))

            async def gone():
                return not await stream.last(address.subject(STEPS))

            await until(gone)
    assert await stored(shared, "child", tenant) is None


async def test_sessions_that_name_each_other_as_parents_are_served_and_erased(shared, tenant):
    for name, parent in (("a", "b"), ("b", "a"), ("c", "c")):
        async with publisher(shared, tenant, name) as sender:
            await sender.send(type="start", writer=name, seq=1, task=TASK, parent=parent)
    for name in "abc":
        await answered(shared, name, 0, tenant)
    await forget(shared, "a", tenant)
    assert [bool(await stored(shared, name, tenant)) for name in "abc"] == [False, False, True]


@pytest.mark.slow
async def test_a_line_of_descendants_of_any_length_is_erased(shared, tenant):
    line = [Address.of(tenant, str(n)) for n in range(sys.getrecursionlimit())]
    async with store_of(shared) as store:
        for parent, child in pairwise(line):
            await store.adopt(parent, child, 1)
        await forget(shared, "0", tenant)
        assert (await store.read(line[-2], "", "erased"))[0] == [b"1"]


async def test_a_parent_whose_shard_alone_was_lost_still_takes_its_child_with_it(own):
    own.add_workers()
    shard = shard_of(Address.of("default", "parent"))
    assert shard != shard_of(Address.of("default", "helper"))
    async with (
        memcoach.connect(own.url) as coach,
        coach.session("parent", TASK) as parent,
        parent.child("helper", "A secret.") as child,
    ):
        await settled(child)
    with own.redis.client() as client:
        client.delete(*client.keys(f"{PREFIXES[shard]}*"))

    async def listed():
        detail = await stored(own, "parent")
        return detail and detail.children

    await until(listed)
    await forget(own, "parent")
    assert await stored(own, "helper") is None


async def test_after_an_outage_a_child_starts_behind_its_parents_backlog(shared, tenant):
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("parent", TASK) as parent,
        stream_of(shared) as stream,
    ):
        await settled(parent)
        for _ in range(20):
            parent._handle.step(Step(agent="Working."))
        # As when the stream has just refused a step.
        coach._link._refused = True
        async with parent.child("child") as child:
            await settled(child)
        await settled(parent)
        ends = [await stream.last(s._handle.address.subject(STEPS)) for s in (parent, child)]
    assert ends[0].seq < ends[1].seq


async def test_a_child_needs_an_id_of_its_own():
    async with memcoach.connect() as coach, coach.session("parent", TASK) as parent:
        with pytest.raises(memcoach.ConfigError, match="its parent's"):
            async with parent.child("parent"):
                pass


async def test_a_child_keeps_its_parents_arm_when_the_coach_answers_its_opening_late():
    async with memcoach.connect() as coach, coach.session("parent", TASK, policy="off") as parent:
        await settled(parent)
        async with parent.child("child") as child:
            guess = Verdict(revision=2**60, decision="skipped", first=0, through=-1, ingested=-1)
            child._handle.receive(guess)
            await child.step(calls=[FAILING])
            assert child.check("bash", MAKE) is None


async def test_a_step_is_masked_on_the_agents_time_only_while_a_relative_is_open():
    async with memcoach.connect() as coach, coach.session("parent", TASK) as parent:
        async with parent.child("child"):
            parent._handle.step(Step(agent="One."))
            assert not parent._handle._unsent
        parent._handle.step(Step(agent="Two."))
        assert parent._handle._unsent


def test_a_child_without_await():
    with (
        memcoach.connect_sync() as coach,
        coach.session("parent", TASK) as parent,
        parent.child("child", task="Tidy up.") as child,
    ):
        child.step(calls=[WRITE])
        assert "Never edit" in child.reminder(wait=LONG).text
        assert parent.reminder(wait=LONG) is None
