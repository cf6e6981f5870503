"""Deployments to break, and the ways to break them. Each fault heals before it returns."""

import random
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from uuid import uuid4

import anyio
from anyio.to_thread import run_sync
from nats.js.api import StreamInfo

from loadtest.rig import MODEL
from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.server.bus.stream import STREAM
from memcoach.server.store.keys import PREFIXES, session_key
from memcoach.wire.subjects import STEPS, Address
from tests.rig.model_server import Answer, ModelServer, Script, hang
from tests.rig.proxy import Proxy
from tests.rig.servers import Deployment, Lab, Nats, Process, Redis, Worker
from tests.rig.stand_in import realistic_edits
from tests.rig.topologies import NatsCluster, RedisBehindOneAddress, RedisCluster, SentinelGroup

Fault = Callable[[], Awaitable[None]]

TOPOLOGIES = (
    "single servers",
    "NATS cluster, Sentinel",
    "Redis Cluster",
    "Redis behind one address",
)
LEASE = 2.0
_WITHOUT_INFO = "user default on nopass ~* &* +@all -info"
# Logs and tails are kept whole, so that the checker can see every step.
_CONFIG = """
model_deadline = 2
[policies.rules]
log_bytes = 10_000_000
tail_bytes = 10_000_000
[policies.fleet]
log_bytes = 10_000_000
"""


