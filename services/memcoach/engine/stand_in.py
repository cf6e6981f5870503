"""Keeps the rules' word from waiting on a model that is slow, or will never answer.

While a model review is under way, the rules read its batch and each later message, on a copy of the
state. If they have a reminder that cannot wait, they answer the session until that review ends. The
model's call is left to run, and what it brings is applied afterwards.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Protocol

import anyio

from memcoach.core.review import Outcome
from memcoach.core.state import Arrival
from memcoach.core.stored import Packed, pack
from memcoach.errors import StoreError

ByRules = Callable[[Packed, Sequence[Arrival]], Awaitable[Outcome]]

# A model that answers within this many seconds costs no second reading of its batch.
_HEAD_START = 0.1


class Inbox(Protocol):
    """A session's unanswered messages, as the review that holds the session sees them."""

    async def wait_for_more(self, known: int) -> Sequence[Arrival]:
        """The messages that follow the first `known`, once there are any."""

    async def commit(self, batch: Sequence[Arrival], outcome: Outcome) -> None:
        """Answers the first messages, and keeps hold of the session."""


class StandIn:
    def __init__(
        self, stored: Packed, batch: Sequence[Arrival], inbox: Inbox | None, by_rules: ByRules
    ) -> None:
        # The session's state as last committed, and what is left of the review's own batch.
        self.stored, self.batch = stored, batch
        self._inbox, self._by_rules = inbox, by_rules
        self._committing = asyncio.Lock()
        self._failed_commit: Exception | None = None

    @property
    def took_over(self) -> bool:
        return not self.batch

    @asynccontextmanager
    async def ready(self, patience: Callable[[], float]) -> AsyncIterator[None]:
        """Goes around the model's part. `patience` gives the seconds after which it is overdue."""
        if self._inbox is None:
            yield
            return
        task = asyncio.create_task(self._run(self._inbox, patience))
        try:
            yield
        except Exception:
            await self._end_commit()
            raise
        else:
            await self._end_commit()
        finally:
            task.cancel()

    async def _end_commit(self) -> None:
        """Lets a commit under way end. If one failed, nothing may be committed on top of it."""
        async with self._committing:
            if self._failed_commit:
                raise self._failed_commit

    async def _run(self, inbox: Inbox, patience: Callable[[], float]) -> None:
        # If the store cannot be read, the session is left to the model's review.
        with suppress(StoreError):
            batch = await self._until_needed(inbox, patience)
            while await self._commit(inbox, batch, await self._by_rules(self.stored, batch)):
                batch = await inbox.wait_for_more(0)

    async def _commit(self, inbox: Inbox, batch: Sequence[Arrival], outcome: Outcome) -> bool:
        async with self._committing:
            try:
                await inbox.commit(batch, outcome)
            except Exception as error:
                self._failed_commit = error
                return False
            self.stored, self.batch = pack(outcome.state), ()
            return True

    async def _until_needed(self, inbox: Inbox, patience: Callable[[], float]) -> Sequence[Arrival]:
        """Returns all that is unanswered, once the rules have a reminder and either the model is
        overdue or the agent's next step would be the reminder's last chance."""
        began = anyio.current_time()
        await anyio.sleep(_HEAD_START)
        unanswered, news, copy, reminded = list(self.batch), self.batch, self.stored, False
        while True:
            if news:
                outcome = await self._by_rules(copy, news)
                copy, waiting = pack(outcome.state), outcome.state.waiting
                reminded = bool(
                    waiting and (reminded or (outcome.record and outcome.record.reminder))
                )
            left = began + patience() - anyio.current_time()
            if reminded and waiting and (left <= 0 or waiting.fresh_for <= 1):
                return unanswered
            news = ()
            with anyio.move_on_after(left if reminded else math.inf):
                news = await inbox.wait_for_more(len(unanswered))
            unanswered += news
