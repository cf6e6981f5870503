"""Fetches a session's lessons before its review, and keeps what the review learned."""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from memcoach.core import lesson_book
from memcoach.core.draft import Draft
from memcoach.core.lesson_book import Book
from memcoach.core.lessons import telling
from memcoach.core.lessons.telling import Shared
from memcoach.core.policy import Policy
from memcoach.core.review import Outcome
from memcoach.core.state import Arrival, State
from memcoach.engine.admission import root_of
from memcoach.errors import StoreError
from memcoach.wire.messages import Start
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

Change = Callable[[Book], Book]


class Audience(NamedTuple):
    """Who shares a book: a tenant's scope, or a family with no scope, named by its root's id."""

    # As its token in subjects and keys.
    tenant: str
    name: str
    is_family: bool = False


class ScopeRow(NamedTuple):
    scope: str
    lessons: int


class LessonStore(Protocol):
    """Any failure of the store is a `StoreError`."""

    async def read(self, audience: Audience) -> Book: ...

    async def change(self, audience: Audience, change: Change) -> Book:
        """Applies the change as one step, and returns the book. It may call `change` again."""

    async def scopes(self, tenant: str) -> list[ScopeRow]: ...

    async def erase(self, address: Address) -> bool:
        """Takes the session out of every book, and says whether any had it."""


class Lessons:
    """Lessons are an extra, so a review goes on without them if their store fails."""

    def __init__(self, store: LessonStore | None) -> None:
        self._store = store

    async def fetch(self, address: Address, state: State, scope: str | None) -> Shared | None:
        if self._store is None:
            return None
        try:
            book = await self._store.read(_audience(address, state, scope))
        except StoreError as error:
            log.warning("Session %s goes without lessons for now: %s", address, error)
            return None
        return Shared(book, root_of(address, state).session_id)

    async def drop_outdated(self, address: Address, state: State, policy: Policy) -> None:
        """For a session that is asked about between reviews, as its lessons may have gone since."""
        has_any = state.lessons and (state.cues or state.waiting)
        if has_any and (shared := await self.fetch(address, state, state.scope)):
            telling.drop_outdated(Draft(state, policy), shared)

    async def keep(
        self,
        address: Address,
        outcome: Outcome,
        exists: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        """Call it once for each outcome that is committed, before its verdict goes out.

        `exists` says whether the session is still there, as an erasure may have come meanwhile.
        """
        if not (self._store and outcome.record and (edits := outcome.record.lessons)):
            return
        state, now = outcome.state, time.time()
        session, family = address.session_id, root_of(address, state).session_id
        audience = _audience(address, state, state.scope)
        try:
            await self._store.change(
                audience, lambda book: lesson_book.apply(book, edits, session, family, now)
            )
            if exists and not await exists():
                await self._store.change(audience, lambda book: lesson_book.erase(book, session))
        except StoreError as error:
            log.warning("What session %s learned may not be shared: %s", address, error)


def scope_of(state: State, parent: State | None, batch: Sequence[Arrival]) -> str | None:
    """The scope that the session will have once the batch is read."""
    if state.scope:
        return state.scope
    for arrival in batch:
        if isinstance(start := arrival.message, Start) and start.scope and not arrival.duplicate:
            return start.scope
    return parent.scope if parent else None


def _audience(address: Address, state: State, scope: str | None) -> Audience:
    if scope:
        return Audience(address.tenant, scope)
    return Audience(address.tenant, root_of(address, state).session_id, is_family=True)
