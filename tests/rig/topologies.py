"""NATS as three nodes, and Redis behind Sentinel or as a Cluster."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import redis

from memcoach.cli.processes import HOST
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


def _sees_all_slots(node: Redis) -> bool:
    return bool(_ask(node, "CLUSTER INFO")["cluster_state"] == "ok")


def _ask(node: Redis, *command: object) -> Any:
    with node.client() as client:
        return client.execute_command(*command)
