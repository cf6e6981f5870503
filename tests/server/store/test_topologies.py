"""Each way to run the two servers, for real."""

import shutil

import nats.errors
import pytest
import trustme
from anyio.to_thread import run_sync
from nats.js import JetStreamContext
from nats.js.errors import ServiceUnavailableError

import memcoach
from memcoach.server.bus import recordings
from tests.rig.commands import lines, run
from tests.rig.servers import Deployment, Nats, Redis, free_port, keys_without_expiry
from tests.rig.topologies import NatsCluster, RedisCluster, SentinelGroup
from tests.rig.waiting import LONG, answered, covered, forget

FAILING = memcoach.Call("bash", {"command": "make"}, "error: stale", failed=True)


async def coached_through(deployment, fault=lambda: None):
    """A session is coached across the fault, and can then be listed and erased."""
    deployment.add_workers()
    async with (
        memcoach.connect(deployment.url, required=True) as coach,
        coach.session("s", "Go.") as session,
    ):
        await session.step(calls=[FAILING])
        await session.reminder(wait=LONG)
        await run_sync(fault)
        await session.step(calls=[FAILING])
        assert await session.reminder(wait=2 * LONG)
    assert covered(await answered(deployment, "s", 2)) == [0, 1, 2]
    assert [line["session"] for line in lines("sessions", **deployment.variables)] == ["s"]
    run("forget", "s", **deployment.variables)


@pytest.mark.slow
async def test_sentinel_through_a_failover(lab):
    group = SentinelGroup(lab)
    await coached_through(Deployment(lab, MEMCOACH_REDIS_URL=group.url), group.fail_over)


@pytest.mark.slow
async def test_redis_cluster_through_a_restart_of_every_node(lab):
    cluster = RedisCluster(lab)
    deployment = Deployment(lab, MEMCOACH_REDIS_URL=cluster.url)
    await coached_through(deployment, lambda: [node.restart() for node in cluster.nodes])
    for node in cluster.nodes:
        assert node.client().dbsize()
        assert keys_without_expiry(node.client()) == []


async def test_valkey(lab):
    if not (program := shutil.which("valkey-server")):
        pytest.skip("valkey-server is not on PATH")
    server = lab.launch(Redis(lab.folder, program=program)).wait()
    await coached_through(Deployment(lab, MEMCOACH_REDIS_URL=server.url), server.restart)


@pytest.mark.slow
async def test_three_nats_nodes_with_one_of_them_restarted(lab):
    cluster = NatsCluster(lab)
    deployment = Deployment(lab, MEMCOACH_NATS_URL=cluster.url, MEMCOACH_STREAM_REPLICAS="3")
    await coached_through(deployment, cluster.nodes[0].restart)


async def test_an_erasure_outlasts_the_election_of_a_clusters_leader(shared, tenant, monkeypatch):
    """A real election has no bound on its time, so these are the answers given during one."""
    refusals = [ServiceUnavailableError(), nats.errors.TimeoutError()]
    get = JetStreamContext.get_msg

    async def leaderless(self, name, *args, **kwargs):
        if name == recordings.STREAM and refusals:
            raise refusals.pop()
        return await get(self, name, *args, **kwargs)

    monkeypatch.setattr(JetStreamContext, "get_msg", leaderless)
    async with memcoach.connect(shared.url, tenant=tenant) as coach, coach.session("s", "Go."):
        await answered(shared, "s", 0, tenant)
    await forget(shared, "s", tenant)
    assert refusals == []


async def test_tls_and_credentials_on_both_servers(lab, tmp_path, monkeypatch):
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "both.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    secure = f'tls {{ cert_file: "{pem}", key_file: "{pem}", ca_file: "{ca}", verify: true }}\n'
    bus = lab.launch(
        Nats(lab.folder, secure + "authorization { user: me, password: right }")
    ).wait()
    port = free_port()
    files = f"tls-cert-file {pem}\ntls-key-file {pem}\ntls-ca-cert-file {ca}"
    lab.launch(Redis(lab.folder, f"tls-port {port}\n{files}\nrequirepass right")).wait()

    url = f"tls://me:right@127.0.0.1:{bus.port}"
    with pytest.raises(memcoach.ConnectError, match="TLS"):
        async with memcoach.connect(url):
            pass
    query = f"ssl_ca_certs={ca}&ssl_certfile={pem}&ssl_keyfile={pem}"
    variables = {
        "MEMCOACH_NATS_URL": url,
        "MEMCOACH_NATS_CA": str(ca),
        "MEMCOACH_NATS_CERT": str(pem),
        "MEMCOACH_REDIS_URL": f"rediss://:right@127.0.0.1:{port}?{query}",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    deployment = Deployment(lab, **variables)
    await coached_through(deployment)
    assert "right" not in deployment.workers[0].log.read_text()
