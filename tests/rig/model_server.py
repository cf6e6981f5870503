"""A loopback model server for the real SDKs. It enforces their APIs' rules; answers are
scripted."""

import json
import re
from collections.abc import Awaitable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from aiohttp import web
from anyio.from_thread import start_blocking_portal

from memcoach.cli.processes import HOST
from tests.rig.chat_api import ChatApi
from tests.rig.cloud_api import CloudApi
from tests.rig.environment import DUMMY_KEY, model_variables
from tests.rig.messages_api import MessagesApi
from tests.rig.prompt_cache import PromptCache
from tests.rig.responses_api import ResponsesApi
from tests.rig.scripts import (
    Answer,
    Api,
    Asked,
    Calls,
    Json,
    Rejected,
    Script,
    by_turn,
    hang,
    in_order,
)
from tests.rig.servers import free_port

__all__ = ["Answer", "Asked", "Calls", "ModelServer", "Script", "by_turn", "hang", "in_order"]

_VERTEX = "/v1/projects/{project}/locations/{region}/publishers/anthropic/models/{model}:rawPredict"
# The key as Anthropic and OpenAI take it, with any suffix, or as the key id of an AWS signature.
_AUTHORIZED = re.compile(rf"(Bearer )?{DUMMY_KEY}\S*|AWS4-HMAC-SHA256 Credential={DUMMY_KEY}/.*")


@dataclass
class Altered(Answer):
    """A proper answer, with some fields of its body replaced, such as `usage`."""

    fields: Json = field(default_factory=dict)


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
        self.url = f"http://{HOST}:{self.port}"
        self.variables = model_variables(self.url)

    def __enter__(self) -> Self:
        portal = self.enter_context(start_blocking_portal())
        self.callback(portal.call, portal.call(self._start).cleanup)
        return self

    async def _start(self) -> web.AppRunner:
        app = web.Application(client_max_size=32 * 2**20)
        for path in ("/v1/messages", "/anthropic/v1/messages"):
            app.router.add_post(path, partial(self._serve, MessagesApi(self.cache)))
        for path in ("/model/{model}/invoke", _VERTEX):
            app.router.add_post(path, self._serve_cloud)
        app.router.add_post("/token", _grant_token)
        app.router.add_post("/v1/chat/completions", partial(self._serve, ChatApi()))
        app.router.add_post("/v1/responses", partial(self._serve, ResponsesApi()))
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        await web.TCPSite(runner, HOST, self.port, backlog=2048).start()
        return runner

    async def _serve_cloud(self, request: web.Request) -> web.Response:
        return await self._serve(CloudApi(self.cache, request.match_info["model"]), request)

    async def _serve(self, api: Api, request: web.Request) -> web.Response:
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        if not _AUTHORIZED.fullmatch(key):
            return _error(401, "invalid API key")
        try:
            asked = api.read(await request.json(), request.headers)
        except Rejected as reason:
            self.rejected.append(str(reason))
            return _error(400, str(reason))
        number = self.count = self.count + 1
        answer = await self._ask(asked)
        if answer.raw is not None:
            return web.json_response(text=answer.raw, status=answer.status, headers=answer.headers)
        if answer.status != 200:
            return _error(answer.status, "scripted failure", answer.headers)
        reply = api.reply(asked, answer, number)
        if isinstance(answer, Altered):
            reply |= answer.fields
        if asked.body.get("stream"):
            return web.Response(text=api.stream(asked, reply), content_type="text/event-stream")
        return web.json_response(reply)

    async def _ask(self, asked: Asked) -> Answer:
        if self._keep:
            self.requests.append(asked)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            given = self.script(asked)
            answer = await given if isinstance(given, Awaitable) else given
        finally:
            self.in_flight -= 1
        if isinstance(answer, str):
            answer = Answer(text=answer)
        elif not isinstance(answer, Answer):
            answer = Answer(asked.silence if answer is None else answer)
        asked.output_chars = len(json.dumps(answer.calls) + answer.text + answer.thinking)
        return answer


async def _grant_token(_: web.Request) -> web.Response:
    """Where a dummy Google service account gets its access token."""
    return web.json_response({"access_token": DUMMY_KEY, "expires_in": 3600})


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> web.Response:
    kinds = {400: "invalid_request", 401: "authentication", 429: "rate_limit", 529: "overloaded"}
    error = {"type": f"{kinds.get(status, 'api')}_error", "message": message}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)
