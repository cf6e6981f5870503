"""A loopback model server for the real SDKs. What it answers is scripted; how, is by the rules."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Self

from aiohttp import web
from anyio.from_thread import start_blocking_portal

from lab.environment import DUMMY_KEY, model_variables
from lab.messages_api import CHARS_A_TOKEN, Billed, PromptCache, blocks_of, violation
from lab.servers import free_port
from memcoach.cli.processes import HOST

Calls = Sequence[tuple[str, Any]]


@dataclass
class Asked:
    """One request, as a script sees it."""

    body: dict[str, Any]
    tools: list[str]
    prompt: str
    billed: Billed
    output_chars: int = 0

    @property
    def silence(self) -> Calls:
        return [("stay_silent", {})] if "stay_silent" in self.tools else []


@dataclass
class Answer:
    calls: Calls = ()
    stop_reason: str | None = None
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    # Sent in place of a proper body.
    raw: str | None = None


Script = Callable[[Asked], Answer | Calls | Awaitable[Answer | Calls | None] | None]


class ModelServer(ExitStack):
    """Serves from a thread while open. A script that returns None stays silent."""

    def __init__(
        self, script: Script = lambda _: None, *, port: int = 0, keep: bool = True
    ) -> None:
        super().__init__()
        self.script = script
        self.cache = PromptCache()
        self.requests: list[Asked] = []
        self.rejected: list[str] = []
        self.in_flight = self.most_in_flight = self.count = 0
        self.port, self._keep = port or free_port(), keep
        self.variables = model_variables(f"http://{HOST}:{self.port}")

    def __enter__(self) -> Self:
        portal = self.enter_context(start_blocking_portal())
        self.callback(portal.call, portal.call(self._start).cleanup)
        return self

    async def _start(self) -> web.AppRunner:
        app = web.Application(client_max_size=32 * 2**20)
        app.router.add_post("/v1/messages", self._messages)
        app.router.add_post("/v1/chat/completions", self._completions)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        await web.TCPSite(runner, HOST, self.port, backlog=2048).start()
        return runner

    async def _messages(self, request: web.Request) -> web.Response:
        if not _has_key(request) or "anthropic-version" not in request.headers:
            return _error(401, "invalid API key")
        body = await request.json()
        if reason := violation(body):
            self.rejected.append(reason)
            return _error(400, reason)
        tools = [tool["name"] for tool in body.get("tools", [])]
        prompt = "\n\n".join(
            block.get("text", "") for block in blocks_of({"messages": body["messages"]})
        )
        asked = Asked(body, tools, prompt, self.cache.bill(body))
        answer = await self._ask(asked)
        uses = [
            {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": arguments}
            for index, (name, arguments) in enumerate(answer.calls)
        ]
        message = {
            "id": f"msg_{self.count}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [{"type": "thinking", "thinking": "", "signature": "c2ln"}, *uses],
            "stop_reason": answer.stop_reason or ("tool_use" if uses else "end_turn"),
            "usage": {
                "input_tokens": asked.billed.fresh // CHARS_A_TOKEN,
                "cache_read_input_tokens": asked.billed.read // CHARS_A_TOKEN,
                "cache_creation_input_tokens": asked.billed.written // CHARS_A_TOKEN,
                "output_tokens": asked.output_chars // CHARS_A_TOKEN + 1,
            },
        }
        return _respond(answer, message)

    async def _completions(self, request: web.Request) -> web.Response:
        if not _has_key(request):
            return _error(401, "Incorrect API key provided")
        body = await request.json()
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        prompt = body["messages"][-1]["content"]
        asked = Asked(body, tools, prompt, Billed(len(json.dumps(body)), 0, 0))
        answer = await self._ask(asked)
        calls = [
            {
                "id": f"call_{index}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for index, (name, given) in enumerate(answer.calls)
        ]
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": None, "tool_calls": calls or None},
            "finish_reason": answer.stop_reason or ("tool_calls" if calls else "stop"),
        }
        usage = {
            "prompt_tokens": asked.billed.total // CHARS_A_TOKEN,
            "completion_tokens": asked.output_chars // CHARS_A_TOKEN + 1,
        }
        return _respond(answer, {"object": "chat.completion", "choices": [choice], "usage": usage})

    async def _ask(self, asked: Asked) -> Answer:
        self.count += 1
        if self._keep:
            self.requests.append(asked)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            given = self.script(asked)
            answer = await given if isinstance(given, Awaitable) else given
        finally:
            self.in_flight -= 1
        if not isinstance(answer, Answer):
            answer = Answer(asked.silence if answer is None else answer)
        asked.output_chars = len(json.dumps(answer.calls))
        return answer


async def hang(_: Asked) -> None:
    await asyncio.Event().wait()


def _has_key(request: web.Request) -> bool:
    given = request.headers.get("x-api-key") or request.headers.get("authorization", "")
    return given.removeprefix("Bearer ") == DUMMY_KEY


def _respond(answer: Answer, body: dict[str, Any]) -> web.Response:
    if answer.raw is not None:
        return web.Response(text=answer.raw, status=answer.status, content_type="application/json")
    if answer.status != 200:
        return _error(answer.status, "scripted failure", answer.headers)
    return web.json_response(body)


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> web.Response:
    kinds = {400: "invalid_request", 401: "authentication", 429: "rate_limit", 529: "overloaded"}
    error = {"type": f"{kinds.get(status, 'api')}_error", "message": message}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)
