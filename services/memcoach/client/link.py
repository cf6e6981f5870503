"""How handles reach a coach: over the bus, or in this process."""

import logging
from typing import Protocol

from memcoach.telemetry import metrics
from memcoach.wire.lookups import Lookup
from memcoach.wire.messages import Listener, Query, Sent, Vet
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

FLUSH_SECONDS = 2.0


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

    def ask(self, address: Address, question: Vet | Lookup) -> None:
        """Sends the question once the coach has all that was sent before it."""

    async def query(self, address: Address, query: Query) -> None: ...

    async def flush(self, address: Address) -> None:
        """Returns when the coach has all that was sent on this session."""

    async def aclose(self) -> None: ...

    def for_child(self) -> "Link":
        """Called in a forked child, on its own loop. The new link sends nothing of the parent's."""


class ClosedLink:
    """Takes the place of a link that can no longer be used. It needs no loop, and never waits."""

    up = local = False

    def __init__(self, why: str = "the coach is closed", dropped: int = 0) -> None:
        self._why, self.dropped, self._warned = why, dropped, False

    def send(self, address: Address, message: Sent, size: int) -> None:
        self.dropped += 1
        metrics.dropped.add(1)
        if not self._warned:
            self._warned = True
            log.warning("Dropped a message of session %s, as %s.", address, self._why)

    def check_policy(self, name: str | None) -> None: ...

    async def attach(self, address: Address, listener: Listener) -> None: ...

    async def detach(self, address: Address, listener: Listener) -> None: ...

    def ask(self, address: Address, question: Vet | Lookup) -> None: ...

    async def query(self, address: Address, query: Query) -> None: ...

    async def flush(self, address: Address) -> None: ...

    async def aclose(self) -> None: ...

    def for_child(self) -> Link:
        return self
