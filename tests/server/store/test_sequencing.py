"""The store alone, with the test in the place of the stream and the worker's loop."""

import itertools
import random
import secrets

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from memcoach.core.log import replay
from memcoach.core.policies.rules import RULES
from memcoach.engine.models.ledger import LocalLedger
from memcoach.engine.reviewer import Reviewer
from memcoach.server.bus.stream import START as START_OF_STREAM
from memcoach.server.bus.stream import Place, Stored
from memcoach.server.store import cursors
from memcoach.server.store.cursors import Cursor, Entry
from memcoach.server.store.keys import PREFIXES, SHARDS, session_key, shard_of
from memcoach.server.store.operator import show_session
from memcoach.server.store.sessions import Store
from memcoach.settings import Settings, Tenant
from memcoach.wire import limits
from memcoach.wire.messages import Erasure, Start, Step
from memcoach.wire.subjects import Address
from tests.rig.driver import Driver, bad
from tests.rig.servers import Lab, Redis, keys_without_expiry
from tests.rig.strategies import runs
from tests.rig.waiting import covered, until

START = Start(writer="w", seq=1, task="Fix the bug.")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("store")) as lab:
        server = lab.launch(Redis(lab.folder)).wait()
        yield server
        assert keys_without_expiry(server.client()) == []


class Session:
    def __init__(self, server, tenant="t", **options):
        settings = Settings(redis_url=server.url, gap_wait=0.0001, **options)
        self.store, self.address = Store(settings), Address(tenant, secrets.token_hex(4))
        self.reviewer = Reviewer(settings, None, LocalLedger(), None)
        self.position, self.stream = itertools.count(1), {}

    async def ingest(self, message, at=None):
        """As the reader does, but that no cursor moves."""
        at = at or next(self.position)
        self.stream[at] = entry = Entry(self.address, Stored("", b"", at, at), message)
        cursor = Cursor(shard_of(self.address), START_OF_STREAM, START_OF_STREAM)
        return list((await cursors.ingest(self.store, cursor, [entry])).values())

    async def claim(self):
        found = await self.store.claim([shard_of(self.address)], 1000)
        claim = next((claim for claim in found.claims if claim.address == self.address), None)
        if self.address not in found.behind:
            return claim
        read, owed, *_ = await cursors.read_through(self.store, self.address)
        entries = [entry for at, entry in self.stream.items() if at > read.position]
        cursor = Cursor(shard_of(self.address), read, owed)
        await cursors.catch_up(self.store, self.address, cursor, entries, owed)
        return claim or await self.claim()

    async def commit(self, claim):
        outcome = await self.reviewer.review(self.address, claim.state, claim.batch, None)
        return await self.store.commit(
            claim, outcome, self.reviewer.policy(self.address, outcome.state)
        )

    async def review(self):
        while claim := await self.claim():
            await self.commit(claim)
        return await show_session(self.store, self.address)


@pytest.fixture
async def session(server):
    session = Session(server, lease=0.05, policies={"rules": replace(RULES, log_bytes=8000)})
    yield session
    await session.store.aclose()


def step(seq, writer="w"):
    return Step(writer=writer, seq=seq, agent=f"{writer}{seq}")


def texts(detail):
    return [item.step.agent for item in detail.tail]


@settings(max_examples=40)
@given(steps=runs, seed=st.integers())
def test_any_resends_rereading_and_batches_give_the_same_session(server, steps, seed):
    chance = random.Random(seed)
    messages = [START, *(replace(s, writer="w", seq=n) for n, s in enumerate(steps, 2))]
    stream = [m for n, new in enumerate(messages, 1) for m in (new, chance.choice(messages[:n]))]

    async def deliver():
        session = Session(server)
        for end in range(1, len(stream) + 1):
            for position in range(max(end - chance.choice([0, 0, 3]), 1), end + 1):
                await session.ingest(stream[position - 1], at=position)
            if chance.random() < 0.3:
                await session.review()
        detail = await session.review()
        await session.store.aclose()
        return detail

    detail, expected = anyio.run(deliver), Driver().each(*steps).state
    assert covered(detail) == list(range(len(steps) + 1))
    assert (detail.state.bank, detail.state.rule_memory, detail.state.waiting) == (
        expected.bank,
        expected.rule_memory,
        expected.waiting,
    )
    assert replay(detail.snapshot, detail.reviews) == detail.state.bank


