"""Runs the searches that the coach's own model asks for."""

import logging

import anyio
from msgspec.structs import replace

from memcoach.core.chat import SEARCH_TOOL, Reply
from memcoach.engine.recall.library import Library
from memcoach.errors import MemcoachError
from memcoach.wire import limits
from memcoach.wire.subjects import Address
from memcoach.wire.text import as_text

log = logging.getLogger(__name__)

# More passages are found than the model is shown, as the core drops those that it has in view.
_MOST_QUERIES, _PASSAGES = 3, 16
_SECONDS = 10


async def with_findings(library: Library | None, address: Address, reply: Reply) -> Reply:
    """A search that fails finds nothing, so that the model is still asked for its decision."""
    given = (call.arguments for call in reply.calls if call.name == SEARCH_TOOL)
    asked = [as_text(item.get("query")) for item in given if isinstance(item, dict)]
    queries = [query[: limits.QUERY_CHARS] for query in asked if query.strip()]
    if library is None or not queries:
        return reply
    reply = replace(reply, found=dict.fromkeys(queries[:_MOST_QUERIES], ()))
    try:
        with anyio.fail_after(_SECONDS):
            for query in reply.found:
                reply.found[query] = tuple(await library.search(address, query, _PASSAGES))
    except (MemcoachError, TimeoutError) as error:
        log.warning("The coach could not search session %s: %r", address, error)
    return reply
