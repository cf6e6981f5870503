"""Erasing over HTTP."""

from typing import Annotated

from msgspec import Meta, Struct

from memcoach.server.bus.stream import Stream
from memcoach.server.gateway.agents import no_such_session
from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.store import erasure
from memcoach.server.store.sessions import Store
from memcoach.wire.messages import Bar, Labels
from memcoach.wire.subjects import Address


class ErasureQuery(Struct):
    bar: Bar | None = None


class ErasureBody(Struct):
    labels: Labels
    confirm: Annotated[bool, Meta(description="Without it, the sessions are only counted.")] = False
    bar: Bar | None = None


class Erased(Struct):
    """`sessions` includes their descendants."""

    sessions: int
    erased: bool


class Erasures:
    def __init__(self, stream: Stream, store: Store) -> None:
        self._stream, self._store = stream, store

    async def erase(self, address: Address, author: str, bar: int | None) -> None:
        """Erase a session from Redis and from the stream, even in mid-review."""
        if not await erasure.forget(self._store, self._stream, address, author, bar):
            raise no_such_session(address)

    async def erase_labelled(
        self, tenant: str, body: ErasureBody, unknown: tuple[str, ...], author: str
    ) -> Erased:
        """Count or erase the sessions that have all of these labels."""
        if unknown:
            # The caller may take such a field to narrow what is erased.
            raise HttpProblem(400, f"An erasure has no field {', '.join(unknown)}.")
        if not body.labels:
            raise HttpProblem(400, "Name at least one label.")
        which = (self._store, self._stream, tenant, body.labels)
        if not body.confirm:
            return Erased(await erasure.count_labelled(*which), erased=False)
        return Erased(await erasure.forget_labelled(*which, author, body.bar), erased=True)
