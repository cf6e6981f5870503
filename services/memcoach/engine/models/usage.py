"""A provider's token counts, checked before they are believed."""

from typing import Annotated

import msgspec

from memcoach.core.chat import Request, Usage

# What a provider adds to a request: the text that introduces the tools, and each block's framing.
_FRAMING_TOKENS = 1_000
# A count somewhat over our limits may be a real bill. One at this many times them is a fault.
_ABSURD = 4

_Count = Annotated[int, msgspec.Meta(ge=0)]


def most_input(request: Request) -> int:
    """An upper bound on a request's tokens, as each token has at least one byte."""
    return len(msgspec.json.encode(request)) + _FRAMING_TOKENS


def read_usage(
    request: Request,
    max_tokens: int,
    *,
    input: object,
    output: object,
    cache_read: object,
    cache_write: object,
    input_has_cached: bool,
) -> tuple[Usage, ...]:
    """Empty, as if none was reported, where a count is missing or cannot be true."""
    given = (input, output, cache_read or 0, cache_write or 0)
    try:
        fresh, generated, read, written = msgspec.convert(given, list[_Count], strict=False)
    except msgspec.ValidationError:
        return ()
    # Some proxies count cached tokens beside the input, where their API says within it.
    if input_has_cached and fresh >= read + written:
        fresh -= read + written
    prompt = fresh + read + written
    if 0 < prompt < _ABSURD * most_input(request) and generated < _ABSURD * max_tokens:
        return (Usage(fresh, generated, read, written),)
    return ()