async def test_a_gap_is_recorded_and_its_step_is_kept_as_late_once(session):
    for message in (START, *map(step, (5, 6, 3, 3, 5, 2, 4, 4))):
        await session.ingest(message)
    detail = await session.review()
    assert texts(detail) == ["w5", "w6", "w3", "w2", "w4"]
    assert (detail.reviews[-1].missing, detail.reviews[-1].late) == (3, [3, 4, 5])


async def test_a_second_handles_step_may_come_before_the_start(session):
    await session.ingest(step(1, "other"))
    await session.review()
    await session.ingest(START)
    detail = await session.review()
    assert (detail.start.task, texts(detail)) == ("Fix the bug.", ["other1"])


async def test_nothing_is_taken_after_a_place_that_the_store_has_lost(session, server):
    cursor = (await cursors.share(session.store, "me", 60))[shard_of(session.address)]

    def next_is(position, message):
        cursor.saved, cursor.reached = cursor.reached, Place(position, position)
        return [Entry(session.address, Stored("", b"", position, position), message)]

    assert await cursors.ingest(session.store, cursor, next_is(1, START)) == {}
    server.client().flushall()
    await cursors.share(session.store, "me", 60)
    again = next_is(2, replace(START, writer="new"))
    assert await cursors.ingest(session.store, cursor, again) is None
    ahead = next_is(3, step(2, "new"))
    assert await cursors.catch_up(session.store, session.address, cursor, ahead, None) is None
    assert await session.review() is None
    server.client().flushall()


async def test_identities_are_capped_and_a_forgotten_one_is_not_taken_again(session, monkeypatch):
    monkeypatch.setattr(limits, "IDENTITIES", 5)
    await session.ingest(START)
    for number in range(20):
        await session.ingest(Step(key=f"k{number}"))
    await session.ingest(Step(key="k0"), at=2)
    await session.ingest(Step(key="k19"))
    assert (await session.review()).ingested == 20


async def test_a_commit_is_safe_to_run_twice(session):
    await session.ingest(START)
    claim = await session.claim()
    first, second = await session.commit(claim), await session.commit(claim)
    assert first[0] == second[0]
    assert covered(await session.review()) == [0]


async def test_a_lapsed_lease_passes_on_and_fences_off_its_old_holder(session):
    await session.ingest(START)
    old = await session.claim()
    new = await until(session.claim)
    assert not await session.store.renew(old)
    assert await session.commit(old) is None
    assert await session.commit(new)


async def test_erasing_in_mid_review_fences_the_commit(session):
    await session.ingest(START)
    claim = await session.claim()
    await session.ingest(Erasure(("w",)), at=50)
    assert await session.commit(claim) is None
    assert await session.ingest(step(2), at=60) == [b"erased"]
    assert await session.ingest(Start(key="in flight", task="Old."), at=40) == []
    assert await session.review() is None


async def test_the_log_is_capped_and_its_snapshot_plus_its_edits_give_the_bank(session):
    await session.ingest(START)
    for seq in range(2, 120):
        await session.ingest(replace(bad("make", f"error: {'x' * seq}"), writer="w", seq=seq))
        detail = await session.review()
    assert detail.snapshot.entries
    assert 5 < len(detail.reviews) < 30
    assert replay(detail.snapshot, detail.reviews) == detail.state.bank


