"""What the core asks of a model and gets back, the same for every provider."""

from collections.abc import Generator
from typing import Any, Literal

from msgspec import Struct

from memcoach.wire.lookups import Passage

Purpose = Literal["edit", "decide", "review", "compress", "vet"]
# Whoever drives the core runs the calls of this tool, and puts the passages in the reply.
SEARCH_TOOL = "search_steps"


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    schema: dict[str, Any]


class Block(Struct, frozen=True):
    """Part of the one user message. With `cache`, later requests will start with all up to here."""

    text: str
    cache: bool = False


class Request(Struct, frozen=True):
    purpose: Purpose
    system: str
    blocks: tuple[Block, ...]
    tools: tuple[ToolSpec, ...]

    @property
    def prompt(self) -> str:
        return "\n\n".join(block.text for block in self.blocks)


class ToolCall(Struct, frozen=True):
    name: str
    arguments: Any


class Usage(Struct, frozen=True, omit_defaults=True):
    """One attempt at a model call, in tokens and US dollars. `input` leaves out cached tokens.

    Unless `priced`, its cost is unknown and given as 0: the model has no price, or gave no counts.
    """

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float = 0.0
    priced: bool = True


class Reply(Struct, frozen=True):
    """A model's tool calls, or the cause for which there are none to run."""

    calls: tuple[ToolCall, ...] = ()
    usage: tuple[Usage, ...] = ()
    failure: str | None = None
    detail: str = ""
    # The passages for each query of its searches.
    found: dict[str, tuple[Passage, ...]] = {}


class Exchange(Struct, frozen=True):
    """One model call of a review, exactly as it was served."""

    request: Request
    reply: Reply


# The core yields requests and is sent replies; whoever drives it does the I/O.
Conversation = Generator[Request, Reply, None]
