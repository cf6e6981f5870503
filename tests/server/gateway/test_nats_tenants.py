"""The NATS accounts that `infra/` ships, on a real server."""

from pathlib import Path

import nats
import nats.errors
import pytest

import memcoach
from tests.rig.servers import Deployment, Nats
from tests.rig.waiting import LONG, stored, until

CONFIG = Path(__file__).parents[3] / "infra/nats/tenants.conf"
FAILING = memcoach.Call("bash", {"command": "make"}, "error: stale", failed=True)


async def test_a_tenant_is_coached_and_reaches_no_subject_of_another(lab, monkeypatch):
    for user in ("memcoach", "acme", "globex"):
        monkeypatch.setenv(f"{user.upper()}_NATS_PASSWORD", f"{user}-password")
    server = lab.launch(Nats(lab.folder, CONFIG.read_text())).wait()
    urls = {
        user: f"nats://{user}:{user}-password@127.0.0.1:{server.port}"
        for user in ("memcoach", "acme", "globex")
    }
    deployment = Deployment(lab, MEMCOACH_NATS_URL=urls["memcoach"])
    deployment.add_workers()
    refusals, overheard = [], []

    async def refused(error):
        refusals.append(str(error))

    async def overhear(msg):
        overheard.append(msg)

    other = await nats.connect(
        urls["globex"], error_cb=refused, inbox_prefix="_INBOX.memcoach.tenant.globex"
    )
    to_read = [
        "memcoach.v1.replies.acme.s",
        "memcoach.v1.steps.acme.s",
        "_INBOX.memcoach.tenant.acme.>",
        ">",
    ]
    for subject in to_read:
        await other.subscribe(subject, cb=overhear)

    async with (
        memcoach.connect(urls["acme"], tenant="acme") as coach,
        coach.session("s", "Go.") as session,
    ):
        await session.step(calls=[FAILING])
        await session.reminder(wait=LONG)
        to_write = [
            f"memcoach.v1.{kind}.acme.s" for kind in ("steps", "queries", "replies", "erasures")
        ]
        to_write += [
            "memcoach.v1.erasures.globex.s",
            "$JS.API.STREAM.PURGE.MEMCOACH",
            "$JS.API.STREAM.MSG.GET.MEMCOACH",
        ]
        for subject in to_write:
            await other.publish(subject, b'{"type":"step","key":"k","agent":"Forged."}')
        await until(lambda: len(refusals) == len(to_read) + len(to_write))
        # Nor can it have JetStream's ack sent where it may not publish itself.
        for reply in ("$JS.API.STREAM.PURGE.MEMCOACH", "memcoach.v1.steps.acme.s"):
            await other.publish("memcoach.v1.steps.globex.s", b'{"type":"start","key":"k"}', reply)
        await other.jetstream().publish("memcoach.v1.steps.globex.s", b'{"type":"start","key":"k"}')
        await session.step(calls=[FAILING])
        assert await session.reminder(wait=LONG)
    await other.close()

    assert overheard == []
    assert (await stored(deployment, "s", "acme")).ingested == 2
    async with await nats.connect(urls["memcoach"]) as operator:
        state = (
            await operator.jetstream().stream_info("MEMCOACH", "memcoach.v1.steps.acme.*")
        ).state
    assert (state.first_seq, state.subjects) == (1, {"memcoach.v1.steps.acme.s": 4})
    with pytest.raises(memcoach.ConnectError):
        async with memcoach.connect(server.url, tenant="acme"):
            pass
