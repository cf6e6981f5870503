"""The conversations that this replica has served lately. Any can be dropped at any time, as the
session holds what the next request needs."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio

from memcoach.client.coach import Coach
from memcoach.server.proxy.callers import Caller
from memcoach.server.proxy.conversation import Conversation
from memcoach.telemetry import metrics
from memcoach.wire.subjects import Address

# Of requests and replies, as they were sent.
MOST_BYTES = 128 * 2**20
# What a conversation costs beyond those, so that small ones are bounded too.
_OVERHEAD = 24 * 2**10
_IDLE_SECONDS = 600


class Conversations:
    def __init__(self, coach: Callable[[Address], Coach]) -> None:
        self._coach = coach
        # The one used longest ago comes first.
        self._open: OrderedDict[Address, Conversation] = OrderedDict()

    @contextmanager
    def using(self, address: Address) -> Iterator[Conversation]:
        """The conversation is not dropped within the block."""
        conversation = self._open.get(address) or Conversation(address, self._coach)
        self._open[address] = conversation
        self._open.move_to_end(address)
        conversation.used_at = time.monotonic()
        conversation.users += 1
        try:
            yield conversation
        finally:
            conversation.users -= 1

    def parent_of(self, caller: Caller) -> Conversation | None:
        name = caller.surroundings.parent
        return self._open.get(caller.address.beside(name)) if name else None

    async def after_reply(self, caller: Caller) -> None:
        if conversation := self._open.get(caller.address):
            # Not at once, as a client on this machine may be waiting for the same core.
            asyncio.get_running_loop().call_later(0.002, conversation.catch_up)
        if caller.score is not None:
            # The client has its answer, and may hang up.
            await asyncio.shield(self._finish(caller))

    async def _finish(self, caller: Caller) -> None:
        with self.using(caller.address) as conversation:
            await conversation.finish(caller)

    async def drop_old(self) -> None:
        await anyio.sleep(0.25)
        excess = sum(_OVERHEAD + one.size for one in self._open.values()) - MOST_BYTES
        oldest_kept, dropped = time.monotonic() - _IDLE_SECONDS, []
        for address, conversation in self._open.items():
            if excess <= 0 and conversation.used_at > oldest_kept:
                break
            if not conversation.users:
                excess -= _OVERHEAD + conversation.size
                dropped.append(address)
        await self._close(dropped)
        metrics.proxy_conversations.set(len(self._open))

    async def aclose(self) -> None:
        await self._close(list(self._open))

    async def _close(self, addresses: list[Address]) -> None:
        async with anyio.create_task_group() as tasks:
            for address in addresses:
                tasks.start_soon(self._open.pop(address).close)
