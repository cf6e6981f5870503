"""Erasing by label, and what is left in the servers' files afterwards."""

import re
import subprocess

import httpx2
import pytest
from nats.js import JetStreamContext
from nats.js.errors import APIError

from memcoach.errors import ConnectError
from memcoach.server.bus.recordings import Recordings
from memcoach.server.store import audit, erasure, keys, rewriting, tags
from memcoach.server.store.sessions import Store
from memcoach.settings import Settings
from memcoach.wire.subjects import REVIEWS, Address
from tests.rig.commands import MEMCOACH, run
from tests.rig.disks import PLAIN_FILES, files_with
from tests.rig.fleet import send, shell, start
from tests.rig.servers import Deployment, Lab, Redis
from tests.rig.topologies import RedisCluster, SentinelGroup
from tests.rig.waiting import publisher, store_of, stored, stream_of, until

CALLERS = ("acme:operator", "acme:agent", "globex:operator")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("erasure")) as lab:
        redis = lab.launch(Redis(lab.folder, f"{PLAIN_FILES}\nsave 3600 1")).wait()
        tokens = ",".join(f"{who}:{token(who)}" for who in CALLERS)
        servers = Deployment(
            lab, MEMCOACH_REDIS_URL=redis.url, MEMCOACH_TOKENS=tokens, MEMCOACH_RECORD_REVIEWS="1"
        )
        servers.redis, servers.gateway = redis, servers.add_gateway()
        servers.add_workers()
        servers.holding = lambda text: files_with(text, redis.folder, servers.nats.folder)
        yield servers
        assert servers.keys_without_expiry() == []


def token(who):
    return f"a-token-for-erasing-{who.replace(':', '-')}"


def session(user, words, **fields):
    opening = start(task=f"Refund {words}.", labels={"user": user}, **fields)
    return [opening, *(shell(f"refund {n}", f"error: no card for {words}", True) for n in range(3))]


async def test_an_erasure_by_label_asks_and_then_leaves_no_text_in_any_file(servers, tenant):
    await send(servers, tenant, {"a": session("u7", "Quill"), "kept": session("u8", "Thistle")})
    await send(
        servers, tenant, {"b": session("u7", "Quill"), "c": session("x", "Quill", parent="a")}
    )
    async with stream_of(servers) as stream:
        await stream._js.publish(Address.of(tenant, "a").subject(REVIEWS), b"Recorded: Quill")
    with servers.redis.client() as client:
        client.save()
    assert {path.suffix for path in servers.holding("Quill")} == {".blk", ".aof", ".rdb"}

    def answer(typed):
        servers_at = ("--url", servers.url, "--redis-url", servers.redis.url)
        command = [*MEMCOACH, "forget", "--label", "user=u7", "--tenant", tenant, *servers_at]
        return subprocess.run(command, input=typed, capture_output=True, text=True)

    unanswered = answer("")
    assert "has 3 sessions with user=u7" in unanswered.stdout
    assert (unanswered.returncode, "--yes" in unanswered.stderr) == (1, True)
    assert await stored(servers, "a", tenant)
    done = answer("y\n")
    assert (done.stdout.endswith("Erased 3 sessions.\n"), done.stderr) == (True, "")
    assert servers.holding("Quill") == []
    assert {path.suffix for path in servers.holding("Thistle")} == {".blk", ".rdb"}
    async with store_of(servers) as store, stream_of(servers) as stream:
        (entry,) = await audit.read(store, tenant, 10)
        assert (entry.labels, entry.detail) == ({"user": "u7"}, "3 sessions erased")
        assert await erasure.count_labelled(store, stream, tenant, {"user": "u7"}) == 0


async def test_the_route_counts_erases_only_its_tenants_and_a_worker_rewrites(servers):
    await send(servers, "acme", {"s": session("u7", "Marrow")})
    await send(servers, "globex", {"s": session("u7", "Fennel")})

    def post(who="acme:operator", query="", **body):
        url, headers = servers.gateway.url, {"Authorization": f"Bearer {token(who)}"}
        body = {"labels": {"user": "u7"}} | body
        return httpx2.post(f"{url}/v1/erasures?{query}", json=body, headers=headers, timeout=40)

    assert post("acme:agent", confirm=True).status_code == 403
    for bad in ({"labels": {}}, {"labels": {"user": None}}, {"tenant": "globex"}):
        assert post(confirm=True, **bad).status_code == 400
    assert post().json() == {"sessions": 1, "erased": False}
    assert await stored(servers, "s", "acme")
    with servers.redis.client() as client:
        client.delete("memcoach:{rewrite}:turn")
    assert post(query="tenant=globex", confirm=True).status_code == 400
    assert post(confirm=True).json() == {"sessions": 1, "erased": True}
    await until(lambda: not servers.holding("Marrow"))
    assert await stored(servers, "s", "globex")


