import json
import signal
import urllib.error

import anyio
import psutil
import pytest

import memcoach
from memcoach import Call
from memcoach.core.log import replay
from tests.rig.model_server import hang
from tests.rig.waiting import (
    LONG,
    MODEL,
    answered,
    covered,
    forget,
    publisher,
    stall_reading,
    stored,
    until,
)

FAILING = Call("bash", {"command": "make"}, "error: stale", failed=True)


def saving(asked):
    return (
        [("memory_save_knowledge", {"content": "Saved."})]
        if "memory_delete" in asked.tools
        else None
    )


def refusal(worker):
    try:
        worker.get("/readyz")
    except urllib.error.HTTPError as error:
        return error.read().decode()


async def test_a_worker_killed_in_mid_review_loses_nothing_and_applies_nothing_twice(own, model):
    (doomed,) = own.add_workers(MEMCOACH_MODEL=MODEL)
    model.script = lambda asked: saving(asked) or hang(asked)
    async with (
        memcoach.connect(own.url) as coach,
        coach.session("s", "Go.", policy="paper") as session,
    ):
        await until(lambda: len(model.requests) == 2)
        await session.step(agent="Sent during the review.")
        doomed.kill()
        model.script = saving
        own.add_workers(MEMCOACH_MODEL=MODEL)
        await session.reminder(wait=LONG)
    detail = await stored(own, "s")
    assert covered(detail) == [0, 1]
    assert len(detail.state.bank.entries) == len(detail.reviews)
    assert replay(detail.snapshot, detail.reviews) == detail.state.bank


async def test_a_worker_paused_past_its_lease_cannot_commit(own, model):
    (sleeper,) = own.add_workers(MEMCOACH_MODEL=MODEL)

    def pause_it(asked):
        sleeper.send(signal.SIGSTOP)
        model.script = lambda _: None
        return [("memory_save_knowledge", {"content": "Stale."}), *asked.silence]

    model.script = pause_it
    async with memcoach.connect(own.url) as coach, coach.session("s", "Go.") as session:
        await until(lambda: model.requests)
        own.add_workers(MEMCOACH_MODEL=MODEL)
        await session.reminder(wait=LONG)
    sleeper.send(signal.SIGCONT)
    assert sleeper.stop() == 0
    detail = await stored(own, "s")
    assert (covered(detail), detail.state.bank.entries) == ([0], ())


async def test_sigterm_finishes_the_review_under_way_and_renews_its_lease_meanwhile(own, model):
    workers = own.add_workers(2, MEMCOACH_MODEL=MODEL)
    released = []
    model.script = lambda asked: until(lambda: released and asked.silence)
    async with memcoach.connect(own.url) as coach, coach.session("s", "Go.") as session:
        await until(lambda: model.requests)
        for worker in workers:
            worker.send(signal.SIGTERM)
        busy = await until(
            lambda: sum(w.exited for w in workers) == 1 and next(w for w in workers if not w.exited)
        )
        assert (refusal(busy), busy.get("/healthz")) == ("draining\n", "ok\n")
        with own.redis.client() as client:
            (leases,) = client.keys("*:leases")
            first = client.zscore(leases, "default.s")
            await until(lambda: client.zscore(leases, "default.s") > first + 1000)
        released.append(True)
        await session.reminder(wait=LONG)
    assert (session.verdict.degraded, len(model.requests), busy.process.wait(LONG)) == (None, 1, 0)


@pytest.mark.slow
async def test_ten_workers_set_up_at_once(own):
    for worker in own.add_workers(10, MEMCOACH_LEASE="10"):
        lines = [json.loads(line) for line in worker.log.read_text().splitlines()]
        assert {line["level"] for line in lines} == {"info"}
    async with publisher(own) as client:
        await client.send(type="start", key="0")
        await client.reply(through=0)


async def test_a_receipt_that_no_reader_has_reached_keeps_a_reminder_from_the_next_handle(own):
    own.add_workers()
    failing = {"tool": "bash", "arguments": "make", "result": "error: stale", "failed": True}
    async with publisher(own) as client:
        await client.send(type="start", writer="old", seq=1)
        for seq in (2, 3):
            await client.send(type="step", writer="old", seq=seq, calls=[failing])
        reminder = (await client.reply(decision="remind"))["reminder"]
        stall_reading(own, "s")
        await client.send(type="receipt", writer="old", seq=4, shown=[reminder["id"]])
        await client.send(type="start", writer="new", seq=1)
        query = b'{"type": "query", "writer": "new", "take": true}'
        await client.client.publish("memcoach.v1.queries.default.s", query)
        answer = await client.reply(asked="new")
    assert "reminder" not in answer


async def test_the_backlog_is_not_reported_while_it_cannot_be_read(own):
    (worker,) = own.add_workers()
    await until(lambda: "memcoach_backlog_sessions{" in worker.get("/metrics"))
    own.redis.kill()
    await until(lambda: "memcoach_backlog_sessions{" not in worker.get("/metrics"))


