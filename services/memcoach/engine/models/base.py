"""What a model back end must do."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from memcoach.core.chat import Reply, Request, ToolCall


class Model(Protocol):
    # The model's name with its provider, as in `anthropic:claude-opus-5-5`.
    name: str

    async def complete(self, request: Request) -> Reply:
        """Makes one attempt, with no retry. Raises `ModelError` if there is no answer."""

    async def aclose(self) -> None: ...


@dataclass
class ModelError(Exception):
    cause: str
    detail: str
    retry: bool = False
    retry_after: float | None = None
    # The provider may have done the work, and so may charge for it.
    maybe_billed: bool = False


def status_error(
    status: int, headers: Mapping[str, str], detail: str, *, out_of_quota: bool
) -> ModelError:
    """`out_of_quota` marks a 429 that means a spending cap, which no retry will lift."""
    detail = f"HTTP {status}: {detail}"
    if status in (429, 503, 529) and not out_of_quota:
        given = headers.get("retry-after", "")
        wait = float(given) if given.replace(".", "", 1).isdecimal() else None
        return ModelError("model_overloaded", detail, retry=True, retry_after=wait)
    # Anthropic's API and vLLM have no code for an overflow.
    too_long = any(
        words in detail.lower() for words in ("too long", "context length", "context size")
    )
    if status == 413 or (status == 400 and too_long):
        return ModelError("model_context", detail)
    return ModelError("model_error", detail, retry=status >= 500 or status in (408, 409))


def connection_error(error: Exception) -> ModelError:
    never_sent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
    detail = f"{error} {error.__cause__ or ''}"
    return ModelError("model_error", detail, retry=True, maybe_billed=not never_sent)


@contextmanager
def reading(expected: str) -> Iterator[None]:
    """Goes around code that reads an answer, as the SDKs do not check its shape."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        detail = f"The answer is not {expected}."
        raise ModelError("model_invalid", detail, maybe_billed=True) from error


def json_call(name: str, arguments: str) -> ToolCall:
    """Arguments that are not JSON stay as they are, for the core to record and refuse."""
    try:
        return ToolCall(str(name), json.loads(arguments or "{}"))
    except (ValueError, TypeError, RecursionError):
        return ToolCall(str(name), arguments)
