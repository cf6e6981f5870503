"""What the wrappers around Anthropic's and OpenAI's clients have in common."""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from memcoach.integrations._conversation.tracker import Plan, Tracker
from memcoach.trajectories.streams import Json, events_in
from memcoach.wire.text import as_text


class ClientTracker(Tracker):
    """The application may use the same client for requests that are not the agent's."""

    has_side_calls = True

    def vets(self, plan: Plan, seconds: float | None, *, streams: bool) -> bool:
        """Whether to read the whole reply and vet it before the application gets any of it."""
        return bool(seconds) and not (plan.is_side_call or (streams and self.muted))


def capture_reply(response: Any, assemble: Callable[[list[Json]], Json]) -> Callable[[], Json]:
    """Copies an HTTP response as the application reads it, streamed or not.

    Returns a function that gives the reply so far.
    """
    chunks: list[bytes] = []
    if response.is_stream_consumed:
        chunks.append(response.content)
    else:
        _copy_chunks(response, chunks)

    def so_far() -> Json:
        body = as_text(b"".join(chunks))
        return json.loads(body) if body.lstrip().startswith("{") else assemble(events_in(body))

    return so_far


def _copy_chunks(response: Any, chunks: list[bytes]) -> None:
    """Every way to read a response goes through these two methods, after decompression."""
    read, aread = response.iter_bytes, response.aiter_bytes

    def iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        chunks.clear()
        for chunk in read(*args, **kwargs):
            chunks.append(chunk)
            yield chunk

    async def aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        chunks.clear()
        async for chunk in aread(*args, **kwargs):
            chunks.append(chunk)
            yield chunk

    response.iter_bytes, response.aiter_bytes = iter_bytes, aiter_bytes