async def test_tenants_are_claimed_in_turn(server):
    server.client().flushall()
    session = Session(server)
    for tenant, count in (("flood", 400), ("quiet", 30)):
        for number in range(count):
            session.address = Address(tenant, str(number))
            await session.ingest(START)
    claims = (await session.store.claim(range(SHARDS), 2)).claims
    waiting_in = {shard_of(Address("quiet", str(number))) for number in range(30)}
    assert sum(claim.address.tenant == "quiet" for claim in claims) == len(waiting_in)
    found = await session.store.claim(range(SHARDS), 100, busy={"flood"})
    assert {claim.address.tenant for claim in found.claims} == {"quiet"}
    found = await session.store.claim(range(SHARDS), 100, busy={"flood"})
    assert (found.claims, found.more, found.passed_over) == ([], [], list(range(SHARDS)))
    await session.store.aclose()


async def test_a_huge_backlog_is_claimed_a_part_at_a_time(session):
    await session.ingest(START)
    for seq in range(2, 40):
        await session.ingest(Step(writer="w", seq=seq, agent="x" * 16_000))
    assert 10 < len((await session.claim()).entries) < 20


async def test_a_backlog_past_the_inbox_is_left_in_the_stream_and_taken_in_later(session):
    await session.ingest(START)
    for seq in range(2, 200):
        await session.ingest(step(seq))
    pending = (await session.store.current_state(session.address, "")).pending
    assert (pending[0].message, pending[-1].message) == (START, step(64))
    assert covered(await session.review())[-1] == 198
    assert (await cursors.read_through(session.store, session.address)).owed is None


async def test_a_session_is_offered_again_if_the_worker_that_was_to_catch_it_up_died(session):
    await session.ingest(None)

    async def offered():
        return (await session.store.claim([shard_of(session.address)], 1000)).behind

    assert session.address in await offered()
    assert session.address in await until(offered)


async def test_a_tenants_idle_expiry_is_for_its_own_keys_and_shortens_no_shared_one(server):
    tenants = {"a.b": Tenant(idle_expiry=100), "long": Tenant(idle_expiry=10_000)}
    for tenant, seconds in (("long", 10_000), ("b", 1000), ("a%2Eb", 100)):
        session = Session(server, tenant, idle_expiry=1000, tenants=tenants)
        await session.ingest(START)
        claim = await session.claim()
        outcome = await session.reviewer.review(session.address, claim.state, claim.batch, None)
        leases = server.client().ttl(f"{PREFIXES[shard_of(session.address)]}leases")
        await session.store.commit(claim, outcome, RULES)
        await session.store.aclose()
        own = server.client().keys(f"*:s:{tenant}.*") + server.client().keys(f"*:index:{tenant}")
        assert len(own) >= 3
        assert all(seconds - 60 < server.client().ttl(key) <= seconds for key in own)
        assert leases > 9_000


async def test_what_was_left_during_a_review_is_due_as_soon_as_there_is_room(server):
    session = Session(server)
    await session.ingest(START)
    slow = await session.claim()
    for seq in range(2, 72):
        await session.ingest(step(seq))
    assert await session.claim() is None
    _, (inbox,), _ = await session.store.read(session.address, "inbox")
    await session.commit(slow._replace(entries=inbox))
    assert (await session.review()).state.answered == 70
    await session.store.aclose()


async def test_the_rules_cannot_commit_a_step_that_the_store_has_lost(session, server):
    await session.ingest(START)
    claim = await session.claim()
    await session.ingest(step(2))
    lost = server.client().rpop(f"{session_key(session.address)}:inbox")
    claim = claim._replace(entries=[*claim.entries, lost.encode()])
    outcome = await session.reviewer.review(session.address, claim.state, claim.batch, None)
    assert await session.store.commit(claim, outcome, RULES, keep_lease=True) is None


async def test_a_writer_may_be_named_as_the_absence_of_a_key_is(session):
    for message in (replace(START, writer="-"), step(2, "-"), step(1)):
        await session.ingest(message)
    assert texts(await session.review()) == ["-2", "w1"]


async def test_an_erasure_that_release_1_applied_first_still_bars_the_id(session, server):
    key = session_key(session.address)
    server.client().hset(key, mapping={"erased": 1, "erased_at": 50, "floor": 50})
    await session.ingest(Erasure(bar=60), at=50)
    assert await session.ingest(START, at=51) == [b"erased"]
