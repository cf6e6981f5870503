"""Answers recalls and requests for a brief, for workers and the embedded coach alike."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable

from memcoach.core import delivery
from memcoach.core.intake import Context
from memcoach.core.policies.rules.brief import write_brief
from memcoach.core.review import Review
from memcoach.engine.admission import Admission
from memcoach.engine.recall.library import Library, UnknownSession
from memcoach.engine.vetter import SessionCopy
from memcoach.errors import StoreError
from memcoach.wire.lookups import Briefed, BriefRequest, Lookup, Recall, Recalled
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

# Gives a session with all that the stream has of it, or raises `UnknownSession` or `StoreError`.
ReadSession = Callable[[], Awaitable[SessionCopy]]

# The lookups that one tenant may have under way in one process.
_MOST_AT_ONCE = 256


class Lookups:
    def __init__(self, admission: Admission, library: Library | None) -> None:
        self._admission, self._library = admission, library
        self._under_way: Counter[str] = Counter()

    async def answer(
        self, address: Address, lookup: Lookup, read: ReadSession
    ) -> Recalled | Briefed:
        """Always answers, whatever fails."""
        kind = Recalled if isinstance(lookup, Recall) else Briefed
        if self._under_way[address.tenant] >= _MOST_AT_ONCE:
            return kind(lookup.id, skipped="busy")
        self._under_way[address.tenant] += 1
        try:
            if isinstance(lookup, BriefRequest):
                return await self._brief(address, lookup, await read())
            if self._library is None:
                return kind(lookup.id, skipped="unavailable")
            found = await self._library.search(address, lookup.query, lookup.limit)
            return Recalled(lookup.id, tuple(found))
        except UnknownSession:
            return kind(lookup.id, skipped="unknown_session")
        except StoreError:
            return kind(lookup.id, skipped="unavailable")
        except Exception:
            log.exception("A recall or a brief failed.")
            return kind(lookup.id, skipped="internal_error")
        finally:
            self._under_way -= Counter([address.tenant])

    async def _brief(self, address: Address, asked: BriefRequest, copy: SessionCopy) -> Briefed:
        state, parent = await self._admission.load(address, copy.state, copy.pending)
        policy = self._admission.policy(address, state)
        # The rules read the steps that await review. This copy of the state is never stored.
        review = Review(state, copy.pending, policy, Context(copy.start, parent))
        if state.answered < 0:
            raise UnknownSession
        if muted := delivery.verdict(state, policy).muted:
            return Briefed(asked.id, skipped=muted)
        text = write_brief(state, asked.max_chars, review.start_or(copy.start).task).text
        return Briefed(asked.id, text, state.answered)
