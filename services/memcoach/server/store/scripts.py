"""Runs the Lua scripts. Calls made while one round trip is under way share the next."""

import asyncio
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from redis.asyncio import Redis
from redis.exceptions import NoScriptError, ReadOnlyError, RedisClusterException, RedisError

from memcoach.errors import StoreError
from memcoach.server.store.connect import Client

Argument = str | bytes | int

SEQUENCING = ("ingest", "catch_up")
_WITH_TAGS = ("adopt", "commit", "page", "retag", "sweep", "tagged", "unlist")

_WITHOUT_SHARD = (
    "reserve",
    "settle",
    "book",
    "note_spender",
    "pause",
    "outage",
    "audit",
    "standing",
    "read_lessons",
    "write_lessons",
)


class _Call(NamedTuple):
    name: str
    arguments: tuple[Argument, ...]
    result: asyncio.Future[Any]


@cache
def _script(name: str) -> tuple[str, str]:
    before = [] if name in _WITHOUT_SHARD else ["shard"] + ["sequence"] * (name in SEQUENCING)
    before += ["tags"] * (name in _WITH_TAGS)
    folder = resources.files(__package__) / "lua"
    source = "\n".join((folder / f"{part}.lua").read_text("utf-8") for part in (*before, name))
    return hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest(), source


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (RedisError, RedisClusterException, OSError) as error:
        raise StoreError(f"{type(error).__name__}: {error}") from error


async def all_of(calls: Sequence[asyncio.Future[Any]]) -> list[Any]:
    """Each call's result, or its `StoreError`."""
    results = []
    for call in calls:
        try:
            results.append(await call)
        except StoreError as error:
            results.append(error)
    return results


class Scripts:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queued: list[_Call] = []
        self._sender: asyncio.Task[None] | None = None

    def run(self, name: str, keys: Sequence[str], *arguments: Argument) -> asyncio.Future[Any]:
        """Calls run in the order made. Any failure is a `StoreError`."""
        result = asyncio.get_running_loop().create_future()
        self._queued.append(_Call(name, (len(keys), *keys, *arguments), result))
        if self._sender is None:
            self._sender = asyncio.create_task(self._send_all())
        return result

    def close(self) -> None:
        if self._sender:
            self._sender.cancel()

    async def _send_all(self) -> None:
        while self._queued:
            calls, self._queued = self._queued, []
            try:
                results = await self._send(calls)
            except Exception as error:
                results = [error] * len(calls)
            for call, result in zip(calls, results, strict=True):
                if call.result.cancelled():
                    continue
                if isinstance(result, Exception):
                    call.result.set_exception(StoreError(f"{type(result).__name__}: {result}"))
                else:
                    call.result.set_result(result)
        self._sender = None

    async def _send(self, calls: list[_Call]) -> list[Any]:
        results = await self._pipeline(calls, "EVALSHA")
        unknown = [i for i, result in enumerate(results) if isinstance(result, NoScriptError)]
        if unknown:
            # EVAL loads the script on whichever node needed it.
            again = await self._pipeline([calls[index] for index in unknown], "EVAL")
            for index, result in zip(unknown, again, strict=True):
                results[index] = result
        return results

    async def _pipeline(self, calls: list[_Call], command: str) -> list[Any]:
        pipeline = self._client.pipeline(transaction=False)
        for call in calls:
            pipeline.execute_command(
                command, _script(call.name)[command == "EVAL"], *call.arguments
            )
        results: list[Any] = await pipeline.execute(raise_on_error=False)
        # After a failover behind one address, only a new connection reaches the new master.
        demoted = any(isinstance(result, ReadOnlyError) for result in results)
        if demoted and isinstance(self._client, Redis):
            await self._client.connection_pool.disconnect(inuse_connections=False)
        return results
