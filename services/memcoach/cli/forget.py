"""`memcoach forget`: erases sessions."""

from typing import TYPE_CHECKING

from memcoach.cli import options
from memcoach.cli.servers import each_session, with_stream
from memcoach.cli.terminal import out, plain
from memcoach.settings import load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, Address

if TYPE_CHECKING:
    from memcoach.server.bus.stream import Stream
    from memcoach.server.store.sessions import Store


def forget(
    ids: options.Ids,
    tenant: options.Tenant = DEFAULT_TENANT,
    nats_url: options.NatsUrl = None,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Erase sessions from Redis and from the stream."""
    with options.server_extra("forget"):
        from memcoach.server.store import audit
        from memcoach.server.store.operator import erase_session

    async def forget_all(store: "Store", stream: "Stream") -> None:
        async def forget_one(store: "Store", address: Address) -> bool:
            if known := await erase_session(store, stream, address):
                await audit.record(
                    store, address.tenant, options.author(), "forget", session=address.session_id
                )
                out.print(plain(f"Erased {address.session_id}"), soft_wrap=True)
            return known

        await each_session(store, tenant, ids, forget_one)

    with_stream(load_settings(config, nats_url=nats_url, redis_url=redis_url), forget_all)
