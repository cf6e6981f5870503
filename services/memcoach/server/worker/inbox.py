"""A claimed session's inbox, which the rules read while its review waits on the model."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import anyio

from memcoach.core.review import Outcome
from memcoach.core.state import Arrival
from memcoach.core.stored import pack
from memcoach.engine.reviewer import Reviewer
from memcoach.errors import StoreError
from memcoach.server.store.keys import read_arrival
from memcoach.server.store.sessions import Claim, Store

# Any worker may ingest the session's next step, so this one has to look. Its reviews share a number
# of looks each second, which bounds their cost when every slot is taken.
_SHORTEST_PAUSE, _LOOKS_A_SECOND = 0.05, 500
# A longer backlog is left to the next claims, which take it in portions.
_MOST_UNANSWERED = 512


class LeasedInbox:
    def __init__(
        self,
        claim: Claim,
        store: Store,
        reviewer: Reviewer,
        answer: Callable[[Claim, Outcome], Awaitable[bool]],
    ) -> None:
        # What is left of the claim for the review's own commit.
        self.claim = claim
        self._store, self._reviewer, self._answer = store, reviewer, answer
        self._entries = claim.entries

    async def wait_for_more(self, known: int) -> list[Arrival]:
        address = self.claim.address
        while len(self._entries) <= known:
            await anyio.sleep(max(_SHORTEST_PAUSE, self._reviewer.consulting / _LOOKS_A_SECOND))
            with suppress(StoreError):
                marks = await self._store.marks(address)
                if marks and known < marks.ingested - marks.answered <= _MOST_UNANSWERED:
                    _, (self._entries,), _ = await self._store.read(address, "inbox")
        return list(map(read_arrival, self._entries[known:]))

    async def commit(self, batch: Sequence[Arrival], outcome: Outcome) -> None:
        claim, count = self.claim, len(batch)
        if not await self._answer(claim._replace(entries=self._entries[:count]), outcome):
            raise StoreError("The claim was lost.")
        self._entries = self._entries[count:]
        # The log's size is no longer known, so the next claim folds it if need be.
        self.claim = claim._replace(
            mark=claim.mark + count, state=pack(outcome.state), log_bytes=0, entries=[]
        )
