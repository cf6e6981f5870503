import json
import re

import memcoach
from tests.rig.waiting import LONG, answered, publisher, stored, until


def rejected(deployment):
    text = "".join(worker.get("/metrics") for worker in deployment.workers)
    return sum(map(float, re.findall(r"^memcoach_rejected_total\S* (\S+)", text, re.M)))


async def test_bad_messages_get_an_error_and_a_count_and_the_session_goes_on(shared, tenant):
    before = rejected(shared)
    head = b'{"type":"step","key":"k","calls":[{"tool":"t","arguments":'
    bad = [
        b"{",
        b"\xff",
        b'{"type":"step","agent":1}',
        head + b"[" * 200_000,
        head + b'"' + b"x" * 900_000 + b'"}]}',
    ]
    async with publisher(shared, tenant) as client:
        for message in bad:
            await client.send(message)
        await client.send(type="start", key="0", task="Go.", a_new_field=True)
        await client.reply(type="verdict", through=0)
        await until(lambda: len(client.replies) == len(bad) + 1)
        codes = sorted(reply["code"] for reply in client.replies if reply["type"] == "error")
        assert codes == ["malformed"] * 3 + ["too_deep", "too_large"]
    assert rejected(shared) == before + len(bad)


async def test_a_subject_that_is_not_encoded_as_documented_is_refused(shared, tenant):
    async with publisher(shared, tenant, "naïve") as client:
        await client.send(type="start", key="0")
        await client.reply(type="error", code="bad_subject")
    async with publisher(shared, tenant, "x" * 3900) as client:
        await client.send(type="start", key="0")
    async with publisher(shared, tenant) as client:
        await client.client.publish(f"memcoach.v1.queries.{tenant}.s", b"nonsense")
        await client.reply(type="error", code="malformed")


async def test_other_publishers_secrets_are_masked_at_ingest(shared, tenant):
    async with publisher(shared, tenant) as client:
        await client.send(type="start", key="0", task="Use https://me:swordfish@db.")
    assert (await answered(shared, "s", 0, tenant)).start.task == "Use https://me:[masked]@db."


async def test_the_sdk_masks_secrets_before_they_reach_the_stream(shared, tenant):
    async with (
        memcoach.connect(shared.url, tenant=tenant, secret_patterns=[r"ACME-\d+"]) as coach,
        coach.session("s", "Use ACME-42 and DB_PASSWORD=swordfish"),
    ):
        pass
    async with publisher(shared, tenant) as client:
        message = await client.client.jetstream().get_last_msg("MEMCOACH", client.steps)
    assert json.loads(message.data)["task"] == "Use [masked] and DB_PASSWORD=[masked]"


async def test_the_tenant_comes_from_the_subject_and_sees_nothing_of_another(shared, tenant):
    async with publisher(shared, f"{tenant}-a") as one, publisher(shared, f"{tenant}-b") as other:
        await one.send(type="start", key="0", task="Private.", tenant=f"{tenant}-b")
        await one.reply(through=0)
        # A query that names another session's subject for its answer gets none there.
        await one.client.publish(
            f"memcoach.v1.queries.{tenant}-a.s",
            b'{"type":"query"}',
            f"memcoach.v1.replies.{tenant}-b.s",
        )
        await one.reply(ingested=0)
        await other.client.publish(f"memcoach.v1.queries.{tenant}-b.s", b'{"type":"query"}')
        await other.reply(through=-1)
        assert len(other.replies) == 1
    assert await stored(shared, "s", f"{tenant}-b") is None


async def test_an_unknown_policy_is_coached_by_the_rules_and_says_so(shared, tenant, model):
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("s", "Go.", policy="flete") as session,
    ):
        await session.reminder(wait=LONG)
    assert (session.verdict.degraded, model.requests) == ("unknown_policy", [])