@pytest.mark.parametrize("loss", ["wiped", "rolled back"])
async def test_lost_writes_come_back_from_the_stream_with_no_old_reminder(own, loss):
    (worker,) = own.add_workers()
    async with (
        memcoach.connect(own.url) as coach,
        coach.session("s", "Never push to main.") as session,
    ):
        await session.reminder(wait=LONG)
        own.redis.client().config_set("appendonly", "no")
        await session.step(calls=[FAILING])
        await session.step(calls=[FAILING])
        before = await answered(own, "s", 2)
    assert before.state.waiting
    if loss == "wiped":
        own.redis.client().flushall()
    else:
        # No worker lives to remember how things were.
        worker.kill()
        own.redis.restart()
        assert (await stored(own, "s")).state.answered == 0
        own.add_workers()
    after = await answered(own, "s", 2)
    assert (covered(after), after.state.bank, after.state.waiting) == (
        [0, 1, 2],
        before.state.bank,
        None,
    )


@pytest.mark.slow
async def test_a_worker_outlives_its_servers_and_says_when_it_is_not_ready(own):
    (worker,) = own.add_workers()
    async with memcoach.connect(own.url) as coach, coach.session("s", "Go.") as session:
        for server in (own.redis, own.nats):
            server.kill()
            await session.step(agent=f"{server.name} is down.")
            await until(lambda: refusal(worker))
            assert worker.get("/healthz") == "ok\n"
            server.restart()
            await session.reminder(wait=LONG)
    await until(lambda: not refusal(worker))
    assert covered(await answered(own, "s", 2)) == [0, 1, 2]


async def test_an_erased_session_stays_erased_and_its_id_starts_empty(own):
    own.add_workers()
    async with (
        memcoach.connect(own.url) as coach,
        coach.session("s", "Never tell of SECRET.") as old,
    ):
        await old.step(agent="SECRET")
        await old.reminder(wait=LONG)
        await forget(own, "s")
        with own.redis.client() as store:
            (tombstone,) = store.keys("*s:default.s")
            assert store.hgetall(tombstone).keys() == {
                "erased",
                "erased_at",
                "barred_until",
                "floor",
                "read",
                f"w:{old._handle.writer}",
            }
            store.flushall()
            await until(lambda: store.exists(tombstone))
        await old.step(agent="SECRET, late")
        await old.reminder(wait=LONG)
        assert await stored(own, "s") is None
        async with coach.session("s", "A new task.") as new:
            await old.step(agent="SECRET, later still")
            await new.step(agent="Fresh.")
            await new.reminder(wait=LONG)
    detail = await stored(own, "s")
    assert (detail.start.task, [item.step.agent for item in detail.tail]) == (
        "A new task.",
        ["Fresh."],
    )
    async with publisher(own) as client:

        async def left_in_stream():
            return (await client.client.jetstream().stream_info("MEMCOACH")).state.messages == 3

        await until(left_in_stream)


async def test_a_full_stream_refuses_new_steps_and_they_wait_in_the_outbox(own):
    own.add_workers(MEMCOACH_STREAM_BYTES="5000")
    async with memcoach.connect(own.url) as coach, coach.session("s", "Go.") as session:
        for number in range(10):
            await session.step(agent=f"{number} " * 500)
        await until(lambda: not coach._link.up)
        assert (await answered(own, "s", 1)).ingested < 10
        own.add_workers()
        await session.reminder(wait=LONG)
    assert covered(await stored(own, "s")) == list(range(11))


async def test_out_of_memory_redis_delays_steps_and_loses_none(own):
    (worker,) = own.add_workers()
    async with memcoach.connect(own.url) as coach, coach.session("s", "Go.") as session:
        await session.reminder(wait=LONG)
        own.redis.client().config_set("maxmemory", 1)
        await session.step(agent="No room.")
        assert "memory" in await until(lambda: refusal(worker))
        own.redis.client().config_set("maxmemory", 0)
        await session.reminder(wait=LONG)
    assert covered(await stored(own, "s")) == [0, 1]


async def test_a_worker_warns_of_an_evicting_or_forgetful_redis(own):
    own.redis.client().config_set("maxmemory-policy", "volatile-lru", "appendonly", "no")
    log = own.add_workers()[0].log.read_text()
    assert "noeviction" in log
    assert "appendonly yes" in log


@pytest.mark.slow
async def test_ten_workers_racing_for_one_budget_do_not_overspend_it(own, model, tmp_path):
    """Each answer uses nearly all that it reserved, so a single call too many would overspend."""
    config = tmp_path / "memcoach.toml"
    config.write_text(
        f'tenant_budget = 10.5\nmax_tokens = 1000\n[prices."{MODEL}"]\ninput = 0\noutput = 1000\n'
    )
    workers = own.add_workers(
        10, MEMCOACH_MODEL=MODEL, MEMCOACH_CONFIG=str(config), MEMCOACH_LEASE="3"
    )
    released = []
    long_answer = [("memory_update_status", {"content": "x" * 3900}), ("stay_silent", {})]
    model.script = lambda _: until(lambda: released and long_answer)
    causes = []

    def is_calling(worker):
        sockets = psutil.Process(worker.pid).net_connections()
        return any(socket.raddr and socket.raddr.port == model.port for socket in sockets)

    async def agent(name):
        async with coach.session(name, "Go.") as session:
            await session.reminder(wait=LONG)
            causes.append(session.verdict.degraded)

    async with memcoach.connect(own.url) as coach, anyio.create_task_group() as tasks:
        for number in range(40):
            tasks.start_soon(agent, str(number))
        await until(lambda: len(causes) == 30 and model.in_flight == 10)
        next(worker for worker in workers if is_calling(worker)).kill()
        released.append(True)
    assert len(model.requests) == 10
    assert causes.count("over_budget") > 30
