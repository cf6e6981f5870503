"""Recall and brief over HTTP. The workers answer, as they hold the indexes."""

from msgspec import Struct

from memcoach.client.lookups import LOOKUP_SECONDS, make_brief_request, make_recall
from memcoach.client.relay import Relay
from memcoach.core.quoting import recalled_text
from memcoach.server.gateway.agents import no_such_session
from memcoach.server.gateway.bodies import ToAgent, Wait
from memcoach.server.store.sessions import Store
from memcoach.wire import lookups
from memcoach.wire.lookups import Briefed, Passage, Recalled
from memcoach.wire.subjects import Address


class LookupQuery(Struct):
    wait: Wait = LOOKUP_SECONDS


class RecallBody(Struct):
    query: lookups.QueryText
    limit: lookups.PassageCount = lookups.RECALL_PASSAGES


class BriefBody(Struct):
    max_chars: lookups.BriefSize = lookups.BRIEF_CHARS


class Found(ToAgent):
    """The `passages`, best first, and all of them as one `text` for a tool's result.

    `skipped` is the cause for which there was no search.
    """

    passages: tuple[Passage, ...]
    text: str
    skipped: str | None


class BriefText(ToAgent):
    """A brief of all up to `step`. `skipped` is the cause for which there is none."""

    text: str
    step: int
    skipped: str | None


class Memory:
    def __init__(self, relay: Relay, store: Store) -> None:
        self._relay, self._store = relay, store

    async def recall(self, address: Address, body: RecallBody, wait: float) -> Found:
        """Search the session's whole trajectory."""
        masker = self._store.settings.of(address.tenant_name).masker
        recall = make_recall(body.query, body.limit, masker)
        answer = await self._relay.send_and_wait(address, recall, Recalled, wait)
        if answer.skipped == "unknown_session":
            raise no_such_session(address)
        text = recalled_text(answer.passages, answer.skipped)
        return Found(answer.passages, text, answer.skipped)

    async def brief(self, address: Address, body: BriefBody, wait: float) -> BriefText:
        """Get the session's memory as one text."""
        request = make_brief_request(body.max_chars)
        answer = await self._relay.send_and_wait(address, request, Briefed, wait)
        if answer.skipped == "unknown_session":
            raise no_such_session(address)
        return BriefText(answer.text, answer.step, answer.skipped)
