"""NATS as three nodes, and Redis behind Sentinel, behind one address, or as a Cluster."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import redis

from memcoach.cli.processes import HOST
from tests.rig.proxy import Proxy
from tests.rig.servers import Lab, Nats, Redis, free_port

T = TypeVar("T")

_SLOTS = 16_384


def wait_for(condition: Callable[[], T], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(redis.RedisError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"{condition} did not come true")


class NatsCluster:
    def __init__(self, lab: Lab) -> None:
        ports = [free_port() for _ in range(3)]
        routes = ", ".join(f'"nats://{HOST}:{port}"' for port in ports)
        configs = (
            f'cluster {{ name: lab, listen: "{HOST}:{p}", routes: [{routes}] }}' for p in ports
        )
        self.nodes = [lab.launch(Nats(lab.folder, config)).wait() for config in configs]
        self.url = ",".join(node.url for node in self.nodes)

    def named(self, server_name: str) -> Nats:
        return next(node for node in self.nodes if server_name == f"n{node.port}")


class SentinelGroup:
    """A master, its replica, and one sentinel, which is quorum enough on one machine."""

    def __init__(self, lab: Lab) -> None:
        first = lab.launch(Redis(lab.folder, "repl-diskless-sync-delay 0")).wait()
        follow = f"repl-diskless-sync-delay 0\nreplicaof {HOST} {first.port}"
        self.nodes = [first, lab.launch(Redis(lab.folder, follow)).wait()]
        wait_for(lambda: self.nodes[1].client().info()["master_link_status"] == "up")
        watch = (
            f"sentinel monitor coach {HOST} {first.port} 1\n"
            "sentinel down-after-milliseconds coach 1500\nsentinel failover-timeout coach 3000"
        )
        self.sentinel = lab.launch(Redis(lab.folder, watch, sentinel=True)).wait()
        self.url = f"redis+sentinel://{HOST}:{self.sentinel.port}/coach"
        self._wait_for_replica()

    @property
    def master(self) -> Redis:
        port = _ask(self.sentinel, "SENTINEL MASTER", "coach")["port"]
        return next(node for node in self.nodes if node.port == port)

    def fail_over(self) -> None:
        """Kills the master, waits for the sentinel to promote the replica, and rejoins it."""
        self._wait_for_replica()
        old = self.master
        old.kill()
        wait_for(lambda: self.master is not old)
        with (old.folder / "redis.conf").open("a") as config:
            config.write(f"\nreplicaof {HOST} {self.master.port}\n")
        old.restart()

    def _wait_for_replica(self) -> None:
        def known() -> bool:
            replicas = _ask(self.sentinel, "SENTINEL SLAVES", "coach")
            return any(r["flags"] == "slave" and r["master-link-status"] == "ok" for r in replicas)

        wait_for(known)


class RedisBehindOneAddress:
    """As a managed service or a Kubernetes Service has it. The caller starts the proxy."""

    def __init__(self, lab: Lab) -> None:
        config = "repl-diskless-sync-delay 0"
        self.nodes = [lab.launch(Redis(lab.folder, config)).wait() for _ in range(2)]
        _ask(self.nodes[1], "REPLICAOF", HOST, self.nodes[0].port)
        self.proxy = Proxy(self.nodes[0].port)
        self.url = f"redis://{HOST}:{self.proxy.port}"

    def fail_over(self) -> None:
        """Swaps the roles. Open connections stay with the old master."""
        old, new = self.nodes
        wait_for(lambda: new.client().info()["master_link_status"] == "up")
        _ask(new, "REPLICAOF", "NO", "ONE")
        self.proxy.target = new.port
        _ask(old, "REPLICAOF", HOST, new.port)
        self.nodes.reverse()


class RedisCluster:
    def __init__(self, lab: Lab) -> None:
        buses = [free_port() for _ in range(3)]
        configs = (f"cluster-enabled yes\ncluster-port {bus}" for bus in buses)
        self.nodes = [lab.launch(Redis(lab.folder, config)).wait() for config in configs]
        for index, node in enumerate(self.nodes):
            first, last = index * _SLOTS // 3, (index + 1) * _SLOTS // 3 - 1
            for command in (
                ("ADDSLOTSRANGE", first, last),
                ("MEET", HOST, self.nodes[0].port, buses[0]),
            ):
                _ask(node, "CLUSTER", *command)
        wait_for(lambda: all(map(_sees_all_slots, self.nodes)))
        self.url = f"redis+cluster://{HOST}:{self.nodes[0].port}"

    def move(self, key: str) -> None:
        """Moves the key's slot to another node, in the steps of `redis-cli --cluster reshard`. Like
        it, this fails if a key turns up on both nodes."""
        slot = _ask(self.nodes[0], "CLUSTER KEYSLOT", key)
        ranges = _ask(self.nodes[0], "CLUSTER", "SLOTS")
        port = next(owner[1] for low, high, owner, *_ in ranges if low <= slot <= high)
        source, target, _ = ordered = sorted(self.nodes, key=lambda node: node.port != port)
        source_id, target_id = (_ask(node, "CLUSTER MYID") for node in (source, target))
        _ask(target, "CLUSTER SETSLOT", slot, "IMPORTING", source_id)
        _ask(source, "CLUSTER SETSLOT", slot, "MIGRATING", target_id)
        # A large shard takes at least this long.
        time.sleep(1)
        while keys := _ask(source, "CLUSTER GETKEYSINSLOT", slot, 100):
            _ask(source, "MIGRATE", HOST, target.port, "", 0, 5000, "KEYS", *keys)
        for node in (target, source, ordered[2]):
            _ask(node, "CLUSTER SETSLOT", slot, "NODE", target_id)


def _sees_all_slots(node: Redis) -> bool:
    return bool(_ask(node, "CLUSTER INFO")["cluster_state"] == "ok")


def _ask(node: Redis, *command: object) -> Any:
    with node.client() as client:
        return client.execute_command(*command)