async def test_an_erasure_by_label_that_was_cut_short_can_be_run_again(
    servers, tenant, monkeypatch
):
    async def down(*_):
        raise ConnectError("NATS went down.")

    await send(servers, tenant, {"s": session("u7", "Words")})
    async with store_of(servers) as store, stream_of(servers) as stream:
        which = (store, stream, tenant, {"user": "u7"}, "ops")
        monkeypatch.setattr(Recordings, "purge", down)
        with pytest.raises(ConnectError):
            await erasure.forget_labelled(*which)
        monkeypatch.undo()
        assert "cut short" in (await audit.read(store, tenant, 1))[0].detail
        assert [await erasure.forget_labelled(*which) for _ in range(2)] == [1, 0]


async def test_a_label_finds_the_steps_of_a_session_that_expired(servers, tenant):
    await send(servers, tenant, {"s": session("u7", "Sorrel")})
    async with store_of(servers) as store, stream_of(servers) as stream:
        await store.client.delete(keys.session_key(Address.of(tenant, "s")))
        assert await erasure.forget_labelled(store, stream, tenant, {"user": "u7"}, "ops") == 1
    assert files_with("Sorrel", servers.nats.folder) == []


async def test_a_message_that_nats_will_not_delete_fails_the_erasure(servers, tenant, monkeypatch):
    async def refuse(*_):
        raise APIError(500, err_code=10057, description="snapshot in progress")

    await send(servers, tenant, {"s": session("u7", "Words")})
    monkeypatch.setattr(JetStreamContext, "delete_msg", refuse)
    async with store_of(servers) as store, stream_of(servers) as stream:
        with pytest.raises(APIError, match="snapshot"):
            await erasure.erase_session(store, stream, Address.of(tenant, "s"))


async def test_the_command_says_when_redis_will_not_rewrite(servers, tenant):
    await send(servers, tenant, {"s": session("u7", "Words")})
    with servers.redis.client() as client:
        client.execute_command("ACL SETUSER managed on >words ~* +@all -bgrewriteaof")
    url = servers.redis.url.replace("//", "//managed:words@")
    done = run("forget", "s", "--tenant", tenant, "--url", servers.url, "--redis-url", url)
    assert re.search("Erased text may remain.*bgrewriteaof", done.stderr)


@pytest.mark.slow
@pytest.mark.parametrize("topology", [SentinelGroup, RedisCluster])
async def test_every_node_and_replica_of_redis_rewrites(lab, topology):
    group = topology(lab)
    store, folders = Store(Settings(redis_url=group.url)), [node.folder for node in group.nodes]
    for prefix in keys.PREFIXES:
        await store.client.set(prefix, "Quill")
    await until(lambda: all(files_with("Quill", folder) for folder in folders))
    for prefix in keys.PREFIXES:
        await store.client.delete(prefix)
    assert await rewriting.rewrite(store) == []
    await store.aclose()
    assert files_with("Quill", *folders) == []


async def test_a_barred_id_takes_nothing_even_after_redis_is_lost_until_the_bar_ends(servers):
    headers = {"Authorization": f"Bearer {token('acme:operator')}"}
    await send(servers, "acme", {"barred": session("u9", "Words")})

    async def is_refused(writer):
        async with publisher(servers, "acme", "barred") as host:
            await host.send(**start(task="Refund Bramble."), writer=writer, seq=1)
            return (await host.reply()).get("code") == "erased"

    with httpx2.Client(base_url=servers.gateway.url, headers=headers, timeout=40) as client:
        for query in ("?bar=30000000", ""):
            assert client.delete(f"/v1/sessions/barred{query}").status_code == 204
            assert client.post("/v1/sessions", json={"id": "barred"}).status_code == 410
        with servers.redis.client() as redis:
            assert redis.ttl(keys.session_key(Address.of("acme", "barred"))) > 29_000_000
            redis.flushall()
        assert await is_refused("stateless")
        assert servers.holding("Bramble") == []
        client.delete("/v1/sessions/barred?bar=0")
        assert not await is_refused("lifted")
        client.delete("/v1/sessions/barred?bar=1")
        await until(lambda: client.post("/v1/sessions", json={"id": "barred"}).is_success)


async def test_a_label_outlasts_the_lessons_of_its_session(servers, tenant):
    await send(servers, tenant, {"s": session("u7", "Words", scope="acme")})
    (tag,) = tags.of_start(None, {"user": "u7"})
    key = f"{keys.PREFIXES[keys.shard_of(Address.of(tenant, 's'))]}tag:{tenant}:{tag}"
    with servers.redis.client() as client:
        assert client.ttl(key) >= servers.settings.lessons_expiry > servers.settings.idle_expiry
