"""Redis and NATS, as an operator's commands reach them."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

import anyio

from memcoach.errors import ConnectError, MemcoachError, StoreError
from memcoach.settings import Settings
from memcoach.wire.subjects import Address

if TYPE_CHECKING:
    from memcoach.server.bus.stream import Stream
    from memcoach.server.store.sessions import Store

T = TypeVar("T")


def with_store(settings: Settings, work: Callable[["Store"], Awaitable[T]]) -> T:
    from memcoach.client.connection import public_url
    from memcoach.server.store.sessions import Store

    async def run() -> T:
        store = Store(settings)
        try:
            return await work(store)
        except StoreError as error:
            raise ConnectError(
                f"Cannot use Redis at {public_url(settings.redis_url)}: {error}"
                " Is it running, and is MEMCOACH_REDIS_URL set?"
            ) from None
        finally:
            await store.aclose()

    return anyio.run(run)


def with_stream(settings: Settings, work: Callable[["Store", "Stream"], Awaitable[T]]) -> T:
    from memcoach.client.connection import BUS_ERRORS, Connection
    from memcoach.server.bus.stream import Stream

    logging.getLogger("memcoach.client.connection").setLevel(logging.ERROR)

    async def run(store: "Store") -> T:
        bus = Connection(settings, inbox="operator")
        await bus.open(required=True)
        try:
            return await work(store, Stream(bus, settings))
        except BUS_ERRORS as error:
            raise ConnectError(f"NATS at {bus.url} failed: {error!r}. Run this again.") from None
        finally:
            await bus.close()

    return with_store(settings, run)


async def each_session(
    store: "Store", tenant: str, ids: list[str], work: Callable[["Store", Address], Awaitable[bool]]
) -> None:
    """`work` says whether it knew the session. One that it does not know stops no other."""
    if unknown := [id for id in ids if not await work(store, Address.of(tenant, id))]:
        raise no_such_sessions(tenant, unknown)


def no_such_sessions(tenant: str, ids: Iterable[str]) -> MemcoachError:
    return MemcoachError(
        f"The tenant {tenant!r} has no session {', '.join(map(repr, ids))}."
        " `memcoach sessions` lists those it has."
    )
