"""What a script of the loopback model is asked, and what it may answer, whatever the API."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from tests.rig.prompt_cache import CHARS_A_TOKEN, Billed

Json = dict[str, Any]
Calls = Sequence[tuple[str, Any]]


@dataclass
class Asked:
    """One request, as a script sees it."""

    body: Json
    headers: Mapping[str, str]
    tools: list[str]
    # The conversation in the API's own shape, with whatever the server stored of it.
    messages: list[Json]
    # All the text that the model is shown, tool results too, but for its instructions.
    prompt: str
    # How many replies of the model the conversation holds already.
    turn: int
    billed: Billed
    output_chars: int = 0

    @property
    def silence(self) -> Calls:
        return [("stay_silent", {})] if "stay_silent" in self.tools else []

    @property
    def tokens(self) -> tuple[int, int]:
        return self.billed.total // CHARS_A_TOKEN, self.output_chars // CHARS_A_TOKEN + 1


@dataclass
class Answer:
    calls: Calls = ()
    stop_reason: str | None = None
    text: str = ""
    thinking: str = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    # Sent in place of a proper body.
    raw: str | None = None


ScriptResult = Answer | Calls | str | None
Script = Callable[[Asked], ScriptResult | Awaitable[ScriptResult]]


class Rejected(Exception):
    """The API would answer 400, with this message."""


class Api(Protocol):
    def read(self, body: Json, headers: Mapping[str, str]) -> Asked:
        """Raises `Rejected`."""

    def reply(self, asked: Asked, answer: Answer, number: int) -> Json: ...

    def stream(self, asked: Asked, reply: Json) -> str:
        """The same reply as server-sent events."""


def by_turn(*answers: ScriptResult) -> Script:
    """Plays an agent, answering a retried request as before. The last answer repeats."""
    return lambda asked: answers[min(asked.turn, len(answers) - 1)]


def in_order(*answers: ScriptResult) -> Script:
    """One answer a request, for a history that gets cut. The last answer repeats."""
    remaining = iter(answers)
    return lambda _: next(remaining, answers[-1])


async def hang(_: Asked) -> None:
    await asyncio.Event().wait()


def text_of(content: str | list[Json] | None) -> str:
    if not isinstance(content, list):
        return content or ""
    texts = (part.get("text") or text_of(part.get("content")) for part in content)
    return "\n\n".join(filter(None, texts))


def as_json(arguments: object) -> str:
    """A string is sent as it is, so that a script can give arguments that do not parse."""
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def halves(text: str) -> list[str]:
    """Streamed text comes in pieces, so a reader that keeps only one of them fails."""
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def named_events(events: Sequence[Json]) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
