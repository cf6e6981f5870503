"""How handles reach a coach: over the bus, or in this process."""

from typing import Protocol

from memcoach.wire.messages import Listener, Query, Sent, Vet
from memcoach.wire.subjects import Address


class Link(Protocol):
    """Used on one event loop. No method raises for an outage, and only `flush` waits on one."""

    local: bool

    @property
    def dropped(self) -> int: ...

    @property
    def up(self) -> bool: ...

    def check_policy(self, name: str | None) -> None:
        """Raises if the policy is known not to work."""

    async def attach(self, address: Address, listener: Listener) -> None: ...

    async def detach(self, address: Address, listener: Listener) -> None: ...

    def send(self, address: Address, message: Sent, size: int) -> None: ...

    def vet(self, address: Address, vet: Vet) -> None:
        """Sends the vet once the coach has all that was sent before it."""

    async def query(self, address: Address, query: Query) -> None: ...

    async def flush(self, address: Address) -> None:
        """Returns when the coach has all that was sent on this session."""

    async def aclose(self) -> None: ...


FLUSH_SECONDS = 2.0
