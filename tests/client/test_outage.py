import logging

import pytest
from msgspec.structs import replace
from nats.aio.msg import Msg
from nats.js import JetStreamContext

import memcoach
from memcoach import Call
from memcoach.client import outbox
from memcoach.client.handle import Handle
from memcoach.wire.codec import encode
from memcoach.wire.messages import Reminder, Verdict
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import Address
from tests.rig.servers import Nats, free_port
from tests.rig.waiting import LONG, answered, covered, settled, until

FAILING = Call("bash", {"command": "make"}, "error: stale", failed=True)


@pytest.mark.parametrize(
    "url", ["", "localhost:4222", "http://127.0.0.1", "nats://", "nats://me:secret@127.0.0.1:x"]
)
async def test_a_malformed_url_raises_and_shows_no_password(url):
    with pytest.raises(memcoach.ConfigError, match="nats://HOST:PORT") as raised:
        async with memcoach.connect(url):
            pass
    assert "secret" not in str(raised.value)


async def test_an_unreachable_server_raises_only_when_required():
    with pytest.raises(memcoach.ConnectError, match="Cannot reach"):
        async with memcoach.connect(f"nats://127.0.0.1:{free_port()}", required=True):
            pass


async def test_a_rejected_credential_raises(lab):
    server = lab.launch(Nats(lab.folder, "authorization { user: me, password: right }")).wait()
    with pytest.raises(memcoach.ConnectError, match="rejected"):
        async with memcoach.connect(f"nats://me:wrong@127.0.0.1:{server.port}"):
            pass


async def test_with_no_server_the_agent_runs_to_the_end_and_the_loss_is_counted(caplog):
    async with (
        memcoach.connect(f"nats://127.0.0.1:{free_port()}") as coach,
        coach.session("s", "Build.") as session,
    ):
        await session.step(calls=[FAILING])
        assert await session.reminder(wait=0.01) is None
        assert session.check("bash", {"command": "make"})
        recap = await session.finish()
    assert (recap.degraded, recap.failed) == ("unreachable", ('`make`: "error: stale"',))
    assert coach.dropped == 4
    assert "4 messages not sent" in caplog.text


async def test_finish_does_not_wait_for_workers_that_are_not_there(own):
    own.add_workers()[0].stop()
    async with memcoach.connect(own.url) as coach, coach.session("s", "Build.") as session:
        assert (await session.finish()).degraded == "unreachable"
    assert coach.dropped == 0
    own.add_workers()
    await until(lambda: _finished(own))


async def _finished(deployment):
    return (await answered(deployment, "s", 0)).state.finished


async def test_steps_wait_out_an_outage_and_arrive_in_order_across_handles(own):
    own.add_workers()
    own.nats.kill()
    async with memcoach.connect(own.url) as coach:
        for turn in range(3):
            async with coach.session("s", "Count.") as session:
                for number in range(5):
                    await session.step(agent=str(5 * turn + number))
        own.nats.restart()
        detail = await answered(own, "s", 15)
    assert [item.step.agent for item in detail.tail] == [str(n) for n in range(15)]
    assert coach.dropped == 0


async def test_a_full_outbox_drops_the_oldest_steps_and_says_so(own, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "SESSION_MESSAGES", 5)
    own.add_workers()
    own.nats.kill()
    async with memcoach.connect(own.url) as coach, coach.session("s", "Count.") as session:
        with caplog.at_level(logging.WARNING):
            for number in range(10):
                await session.step(agent=str(number))
        own.nats.restart()
        await session.reminder(wait=LONG)
    detail = await answered(own, "s", 4)
    assert [item.step.agent for item in detail.tail] == ["6", "7", "8", "9"]
    assert (detail.start.task, coach.dropped, covered(detail)) == ("Count.", 6, [0, 1, 2, 3, 4])
    assert sum(record.missing for record in detail.reviews) == 6
    assert "the outbox is full" in caplog.text


async def test_a_reminder_taken_in_an_outage_is_not_handed_to_the_next_handle(own):
    own.add_workers()
    async with memcoach.connect(own.url) as coach:
        async with coach.session("s", "Build.") as session:
            await session.step(calls=[FAILING])
            await session.step(calls=[FAILING])
            await until(lambda: session.verdict and session.verdict.reminder)
            waiting = session.verdict
            own.nats.kill()
            assert await session.reminder()
        async with coach.session("s") as session:
            # What a worker answers if the query overtakes the receipt once the bus is back.
            writer = session._handle.writer
            verdict = encode(replace(waiting, holder=writer, asked=writer, ingested=2))
            await coach._link._receive(Msg(None, "memcoach.v1.replies.default.s", data=verdict))
            assert session.verdict.reminder
            assert await session.reminder() is None


async def test_a_missed_verdict_is_asked_for(shared, tenant):
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("s", "Build.") as session,
    ):
        await session.reminder(wait=LONG)
        await coach._link.detach(session._handle.address, session._channel.receive)
        await session.step(calls=[FAILING])
        await session.step(calls=[FAILING])
        await answered(shared, "s", 2, tenant)
        await coach._link.attach(session._handle.address, session._channel.receive)
        assert await session.reminder(wait=LONG)


def test_a_verdict_older_than_the_one_held_is_ignored():
    handle = Handle(Address("t", "s"), Masker(), lambda *_: None)
    stale = Reminder("r1", "Old news.", 1, 3)
    handle.receive(Verdict(revision=2, decision="silent", first=2, through=2))
    handle.receive(
        Verdict(
            revision=1, decision="remind", first=1, through=1, reminder=stale, holder=handle.writer
        )
    )
    assert (handle.verdict.through, handle.take_reminder()) == (2, None)


async def test_a_socket_that_closes_under_a_publish_loses_no_step(shared, tenant, monkeypatch):
    publish, faults = JetStreamContext.publish, [RuntimeError("the handler is closed")]

    async def fail_once(*arguments, **options):
        if faults:
            raise faults.pop()
        return await publish(*arguments, **options)

    monkeypatch.setattr(JetStreamContext, "publish", fail_once)
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("s", "Go.") as session,
    ):
        assert (await settled(session)).through == 0
    assert not faults