class Target(AsyncExitStack):
    """A deployment with two workers, and every fault that its topology allows."""

    def __init__(self, lab: Lab, topology: str, chance: random.Random) -> None:
        super().__init__()
        self._lab, self._topology, self._chance = lab, topology, chance
        self.faults: dict[str, Fault] = {}
        # Faults that should have shown in a metric and did not.
        self.unreported = 0

    async def start(self) -> None:
        lab = self._lab
        self._model = self.enter_context(ModelServer(realistic_edits, keep=False))
        (lab.folder / "chaos.toml").write_text(_CONFIG)
        variables = self._model.variables | {
            "MEMCOACH_MODEL": MODEL,
            "MEMCOACH_LEASE": str(LEASE),
            "MEMCOACH_CONFIG": str(lab.folder / "chaos.toml"),
        }
        if self._topology == "NATS cluster, Sentinel":
            cluster, group = NatsCluster(lab), SentinelGroup(lab)
            self._nats, self.stores = cluster.nodes, group.nodes
            nats_url, redis_url = cluster.url, group.url
            variables["MEMCOACH_STREAM_REPLICAS"] = "3"
            self.faults["NATS leader killed"] = partial(self._kill_leader, cluster)
            self.faults["Sentinel failover"] = partial(run_sync, group.fail_over)
        elif self._topology == "Redis behind one address":
            self._nats, pair = [lab.launch(Nats(lab.folder)).wait()], RedisBehindOneAddress(lab)
            self.callback((await pair.proxy.start()).close)
            self.callback(pair.proxy.reset)
            self.stores, nats_url, redis_url = pair.nodes, self._nats[0].url, pair.url
            self.faults["Redis demoted"] = partial(run_sync, pair.fail_over)
            self.faults["NATS restarted"] = partial(self._restart, self._nats)
        else:
            self._nats = [lab.launch(Nats(lab.folder)).wait()]
            if self._topology == "Redis Cluster":
                shards = RedisCluster(lab)
                self.stores, nats_url, redis_url = shards.nodes, self._nats[0].url, shards.url
                self.faults["shard moved"] = lambda: run_sync(
                    shards.move, self._chance.choice(PREFIXES)
                )
            else:
                self.stores = [lab.launch(Redis(lab.folder, _WITHOUT_INFO)).wait()]
                self.faults["a session's key broken"] = self._break_key
                nats_url = await self._behind_proxy("NATS", self._nats[0])
                redis_url = await self._behind_proxy("Redis", self.stores[0])
            self.faults |= {
                "NATS restarted": partial(self._restart, self._nats),
                "Redis restarted": partial(self._restart, self.stores),
                "Redis rolled back": self._roll_back,
                "Redis wiped": self._wipe,
                "Redis out of memory": self._exhaust_memory,
            }
        self.faults |= {
            "worker killed": partial(self._replace_worker, signal.SIGKILL),
            "worker drained": partial(self._replace_worker, signal.SIGTERM),
            "worker paused past its lease": self._pause_worker,
            "worker frozen, then killed": self._freeze_and_kill,
            "no worker": self._stop_all_workers,
            "stream full": self._fill_stream,
            "another tenant floods": self._flood,
            "worker added": self._add_worker,
            "model hangs": partial(self._model_does, hang),
            "model answers 429": partial(
                self._model_does, lambda _: Answer(status=429, headers={"retry-after": "1"})
            ),
            "model answers 529": partial(self._model_does, lambda _: Answer(status=529)),
            "model answers nonsense": partial(self._model_does, lambda _: Answer(raw="<html>")),
        }
        self.deployment = Deployment(
            lab, MEMCOACH_NATS_URL=nats_url, MEMCOACH_REDIS_URL=redis_url, **variables
        )
        await run_sync(self.deployment.add_workers, 2)
        self.gateway = await run_sync(self.deployment.add_gateway)
        self._bus = Connection(self.deployment.settings, inbox="chaos")
        await self._bus.open(required=True)
        self.push_async_callback(self._bus.close)
        # As it fills, NATS may delete a few of its oldest messages. No recovery could bring those
        # back, so they must not be the checked agents'.
        await self._publish(Address("other", "oldest"), 100, text=b"Old. " * 400)

    async def _behind_proxy(self, name: str, server: Nats | Redis) -> str:
        proxy = Proxy(server.port)
        self.callback((await proxy.start()).close)
        self.callback(proxy.reset)
        self.faults[f"network to {name} cut"] = partial(proxy.cut, LEASE * 1.5)
        return server.url.replace(str(server.port), str(proxy.port))

    def _any_store(self) -> Redis:
        return self._chance.choice(self.stores)

    def _any_worker(self) -> Worker:
        return self._chance.choice([w for w in self.deployment.workers if not w.exited])

    async def _restart(self, servers: Sequence[Process]) -> None:
        await run_sync(self._chance.choice(servers).restart)

    async def _replace_worker(self, number: signal.Signals, worker: Worker | None = None) -> None:
        worker = worker or self._any_worker()
        worker.send(number)
        while not worker.exited:
            await anyio.sleep(0.05)
        if sum(not w.exited for w in self.deployment.workers) < 2:
            await self._add_worker()

    async def _add_worker(self) -> None:
        await run_sync(self.deployment.add_workers)

    async def _pause_worker(self) -> None:
        worker = self._any_worker()
        worker.send(signal.SIGSTOP)
        await anyio.sleep(LEASE * 1.5)
        worker.send(signal.SIGCONT)

    async def _freeze_and_kill(self) -> None:
        worker = self._any_worker()
        worker.send(signal.SIGSTOP)
        await anyio.sleep(LEASE)
        await self._replace_worker(signal.SIGKILL, worker)

    async def _stop_all_workers(self) -> None:
        for worker in self.deployment.workers:
            worker.kill()
        await self._publish(Address("other", "unread"), 1)
        await self._expect("memcoach_stream_unread_messages", 1)
        await run_sync(self.deployment.add_workers, 2)

    async def _flood(self) -> None:
        await self._publish(Address("other", "flood"), 3000)

    async def _break_key(self) -> None:
        address = Address("other", "broken")
        self._any_store().client().set(session_key(address), "not a hash", ex=600)
        await self._publish(address, 3)

    async def _publish(self, address: Address, count: int, text: bytes = b"") -> None:
        await self._bus.wait_until_up()
        for _ in range(count):
            step = b'{"type":"step","key":"%s","agent":"%s"}' % (uuid4().hex.encode(), text)
            await self._bus.publish(address.subject(STEPS), step)

    async def _expect(self, metric: str, at_least: float) -> None:
        with anyio.move_on_after(20):
            while (await run_sync(self.gateway.figure, metric) or 0) < at_least:
                await anyio.sleep(0.2)
            return
        self.unreported += 1

    async def _roll_back(self) -> None:
        store = self._any_store()
        store.client().config_set("appendonly", "no")
        await anyio.sleep(1.5)
        await run_sync(store.restart)

    async def _wipe(self) -> None:
        self._any_store().client().flushall()

    async def _exhaust_memory(self) -> None:
        with self._any_store().client() as client:
            client.config_set("maxmemory", 1)
            await anyio.sleep(1.5)
            client.config_set("maxmemory", 0)

    async def _stream_info(self) -> StreamInfo:
        while True:
            with suppress(*BUS_ERRORS):
                info = await self._bus.client.jetstream().stream_info(STREAM)
                if not info.cluster or info.cluster.leader:
                    return info
            await anyio.sleep(0.2)

    async def _fill_stream(self) -> None:
        info, manager = await self._stream_info(), self._bus.client.jetstream()
        # A limit below the stream's size would make the server delete old messages.
        await manager.update_stream(info.config, max_bytes=info.state.bytes + 200_000)
        await self._flood()
        await anyio.sleep(3)
        await self._expect("memcoach_stream_used_ratio", 0.9)
        await manager.update_stream(info.config)

    async def _kill_leader(self, cluster: NatsCluster) -> None:
        info = await self._stream_info()
        assert info.cluster
        leader = cluster.named(info.cluster.leader or "")
        leader.kill()
        await self._stream_info()
        await run_sync(leader.restart)
        # A second node must not go down before this one has caught up.
        while not all(peer.current for peer in (await self._stream_info()).cluster.replicas or ()):  # type: ignore[union-attr]
            await anyio.sleep(0.2)

    async def _model_does(self, script: Script) -> None:
        self._model.script = script
        await anyio.sleep(2.5)
        self._model.script = realistic_edits
