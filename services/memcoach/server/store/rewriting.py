"""Has Redis write its files anew, as they hold a deleted key's text until then.

Each rewrite forks the server, so erasures only ask for one, and workers take it from there.
"""

import secrets
import time
from typing import Any

import anyio
import structlog
from redis.asyncio import Redis, RedisCluster
from redis.exceptions import RedisError, ResponseError

from memcoach.server.store.connect import open_node
from memcoach.server.store.scripts import store_errors
from memcoach.server.store.sessions import Store

log = structlog.get_logger(__name__)

_ASKED, _TURN = "memcoach:{rewrite}:asked", "memcoach:{rewrite}:turn"
# Rewrites are a minute apart or more, and take up a tenth of the time at most.
_PAUSE_SECONDS, _PAUSE_RATIO = 60, 10
_NODE_SECONDS, _POLL_SECONDS = 600, 0.05
_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")


async def ask(store: Store) -> None:
    with store_errors():
        pipeline = store.client.pipeline(transaction=False)
        pipeline.sadd(_ASKED, secrets.token_hex(8))
        pipeline.pexpire(_ASKED, store.tombstone_ms)
        await pipeline.execute()


async def rewrite_when_asked(store: Store) -> None:
    """A worker's job."""
    await anyio.sleep(1)
    with store_errors():
        client = store.client
        if await client.exists(_ASKED) and await client.set(_TURN, 1, nx=True, ex=_PAUSE_SECONDS):
            began = time.monotonic()
            for problem in await rewrite(store):
                log.warning("erased text may remain", cause=problem)
            pause = max(_PAUSE_SECONDS, round(_PAUSE_RATIO * (time.monotonic() - began)))
            await client.set(_TURN, 1, ex=pause)


async def rewrite(store: Store) -> list[str]:
    """Rewrites the files of every node and replica now. Says of each that failed, why."""
    client, url = store.client, store.settings.redis_url
    with store_errors():
        asked: Any = await client.smembers(_ASKED)
        problems = []
        if isinstance(client, RedisCluster):
            for primary in client.get_primaries():
                async with open_node(url, primary.host, int(primary.port)) as node:
                    problems += await _with_replicas(url, node, f"Redis at {primary.name}")
        else:
            problems += await _with_replicas(url, client, "Redis")
        # A refusal would only come again, but other failures may pass.
        if asked and all(refused for _, refused in problems):
            await client.srem(_ASKED, *asked)
    return [text for text, _ in problems]


async def _with_replicas(url: str, primary: Redis, name: str) -> list[tuple[str, bool]]:
    if problem := await _problem_rewriting(primary, name, 0):
        return [problem]
    info, problems = await primary.info("replication"), []
    for index in range(info["connected_slaves"]):
        host, port = (info[f"slave{index}"][part] for part in ("ip", "port"))
        async with open_node(url, host, port) as replica:
            name, offset = f"Redis's replica at {host}:{port}", info["master_repl_offset"]
            problems.append(await _problem_rewriting(replica, name, offset))
    return list(filter(None, problems))


async def _problem_rewriting(node: Redis, name: str, offset: int) -> tuple[str, bool] | None:
    """What went wrong, and whether that was a refusal."""
    try:
        with anyio.fail_after(_NODE_SECONDS):
            succeeded = await _rewrite_node(node, offset)
    except (RedisError, OSError) as error:
        cause = str(error) or f"it took over {_NODE_SECONDS} s"
        return f"{name} did not rewrite its files: {cause}", isinstance(error, ResponseError)
    return None if succeeded else (f"{name} failed to rewrite its files. Its log says why.", False)


async def _rewrite_node(node: Redis, offset: int) -> bool:
    """A replica first catches up to `offset`, or it would write the text out again."""
    while (await node.info("replication"))["master_repl_offset"] < offset:
        await anyio.sleep(_POLL_SECONDS)
    succeeded = True
    if (await _when_idle(node))["aof_enabled"]:
        succeeded &= await _run(node, "BGREWRITEAOF", "aof_last_bgrewrite_status")
    # A server that keeps no snapshots must not be made to write one.
    if (await node.config_get("save")).get("save"):
        succeeded &= await _run(node, "BGSAVE", "rdb_last_bgsave_status")
    return succeeded


async def _run(node: Redis, command: str, status: str) -> bool:
    try:
        await node.execute_command(command)  # type: ignore[no-untyped-call]
    except ResponseError as error:
        # One that began after the node was last idle also began after the erasure.
        if "already in progress" not in str(error):
            raise
    return bool((await _when_idle(node))[status] == "ok")


async def _when_idle(node: Redis) -> dict[str, Any]:
    while True:
        info: dict[str, Any] = await node.info("persistence")
        if not any(info.get(name) for name in _BUSY):
            return info
        await anyio.sleep(_POLL_SECONDS)
